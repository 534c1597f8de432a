"""Clicking on a capture, and navigating by it."""

import bpy
import numpy as np

from blender import kit
from blender.kit import BLUE, RED, ops
from blender.window.steps import assert_close, show_sheet


def standing_under_the_mouse(screen):
    with screen.context():
        kit.add_sheet(screen.folder / "ground.ply")
    screen.look_from((0, -3, 10))
    yield from screen.settled()
    yield from screen.press("ACCENT_GRAVE", (0.5, 0.3, 0), alt=True)
    yield from screen.settled()
    eye = screen.view.view_matrix.inverted().translation
    assert np.allclose(eye.xy, (0.5, 0.3), atol=0.1) and 0 < eye.z < 3, eye
    assert (screen.view.view_rotation @ kit.Vector((0, 0, -1))).y > 0.99


def a_capture_behaves_as_an_object(screen):
    capture, other = show_sheet(screen), show_sheet(screen, "other", BLUE, placing="SEPARATE")
    other.location.x, other.scale = 3.5, (0.5,) * 3
    square = kit.add_glowing_square((-1, 1, 1), 0.4, RED)
    yield from screen.settled()
    for point, expected in (((0.7, -0.7, 0), capture), ((-1, 1, 1), square), ((3.7, 0.3, 0), other)):
        yield from screen.press("LEFTMOUSE", point)
        assert list(bpy.context.view_layer.objects.selected) == [expected]
    yield from screen.press("LEFTMOUSE", (0.7, -0.7, 0), shift=True)
    assert set(bpy.context.view_layer.objects.selected) == {capture, other}

    yield from screen.press("RIGHTMOUSE", (1.2, 1.4, 0), shift=True)
    assert_close(bpy.context.scene.cursor.location, (1.2, 1.4, 0), 0.08)

    yield from screen.press("LEFTMOUSE", (3.7, 0.3, 0))
    yield from screen.press("NUMPAD_PERIOD")
    assert_close(screen.view.view_location, (3.5, 0, 0))
    yield from screen.press("NUMPAD_SLASH")
    screen.look_from((0, -3, 10))
    yield from screen.settled()
    assert screen.colour_at((0.7, -0.7, 0))[1] < 0.5 and screen.colour_at((3.7, 0.3, 0))[2] > 0.9
    yield from screen.press("NUMPAD_SLASH")
    screen.look_from((0, -3, 10))
    yield from screen.press("H")
    yield from screen.settled()
    assert screen.colour_at((0.7, -0.7, 0))[1] > 0.9 and screen.colour_at((3.7, 0.3, 0))[2] < 0.5
    yield from screen.press("Z", ctrl=True)
    yield from screen.settled()
    assert screen.colour_at((3.7, 0.3, 0))[2] > 0.9


def orbiting_turns_about_the_point_under_the_mouse(screen):
    show_sheet(screen)
    bpy.context.preferences.inputs.use_mouse_depth_navigate = True
    screen.look_from((0, -4, 6), (0, 4, -6))
    yield from screen.settled()
    point, turn = (1.2, -1.0, 0), screen.view.view_rotation.copy()
    before, mouse = screen.place_of(point), screen.mouse_at(point)
    for key, value, along in (
        ("MOUSEMOVE", "NOTHING", 0),
        ("MIDDLEMOUSE", "PRESS", 0),
        ("MOUSEMOVE", "NOTHING", 40),
        ("MOUSEMOVE", "NOTHING", 90),
        ("MIDDLEMOUSE", "RELEASE", 90),
    ):
        screen.window.event_simulate(key, value, x=mouse["x"] - along, y=mouse["y"])
        yield
    yield from screen.redrawn()
    assert screen.view.view_rotation.rotation_difference(turn).angle > 0.3
    assert_close(screen.place_of(point), before, 4)
    keys = bpy.context.window_manager.keyconfigs.user.keymaps["3D View"].keymap_items
    for gesture in "TRACKPADPAN", "TRACKPADZOOM":  # these cannot be simulated, but must be met before Blender's own
        assert next(key for key in keys if key.type == gesture).idname == "budgeted_gs.auto_depth"


def ground_and_scale_are_set_by_clicking(screen):
    capture = show_sheet(screen)
    capture.location.z, capture.rotation_euler = 1, (0.3, 0.2, 0)
    yield from screen.settled()
    screen.invoke(ops.set_ground)
    for corner in capture.bound_box[0], capture.bound_box[3], capture.bound_box[4]:
        yield from screen.press("LEFTMOUSE", tuple(capture.matrix_world @ (0.8 * kit.Vector(corner))))
    assert_close(kit.module("captures").world_corners([capture])[:, 2], 0, 0.05)

    yield from screen.settled()
    screen.invoke(ops.set_scale)
    for point in ((-1, 0, 0), (1, 0, 0)):
        yield from screen.press("LEFTMOUSE", point)
    screen.save("set-scale")
    yield from screen.type_into_dialog("10")
    assert_close(capture.scale, 5, 0.1)
