"""Final renders that are started from the window."""

import subprocess

import bpy
import numpy as np

from blender import kit
from blender.kit import BLUE, GREEN, RED, ops
from blender.window.steps import assert_close, show_sheet


def a_missing_capture_stops_a_render(screen):
    scene = bpy.context.scene
    show_sheet(screen, "doomed")
    kit.add_camera()
    scene.render.engine, scene.render.filepath = "CYCLES", f"{screen.folder}/unwanted/#"
    screen.invoke(ops.set_up_render, mode="MESHES")
    (screen.folder / "doomed.ply").unlink()
    yield from screen.press("F12", ctrl=True)
    yield from screen.until(lambda: "missing" in kit.module("session").state.problem)
    assert not list(screen.folder.glob("unwanted/*")) and not scene.render.use_border


def f12_composites_meshes_and_the_set_up_can_be_undone(screen):
    scene = bpy.context.scene
    show_sheet(screen)
    kit.add_camera((0, 0, 10))
    kit.add_glowing_square((-1, 0, 1), 0.5, RED)
    kit.add_glowing_square((1, 0, -1), 0.5, RED)
    kit.set_world(BLUE)
    with screen.context():
        bpy.ops.ed.undo_push(message="Before")
    screen.invoke(ops.set_up_render, mode="MESHES")
    scene.render.filepath = f"{screen.folder}/composite.png"
    screen.invoke(bpy.ops.render.render, write_still=True)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"))
    image = kit.read_image(scene.render.filepath)
    for point, colour in (((-1, 0, 1), RED), ((1, 0, -1), GREEN), ((3, 0, 0), BLUE)):
        assert_close(kit.colour_at(image, point), (*colour, 1), 0.06)
    yield from screen.press("Z", ctrl=True)
    assert len(bpy.data.scenes) == 1 and not bpy.context.scene.render.film_transparent


def the_rendered_view_previews_light_and_shadow(screen):
    scene, preview = bpy.context.scene, kit.module("lighting.preview")
    show_sheet(screen)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 1))
    screen.invoke(ops.set_up_render, mode="MESHES")
    scene.render.engine, scene.cycles.preview_samples, scene.cycles.use_preview_denoising = "CYCLES", 4, False
    scene.render.preview_pixel_size = "8"
    screen.look_from((0, -9, 3))
    ops.match_sun(points=((0, 0, 1), (1, 0, 0)))
    screen.space.overlay.show_overlays, screen.space.shading.type = False, "RENDERED"

    def is_shown():
        """The sun misses the cube's front, so only the green ground lights that."""
        front = np.mean([screen.colour_at((x, -0.5, 1)) for x in np.linspace(-0.3, 0.3, 9)], axis=0)
        return (
            screen.colour_at((1.2, 0, 0))[1] < 0.4 < 0.9 < screen.colour_at((-1.2, 0, 0))[1]
            and front[1] > 2 * front[0] + 0.3
        )

    yield from screen.until(is_shown, 120)
    yield from screen.until(lambda: not preview.is_busy(), 60)
    screen.space.shading.type = "SOLID"
    yield from screen.until(lambda: not bpy.data.meshes["Capture Light"].polygons, 20)


def esc_cancels_a_render(screen):
    """Only a real key stops a render, and simulated input cannot be turned on again, so this comes last."""
    scene = bpy.context.scene
    show_sheet(screen)
    kit.add_camera()
    scene.render.engine, scene.render.resolution_percentage, scene.frame_end = "BUDGETED_GS", 2000, 1
    scene.render.use_motion_blur, scene.budgeted_gs.motion_samples = True, 128
    scene.render.filepath = f"{screen.folder}/unwanted/#"
    bpy.app.use_event_simulate = False
    screen.invoke(bpy.ops.render.render, animation=True)
    yield 0.5
    assert bpy.app.is_job_running("RENDER")
    subprocess.run(["xdotool", "mousemove", "300", "300", "sleep", "0.2", "key", "Escape"], check=True)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"), 10)
    assert not list(screen.folder.glob("unwanted/*"))
