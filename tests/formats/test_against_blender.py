"""Blender 5.3's own importers read what is written."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, build_tree
from budgeted_gs.export import ExportOptions, export_tiers
from budgeted_gs.formats.glb import write_glb
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.formats.spz import write_spz
from budgeted_gs.formats.usd import write_usd
from budgeted_gs.metrics import psnr
from budgeted_gs.splats import CaptureInfo, MemoryCapture
from support.scene_files import needs_usd

PYTHON = Path(__file__).parents[2] / ".venvs" / "bpy-5.3" / "bin" / "python"
IMPORT = """
import sys, bpy, numpy
kind = sys.argv[1].rpartition(".")[2][:3]
(bpy.ops.import_scene.gltf if kind == "glb" else getattr(bpy.ops.wm, kind + "_import"))(filepath=sys.argv[1])
bpy.context.view_layer.update()
[cloud] = [thing for thing in bpy.data.objects if thing.type == "POINTCLOUD"]
columns = {"world": numpy.array(cloud.matrix_world)}
for attribute in cloud.data.attributes:
    key = next(key for key in ("vector", "color", "value") if hasattr(attribute.data[0], key))
    columns[attribute.name] = [numpy.array(getattr(row, key)) for row in attribute.data]
numpy.savez(sys.argv[2], **columns)
"""
Y_UP_TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
LEANING = 0.6, -0.8, 0
LEANING_TO_Z_UP = Y_UP_TO_Z_UP @ [[-0.8, -0.6, 0, 0], [0.6, -0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs the bpy 5.3 environment that tools/test.py makes")


def imported(path):
    """The splats that Blender finds in a file, and their object's transform."""
    subprocess.run([PYTHON, "-I", "-c", IMPORT, path, path.with_suffix(".npz")], check=True, timeout=120)
    with np.load(path.with_suffix(".npz")) as read:
        sh = np.stack([read["radiance:base"][:, :3], *(read[f"radiance:sh_{i}"] for i in range(15))], axis=1)
        return Splats(read["position"], read["scale"], read["rotation"], read["radiance:base"][:, 3], sh), read["world"]


def picture(folder, splats, transform):
    camera = Camera.look_at((1, -2.5, 1), (0, 0, 0), width=160, height=120)
    with build_tree(MemoryCapture(splats), folder / "a.factree") as tree:
        return Renderer("cpu").render(FrameRequest(camera, [Instance(tree, transform)], c=0)).rgba


@pytest.mark.parametrize(
    ("name", "write", "turn", "least_db"),
    [
        ("a.ply", write_ply, np.eye(4), 55),
        ("a.spz", write_spz, Y_UP_TO_Z_UP, 40),
        ("a.glb", write_glb, LEANING_TO_Z_UP, 55),
        pytest.param("a.usdz", write_usd, LEANING_TO_Z_UP, 55, marks=needs_usd),
    ],
)
def test_blender_imports_the_same_picture(tmp_path, splats, name, write, turn, least_db):
    write(tmp_path / name, splats, CaptureInfo(300, 3, True, (448_300, 5_411_900, 0), LEANING))
    assert psnr(picture(tmp_path, *imported(tmp_path / name)), picture(tmp_path, splats, turn)) > least_db


def test_a_tier_for_blender_stands_upright_there(tmp_path, splats):
    with build_tree(MemoryCapture(splats), tmp_path / "source.factree") as tree:
        export = export_tiers(tree, ["100%"], tmp_path, ExportOptions(target="blender", up=LEANING, report=False))
    turn = export.transform
    assert turn[:3, :3] @ LEANING == pytest.approx((0, 0, 1)) and np.linalg.det(turn) == pytest.approx(1)
    assert psnr(picture(tmp_path, *imported(export.tiers[0].path)), picture(tmp_path, splats, turn)) > 45
