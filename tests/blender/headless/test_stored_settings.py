"""A .blend that a released version saved opens, whole, in every later one. Never regenerate it."""

import shutil
from pathlib import Path

import bpy
import pytest

from blender import kit

STORED = Path(__file__).parents[2] / "core" / "stored"


def test_version_1(tmp_path):
    for name in "version-1.blend", "version-1-sheet.ply":
        shutil.copy(STORED / name, tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "version-1.blend"))
    settings, grade = bpy.context.scene.budgeted_gs, bpy.data.objects["version-1-sheet"].budgeted_gs
    assert (settings.c, settings.max_splats, settings.target_memory_mb, settings.frame_rate) == (2, 300_000, 900, 30)
    assert (settings.use_render_detail, settings.render_c) == (True, 0.25)
    assert (settings.quality, settings.format) == ("quick", "spz")
    assert (settings.filter, settings.navigation_quality) == ("AREA", 25)
    tiers = [(tier.kind, tier.budget) for tier in settings.tiers]
    assert tiers == [("AMOUNT", "25%"), ("AMOUNT", "2 MB"), ("CAMERA", "10%")]
    assert (grade.exposure, grade.saturation, *grade.tint) == pytest.approx((0.5, 0.8, 1, 0.9, 0.7))
    assert [bpy.data.objects[name].budgeted_gs.crop for name in ("Crop", "Cut Out")] == ["KEEP", "CUT"]
    picture = kit.read_image(STORED / "version-1-blend.png")
    assert kit.psnr(kit.render("PNG"), picture) > 32
    settings.filter = "CLASSIC"
    assert kit.psnr(kit.render("PNG"), picture) > 40


def test_version_1_with_meshes(tmp_path):
    """A white cube, whose sun shadow falls on the sheet's proxy."""
    for name in "version-1-meshes.blend", "version-1-sheet.ply":
        shutil.copy(STORED / name, tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "version-1-meshes.blend"))
    assert not bpy.context.scene.budgeted_gs.use_capture_light and len(bpy.data.scenes) == 2
    assert kit.psnr(kit.render("PNG"), kit.read_image(STORED / "version-1-meshes.png")) > 27
