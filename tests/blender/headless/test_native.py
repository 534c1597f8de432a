import time

import bpy
import numpy as np
import pytest

from blender import kit
from blender.kit import GREEN, RED, ops

pytestmark = pytest.mark.skipif(bpy.app.version < (5, 3), reason="native splats arrived in Blender 5.3")


def cloud():
    (only,) = kit.module("render.native").clouds(bpy.context.scene)
    return only.data


def positions():
    values = np.empty((len(cloud().points), 3), np.float32)
    cloud().attributes["position"].data.foreach_get("vector", values.reshape(-1))
    return values


def test_cycles_draws_the_cut_as_the_engine_does(city, scene):
    capture = kit.add_capture(city)
    ops.import_cameras(filepath=str(city.with_suffix(".json")))
    capture.rotation_euler, capture.budgeted_gs.tint, scene.render.resolution_percentage = (
        (0.5, 0, 1),
        (1, 0.8, 0.6),
        50,
    )
    scene.budgeted_gs.supersampling, scene.budgeted_gs.c = "3", 0
    expected = kit.render("PNG")
    scene.render.engine = "CYCLES"
    ops.set_native_mode()
    assert kit.psnr(kit.render("PNG"), expected) > 25
    ops.set_native_mode(enable=False)
    assert not bpy.data.pointclouds


def test_a_tier_for_blender_looks_the_same_through_its_own_importer_and_cycles(city, scene, tmp_path):
    capture = kit.add_capture(city)
    kit.add_camera((80, -80, 70), (0, 0, 10))
    capture.rotation_euler, scene.budgeted_gs.target = (0.5, 0, 1), "blender"
    scene.budgeted_gs.supersampling, scene.budgeted_gs.c = "3", 0
    expected = kit.render("PNG")
    ops.export_tiers(directory=str(tmp_path), budgets="100%", write_report=False)
    capture.hide_render, scene.render.engine = True, "CYCLES"
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "city-100pct.ply"))
    assert kit.psnr(kit.render("PNG"), expected) > 23 and expected[..., :3].std() > 0.1


def test_each_rendered_frame_gets_its_own_cut_coarser_outside_the_frame(tmp_path, scene):
    kit.add_capture(kit.write_splats(tmp_path / "wide.ply", kit.sheet(300, 20), (0.1, 0.1, 0.001), GREEN))
    camera = kit.add_camera((0, 0, 10))
    for frame, x in ((1, -15), (2, 15)):
        camera.location.x = x
        camera.keyframe_insert("location", frame=frame)
    scene.render.engine, scene.cycles.samples, scene.frame_end, scene.render.filepath = "CYCLES", 1, 2, f"{tmp_path}/#"
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 0.01
    ops.set_native_mode()
    counts = []

    def count(*_):
        points = positions()
        counts.append([int((np.linalg.norm(points - (x, 0, 0), axis=1) < 2.5).sum()) for x in (-15, 15)])

    bpy.app.handlers.render_post.append(count)
    try:
        bpy.ops.render.render(animation=True)
    finally:
        bpy.app.handlers.render_post.remove(count)
    assert counts[0][0] > 3 * counts[0][1] > 0 and counts[1][1] > 3 * counts[1][0] > 0
    assert all(kit.read_image(tmp_path / f"{frame}.png")[40:80, 60:100, 1].mean() > 0.8 for frame in (1, 2))


def test_a_mirror_reflects_what_is_behind_the_camera(tmp_path, scene):
    ops.set_native_mode()  # before there is a capture, so that the render itself must add the cloud
    kit.add_sheet(tmp_path / "ceiling.ply", RED, z=6)
    kit.add_camera((0, 0, 5))
    material = kit.add_glowing_square((0, 0, 0), 3, GREEN).data.materials[0]
    gloss = material.node_tree.nodes.new("ShaderNodeBsdfAnisotropic")
    gloss.inputs["Roughness"].default_value = 0
    material.node_tree.links.new(gloss.outputs[0], material.node_tree.nodes["Material Output"].inputs["Surface"])
    scene.render.engine = "CYCLES"
    red, green, _ = kit.render()[55:65, 75:85, :3].mean(axis=(0, 1))
    assert red > 0.5 and green < 0.05


def test_the_timer_follows_a_view_and_saving_leaves_the_splats_out(city, scene, tmp_path):
    kit.add_capture(city)
    ops.set_native_mode()
    native, previews = kit.module("render.native"), kit.module("viewport.drawing")
    depsgraph = bpy.context.evaluated_depsgraph_get()
    placed = kit.module("placements").placed_in(depsgraph)
    camera = previews.plain_camera(kit.module("cameras").of_object(kit.add_camera((90, 90, 90)), depsgraph, scene))
    instances = [kit.module("session").backend().library.live_instance(one.placement) for one in placed]
    for budget in (2000, 30_000):
        native.follow(
            "viewport",
            previews.ViewportView(camera, instances, {"rasterizer": "cpu", "memory": None}, 0, budget),
            placed,
        )
        while delay := native.step():
            time.sleep(delay)
        assert budget / 2 < len(positions()) <= budget
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), compress=False)
    assert (tmp_path / "shot.blend").stat().st_size < 1_000_000


def test_the_cloud_empties_when_its_capture_goes(tmp_path, scene):
    capture = kit.add_sheet(tmp_path / "sheet.ply")
    kit.add_camera()
    scene.render.engine = "CYCLES"
    ops.set_native_mode()
    assert len(positions())
    capture.hide_render = True
    assert not kit.render()[..., :3].any()
