import math
import re
from pathlib import Path

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix

from blender import kit
from blender.kit import BLUE, GREEN, RED, ops


@pytest.fixture
def flight(city, scene):
    capture = kit.add_capture(city)
    ops.import_cameras(filepath=str(city.with_suffix(".json")))
    return capture


@pytest.fixture
def dot(tmp_path):
    return kit.add_capture(kit.write_splats(tmp_path / "dot.ply", [(0, 0, 0)], size=1.0))


def put_dot(dot, location, size):
    dot.location, dot.scale = location, (size,) * 3


@pytest.mark.parametrize("c", [0, 16])
def test_f12_matches_the_command_line_however_the_capture_is_placed(flight, city, scene, tmp_path, c):
    frames = kit.command_line("render", city, "--cameras", city.with_suffix(".json"), "-o", tmp_path, "--c", c)[
        "frames"
    ]
    expected = kit.read_image(frames[0]["path"])
    scene.budgeted_gs.c, scene.render.dither_intensity = c, 1
    assert expected[..., :3].std() > 0.1
    assert kit.psnr(kit.render("PNG"), expected) > 40
    flight.matrix_world = Matrix.LocRotScale((5, -7, 2), Euler((1.0, -0.6, 2.2)), (0.5,) * 3)  # the camera is its child
    assert kit.psnr(kit.render("PNG"), expected) > 40


@pytest.mark.parametrize(
    "lens",
    [
        {"lens": 12},
        {"lens": 500},
        {"lens": 50, "shift_x": 0.2, "shift_y": -0.1},
        {"lens": 85, "sensor_fit": "VERTICAL", "shift_x": -0.15},
        {"type": "ORTHO", "ortho_scale": 9, "shift_y": 0.1},
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [(160, 120), (90, 150)])
def test_splats_land_where_blender_projects_them(dot, scene, lens, size):
    scene.render.resolution_x, scene.render.resolution_y = size
    camera = kit.add_camera((30, -40, 20), **lens)
    frame = [camera.matrix_world @ corner for corner in camera.data.view_frame(scene=scene)]
    point = frame[0].lerp(frame[2], 0.2)
    reach = 1 if "type" in lens else 50
    point = camera.location.lerp(point, reach)
    put_dot(dot, point, (frame[0] - frame[2]).length * reach / 200)
    assert kit.centroid(kit.render()[..., 0]) == pytest.approx(kit.pixel_of(point), abs=0.1)


@pytest.mark.parametrize("extent", [{}, {"longitude_min": -0.5, "longitude_max": 2.5, "latitude_min": -0.3}], ids=str)
def test_a_panorama_lines_up_with_cycles(dot, scene, extent):
    kit.add_camera((0, 0, 0), (0, 1, 0), type="PANO", panorama_type="EQUIRECTANGULAR", **extent)
    put_dot(dot, (4, -1, 1.5), 0.1)
    ours = kit.centroid(kit.render()[..., 0])
    kit.add_glowing_square((4, -1, 1.5), 0.2, RED)
    scene.render.engine = "CYCLES"
    assert ours == pytest.approx(kit.centroid(kit.render()[..., 0]), abs=0.5)


def test_colour_alpha_and_depth(tmp_path, scene):
    kit.add_sheet(tmp_path / "sheet.ply", (0.5, 0.25, 0.75))
    kit.add_camera((0, 0, 10))
    kit.set_world((0.1, 0.2, 0.3))
    image = kit.render()
    assert image[60, 80] == pytest.approx([0.214, 0.0509, 0.5225, 1], abs=0.003)
    assert image[0, 0] == pytest.approx([0.1, 0.2, 0.3, 1], abs=1e-3)
    scene.render.film_transparent = True
    image = kit.render()
    assert image[60, 80, 3] > 0.99 and not image[0, 0].any()

    scene.view_layers[0].use_pass_z = True
    layers = kit.render_layers_node()
    tree = layers.id_data
    tree.links.new(layers.outputs["Depth"], layers.outputs["Image"].links[0].to_socket)
    depth = kit.render()[..., 0]
    assert depth[60, 80] == pytest.approx(10, abs=0.01) and depth[0, 0] > 1e4


def test_clipping(dot, scene):
    camera = kit.add_camera((0, 0, 10))
    for start, end, is_drawn in ((1, 100, True), (11, 100, False), (1, 9, False)):
        camera.data.clip_start, camera.data.clip_end = start, end
        assert kit.render()[..., 0].any() == is_drawn


def test_a_border_is_that_part_of_the_whole_frame(flight, scene):
    whole, settings = kit.render(), scene.render
    settings.use_border = True
    settings.border_min_x, settings.border_max_x, settings.border_min_y, settings.border_max_y = 0.33, 0.8, 0.21, 0.7
    part = kit.render()
    inside = part[..., 3] > 0
    assert inside.mean() == pytest.approx(0.47 * 0.49, abs=0.01)
    assert np.abs(part - whole)[inside].max() < 2e-3


@pytest.mark.any_blender
def test_target_memory_does_not_change_a_final_frame(flight, scene):
    scene.render.resolution_percentage, scene.budgeted_gs.supersampling = 200, "2"
    whole = kit.render()
    scene.budgeted_gs.target_memory_mb = 1
    with pytest.raises(RuntimeError, match="1 MB is too small") as refusal:
        kit.render()
    scene.budgeted_gs.target_memory_mb = int(re.findall(r"at least (\d+) MB", str(refusal.value))[0])
    assert kit.psnr(kit.render(), whole) > 70


@pytest.mark.any_blender
@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads the worker's peak memory from /proc")
def test_8k_stays_within_the_target_memory(flight, scene):
    def megabytes(name):
        return int(re.findall(rf"{name}:\s*(\d+)", (process / "status").read_text())[0]) * 1.024e-3

    scene.budgeted_gs.target_memory_mb, scene.render.resolution_percentage = 150, 10
    kit.module("session").reset()
    kit.render()
    process = Path(f"/proc/{kit.module('session').backend().drawing.pid}")
    (process / "clear_refs").write_text("5")
    idle, scene.render.resolution_percentage = megabytes("VmRSS"), 2400
    bpy.ops.render.render()
    assert 20 < megabytes("VmHWM") - idle < 150


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="working spaces arrived in Blender 5.0")
def test_colours_hold_in_another_working_space(tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", (0.8, 0.3, 0.1))
    kit.add_camera()
    bpy.ops.wm.set_working_color_space(working_space="ACEScg")
    try:
        assert kit.render("PNG")[60, 80, :3] == pytest.approx((0.8, 0.3, 0.1), abs=0.015)
    finally:
        bpy.ops.wm.set_working_color_space(working_space="Linear Rec.709")


def test_renders_can_have_their_own_detail_and_budget(flight, scene):
    settings = scene.budgeted_gs
    settings.c = 0
    exact = kit.render()
    settings.max_splats = 1500
    budgeted = kit.render()
    assert 12 < kit.psnr(budgeted, exact) < 35
    settings.use_render_detail, settings.render_c = True, 0
    assert np.array_equal(kit.render(), exact)


def test_under_a_budget_a_frame_of_an_animation_equals_that_frame_alone(flight, scene, tmp_path):
    scene.budgeted_gs.max_splats = 4000
    scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR", f"{tmp_path}/#"
    bpy.ops.render.render(animation=True)
    frames = [kit.read_image(tmp_path / f"{frame}.exr") for frame in (1, 2, 3)]
    assert kit.psnr(frames[0], frames[1]) < 25
    scene.frame_set(2)
    assert np.array_equal(kit.render(), frames[1]) and scene.frame_current == 2


def test_an_animation_renders_under_a_view_transform_that_is_not_yet_measured(flight, scene, tmp_path):
    scene.view_settings.view_transform, scene.render.filepath = "AgX", f"{tmp_path}/#"
    kit.module("render.view_transform")._shown.cache_clear()
    bpy.ops.render.render(animation=True)
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_an_animation_renders_to_video(flight, scene, tmp_path):
    images = scene.render.image_settings
    if hasattr(images, "media_type"):
        images.media_type = "VIDEO"
    images.file_format, scene.render.ffmpeg.format, scene.render.filepath = "FFMPEG", "MPEG4", f"{tmp_path}/flight.mp4"
    bpy.ops.render.render(animation=True)
    clip = bpy.data.movieclips.load(scene.render.filepath)
    assert (clip.frame_duration, *clip.size) == (3, 320, 180)


def spread(image):
    weights = image[..., 3]
    rows, columns = np.indices(weights.shape) + 0.5
    x, y = kit.centroid(weights)
    return np.sqrt([np.average((columns - x) ** 2, weights=weights), np.average((rows - y) ** 2, weights=weights)])


def test_motion_blur_smears_along_the_motion(dot, scene):
    kit.add_camera(type="ORTHO", ortho_scale=16)  # ten pixels to a unit
    scene.render.film_transparent = True
    for frame, x in ((1, -4), (3, 4)):
        put_dot(dot, (x, 0, 0), 0.1)
        dot.keyframe_insert("location", frame=frame)
    scene.frame_set(2)
    sharp = kit.render()
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 0.5
    blurred = kit.render()
    scene.frame_set(2, subframe=0.25)
    travel = 2 * 10 * dot.matrix_world.translation.x
    assert spread(blurred) == pytest.approx(
        [math.hypot(spread(sharp)[0], travel / 12**0.5), spread(sharp)[1]], rel=0.05
    )
    assert blurred[..., 3].sum() == pytest.approx(sharp[..., 3].sum(), rel=0.02)


def test_depth_of_field_blurs_as_cycles_does(dot, scene):
    camera = kit.add_camera((0, 0, 1), lens=100)
    scene.render.film_transparent = True
    put_dot(dot, (0, 0, 0), 0.005)
    sharp = spread(kit.render())
    camera.data.dof.use_dof, camera.data.dof.aperture_fstop, camera.data.dof.focus_distance = True, 2, 1
    assert spread(kit.render()) == pytest.approx(sharp, rel=0.02)
    camera.data.dof.focus_distance = 0.5
    ours = spread(kit.render())
    kit.add_glowing_square((0, 0, 0), 0.005 * 3**0.5, RED)
    scene.render.engine, scene.cycles.samples = "CYCLES", 64
    assert ours == pytest.approx(spread(kit.render()), rel=0.06) and ours[0] > 2 * sharp[0]


@pytest.mark.any_blender
@pytest.mark.parametrize(("pixel_filter", "left"), [("CLASSIC", 0.5), ("AREA", 0.75)])
def test_anti_aliasing_steadies_fine_detail(tmp_path, scene, pixel_filter, left):
    points = kit.sheet(200)
    stripes = np.repeat(np.arange(200) // 2 % 2, 200)[:, None] * np.ones(3)
    kit.add_capture(kit.write_splats(tmp_path / "stripes.ply", points, (0.01, 0.01, 0.0001), stripes))
    kit.add_camera((0.3, 0.1, 15), (0.3, 0.1, 0))
    scene.budgeted_gs.c, scene.budgeted_gs.filter = 0, pixel_filter
    moire = {}
    for samples in "14":
        scene.budgeted_gs.supersampling = samples
        moire[samples] = kit.render("PNG")[45:75, 60:90, 0].std()
    assert moire["4"] < moire["1"] * left


def test_copies_and_instances_share_a_tree_and_sort_against_each_other(tmp_path, scene):
    lower = kit.add_sheet(tmp_path / "white.ply", (1, 1, 1))
    lower.budgeted_gs.tint = RED
    upper = lower.copy()
    upper.location, upper.rotation_euler.y, upper.budgeted_gs.tint = (0, 0, 0), 0.3, BLUE
    scene.collection.objects.link(upper)
    source = lower.copy()
    source.budgeted_gs.tint = GREEN
    instancer = bpy.data.objects.new("Instance", None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", bpy.data.collections.new("Unlinked")
    instancer.instance_collection.objects.link(source)
    instancer.location = 0, 4.5, 0
    scene.collection.objects.link(instancer)
    kit.add_camera((0, 0, 30))
    image = kit.render()
    for point, colour in (((1, 0, 0), RED), ((-1, 0, 0), BLUE), ((0, 4.5, 0), GREEN)):
        assert kit.colour_at(image, point)[:3] == pytest.approx(colour, abs=0.03)
    upper.hide_render = True
    assert kit.colour_at(kit.render(), (-1, 0, 0))[:3] == pytest.approx(RED, abs=0.03)


def test_exposure_and_saturation(tmp_path):
    look = kit.add_sheet(tmp_path / "sheet.ply", (0.6, 0.4, 0.4)).budgeted_gs
    kit.add_camera()
    before = kit.render()[60, 80, :3]
    look.exposure = 1
    assert kit.render()[60, 80, :3] == pytest.approx(2 * before, rel=0.04)
    look.saturation = 0
    assert np.ptp(kit.render()[60, 80, :3]) < 1e-3


def test_the_detail_presets_are_a_view_of_c(scene):
    settings = scene.budgeted_gs
    assert (settings.detail, settings.render_detail) == ("GOOD", "CUSTOM")
    settings.detail, settings.render_detail = "DRAFT", "EXACT"
    assert (settings.c, settings.render_c) == (16, 0)
    settings.c = 3
    assert settings.detail == "CUSTOM"
