"""The captures' passes, against those that Cycles gives for a mesh in their place."""

import bpy
import numpy as np
import pytest

from blender import kit
from blender.kit import GREEN, RED, ops

PASSES = {"Depth.Z": 0.06, "Mist.Z": 0.02, "Object Index.X": 0}
PASSES |= {f"{name}.{axis}": 0.06 for name in ("Position", "Normal") for axis in "XYZ"}
PASSES |= {f"Vector.{axis}": 0.15 for axis in "XYZW"}
ON_LEFT, ON_RIGHT, ON_MESH = (-1.2, -0.5, 0), (1.3, 0.4, 0.4), (0, -0.3, 1)


def place(left, right):
    """Both are 4 wide. The right one is smaller, higher and tilted, and moves."""
    left.pass_index, right.pass_index, right.scale, right.rotation_euler.x = 3, 7, (0.2,) * 3, 0.3
    for frame, x in (1, 1.2), (2, 1.3), (3, 1.5):
        right.location = x, 0.4, 0.4
        right.keyframe_insert("location", frame=frame)


@pytest.fixture
def expected(scene, tmp_path):
    scene.render.engine, scene.cycles.samples = "CYCLES", 4
    kit.set_world((0, 0, 0))
    scene.world.mist_settings.start, scene.world.mist_settings.depth = 2, 8
    camera = kit.add_camera((0.5, -2, 6))
    for frame, y in (1, -2.2), (2, -2), (3, -1.9):
        camera.location.y = y
        camera.keyframe_insert("location", frame=frame)
    for name in "z", "mist", "position", "normal", "vector", "object_index":
        setattr(bpy.context.view_layer, f"use_pass_{name}", True)
    kit.add_glowing_square(ON_MESH, 0.3, RED).pass_index = 5
    place(*(squares := [kit.add_glowing_square((0, 0, 0), 2, GREEN) for _ in range(2)]))
    scene.frame_set(2)
    passes = kit.render_passes()
    bpy.data.batch_remove(squares)
    place(kit.add_sheet(tmp_path / "left.ply"), kit.add_sheet(tmp_path / "right.ply"))
    scene.frame_set(2)
    scene.budgeted_gs.use_masks, scene.budgeted_gs.use_capture_light, scene.budgeted_gs.c = True, False, 0
    return passes


def assert_alike(passes, expected, points):
    for point in points:
        for name, slack in PASSES.items():
            ours, theirs = kit.colour_at(passes[name], point), kit.colour_at(expected[name], point)
            assert ours == pytest.approx(theirs, abs=slack), (name, point)


def test_captures_only(scene, expected):
    ops.set_up_render(mode="ALONE")
    passes = kit.render_passes()
    assert_alike(passes, expected, [ON_LEFT, ON_RIGHT])
    masks = [kit.colour_at(passes[f"Mask {name}.X"], at) for name in ("left", "right") for at in (ON_LEFT, ON_RIGHT)]
    assert masks == pytest.approx([1, 0, 0, 1], abs=0.01)


def test_with_meshes_the_file_and_the_compositor_have_both(scene, expected):
    kit.set_world((1, 1, 1))
    scene.world.mist_settings.start, scene.world.mist_settings.depth = 2, 8
    ops.set_up_render(mode="MESHES")
    passes = kit.render_passes()
    assert_alike(passes, expected, [ON_LEFT, ON_RIGHT, ON_MESH])

    def at(name):
        return [kit.colour_at(passes[f"Captures.{name}"], point) for point in (ON_LEFT, ON_RIGHT, ON_MESH)]

    assert at("Combined.G") == pytest.approx([1, 1, 1], abs=0.01)
    assert at("Matte.X") == pytest.approx([1, 1, 0], abs=0.01)
    assert at("Mask left.X") == pytest.approx([1, 0, 0], abs=0.01)
    assert 0.8 < kit.colour_at(passes["Captures.Shadow.G"], (0, -0.3, 0)) < 0.93  # the square hides a tenth of the sky

    mix = next(node for node in kit.render_layers_node().id_data.nodes if node.type == "GROUP")
    mix.id_data.links.new(mix.outputs["Position"], mix.outputs["Image"].links[0].to_socket)
    image = kit.render()
    for point in ON_LEFT, ON_RIGHT, ON_MESH:
        assert kit.colour_at(image, point)[:3] == pytest.approx(np.array(point), abs=0.08)
