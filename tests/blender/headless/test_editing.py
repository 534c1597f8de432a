"""Editing from a script. With no viewport, tools work in the pixels of the scene's camera."""

import os
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np
import pytest

from blender import kit
from blender.kit import BLUE, GREEN, RED, ops

LEFT, RIGHT = (-1, 0, 0), (1, 0, 0)


@pytest.fixture
def edits(extension):
    """The extension brings it."""
    return import_module("budgeted_gs.edits")


@pytest.fixture
def left_half(edits):
    return edits.box((-9, -9, -9), (0, 9, 9))


@pytest.fixture
def capture(scene, tmp_path):
    scene.render.film_transparent = True
    kit.add_camera((0, 0, 10))
    points = kit.sheet()
    points[:, 2] = np.random.default_rng(0).uniform(0, 0.01, len(points))  # equal depths would blend in a tree's order
    return kit.add_capture(kit.write_splats(tmp_path / "sheet.ply", points, (0.06, 0.06, 0.001), GREEN))


def path_through(*points):
    height = bpy.context.scene.render.resolution_y
    return [{"name": "", "loc": (x, height - y), "time": 0} for x, y in map(kit.pixel_of, points)]


def alphas(*points):
    image = kit.render()
    return [round(float(kit.colour_at(image, point)[3]), 1) for point in points]


def test_a_selection_is_counted_and_renders_only_once_it_is_deleted(capture):
    capture.rotation_euler.z, capture.scale = np.pi, (1.2, 0.8, 1)
    bpy.context.view_layer.update()
    ops.select_box(path=path_through((-3, -2, 0), (0, 2, 0)))
    assert (capture.budgeted_gs.selected_count, capture.budgeted_gs.splat_count) == (1800, 3600)
    ops.resize_selection(grow=True)
    assert 1800 < capture.budgeted_gs.selected_count < 2400
    ops.select_size(least=0.1, mode="ADD")
    ops.select_opacity(least=0.5, most=1, mode="AND")
    ops.hide_splats()
    assert np.allclose(kit.colour_at(kit.render(), LEFT), (*GREEN, 1), atol=0.02)
    ops.select_all(action="SELECT")
    ops.delete_splats()
    assert alphas(LEFT, RIGHT) == [1, 0]
    capture.data.budgeted_gs.edits[0].use = False
    assert alphas(LEFT, RIGHT) == [1, 1]
    with pytest.raises(RuntimeError, match="Select some splats first"):
        ops.delete_splats()


@pytest.mark.any_blender
def test_edits_survive_a_lost_cache_and_reach_the_tiers(capture, tmp_path, edits, left_half):
    ops.add_edit(edit=edits.Delete(left_half).text)
    ops.paint(path=path_through((1, -1, 0), (1, 1, 0)), radius=10, color=BLUE, keep_shading=False)
    before = kit.render()
    assert np.allclose(kit.colour_at(before, RIGHT), (*BLUE, 1), atol=0.02)
    assert sum(len(step.edits) for step in capture.data.budgeted_gs.edits) < 3000
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    kit.module("session").reset(wait=True)
    ops.clear_cache()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert np.array_equal(kit.render(), before)
    ops.export_tiers(directory=str(tmp_path / "tiers"), budgets="100%", write_report=False)
    bpy.data.objects["sheet"].hide_render = True
    tier = kit.add_capture(next((tmp_path / "tiers").glob("*.ply")), placing="SEPARATE")
    assert tier.budgeted_gs.splat_count == 1800 and kit.psnr(kit.render(), before) > 40


@pytest.mark.any_blender
def test_a_changed_source_is_named_and_edited_in_the_same_places(scene, tmp_path, capfd, edits):
    far = np.array([500_000, 4_000_000, 0])
    path = kit.write_splats(tmp_path / "map.ply", kit.sheet() + far, doubles=True)
    capture = kit.add_capture(path)
    offset = far - kit.module("captures").origin_of(capture.data)
    ops.add_edit(edit=edits.Delete(edits.box(offset - 9, np.add(offset, (0, 9, 9)))).text)
    assert capture.budgeted_gs.splat_count == 1800 and "changed" not in capfd.readouterr().out
    annex = np.add(kit.sheet(80), (700, 0, 0))  # which moves the origin
    kit.write_splats(path, np.concatenate([kit.sheet(40), annex]) + far, doubles=True)
    assert capture.budgeted_gs.splat_count == 800 + 6400
    assert "map has changed since it was edited" in capfd.readouterr().out
    ops.keep_edits()
    made = kit.module("editing.stack").loaded_tree(capture)
    assert not kit.module("placements").edited_placement(capture.data).stale_warning(made)


def test_a_separated_part_moves_and_is_instanced_and_exported_by_itself(capture, tmp_path, edits, left_half):
    capture.rotation_euler.z = np.pi
    ops.add_edit(edit=edits.Recolour.painted(left_half, RED, keep_shading=False).text)
    before = kit.render()
    ops.select_splats(text=left_half.text)
    ops.separate_splats()
    part = bpy.context.view_layer.objects.active
    assert np.allclose(part.location.xy, RIGHT[:2], atol=0.1) and not any(part.rotation_euler)
    assert (part.budgeted_gs.splat_count, capture.budgeted_gs.splat_count) == (1800, 1800)
    assert kit.psnr(kit.render(), before) > 35

    ops.export_tiers(directory=str(tmp_path / "tiers"), budgets="100%", write_report=False)
    assert kit.command_line("info", next((tmp_path / "tiers").glob("*.ply")))["splats"] == 1800

    bpy.ops.mesh.primitive_plane_add(size=0.01, location=(-3.2, 0, 0))
    bpy.context.object.instance_type, part.parent, part.location = "FACES", bpy.context.object, (0, 0, 0)
    image = kit.render()
    assert np.allclose(kit.colour_at(image, (-3, 0, 0)), (*RED, 1), atol=0.02)
    assert np.allclose(kit.colour_at(image, LEFT), (*GREEN, 1), atol=0.02) and kit.colour_at(image, RIGHT)[3] == 0


def test_a_closed_mesh_with_modifiers_crops_softly_and_is_not_itself_drawn(capture, scene):
    bpy.ops.mesh.primitive_cube_add(size=1, location=LEFT)
    cube = bpy.context.object
    cube.modifiers.new("Array", "ARRAY").relative_offset_displace = (2, 0, 0)
    ops.crop_with_mesh(cut_out=True)
    assert alphas(LEFT, (0, 0, 0), RIGHT) == [0, 1, 0]
    hard = capture.budgeted_gs.splat_count
    cube.budgeted_gs.crop_softness = 0.3
    assert hard < capture.budgeted_gs.splat_count < 3600 and alphas(LEFT) == [0]
    assert not kit.module("render.occluders").gather(bpy.context.evaluated_depsgraph_get())
    bpy.ops.mesh.primitive_plane_add()
    with pytest.raises(RuntimeError, match=r"Plane.*must be closed"):
        ops.crop_with_mesh()


@pytest.mark.any_blender
def test_an_animated_crop_adds_nothing_to_the_cache(capture, scene):
    ops.add_crop(shape="SPHERE", cut_out=True)
    crop = bpy.context.view_layer.objects.active
    for frame, place in (1, LEFT), (3, RIGHT):
        crop.location = place
        crop.keyframe_insert("location", frame=frame)
    cache = Path(os.environ["BUDGETED_GS_CACHE"])
    files, seen = set(cache.rglob("*")), []
    for frame in 1, 2, 3:
        scene.frame_set(frame)
        seen.append(alphas(LEFT, RIGHT))
    assert seen == [[0, 1], [1, 1], [1, 0]] and set(cache.rglob("*")) == files
