"""Blender 5.3's own importers read what is written."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, build_tree
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.formats.spz import write_spz
from budgeted_gs.metrics import psnr
from budgeted_gs.splats import CaptureInfo, MemoryCapture

PYTHON = Path(__file__).parents[2] / ".venvs" / "bpy-5.3" / "bin" / "python"
IMPORT = """
import sys, bpy, numpy
getattr(bpy.ops.wm, sys.argv[1][-3:] + "_import")(filepath=sys.argv[1])
columns = {}
for attribute in bpy.context.object.data.attributes:
    key = next(key for key in ("vector", "color", "value") if hasattr(attribute.data[0], key))
    columns[attribute.name] = [numpy.array(getattr(row, key)) for row in attribute.data]
numpy.savez(sys.argv[2], **columns)
"""
Y_UP_TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


@pytest.mark.skipif(not PYTHON.exists(), reason="needs the bpy 5.3 environment that tools/test.py makes")
@pytest.mark.parametrize(
    ("name", "write", "turn", "least_db"), [("a.ply", write_ply, np.eye(4), 55), ("a.spz", write_spz, Y_UP_TO_Z_UP, 40)]
)
def test_blender_imports_the_same_picture(tmp_path, splats, name, write, turn, least_db):
    def picture(splats, transform):
        tree = build_tree(MemoryCapture(splats), tmp_path / "a.factree")
        camera = Camera.look_at((1, -2.5, 1), (0, 0, 0), width=160, height=120)
        with tree:
            return Renderer("cpu").render(FrameRequest(camera, [Instance(tree, transform)], c=0)).rgba

    write(tmp_path / name, splats, CaptureInfo(300, 3, True, (448_300, 5_411_900, 0), (0, 0, 1)))
    subprocess.run([PYTHON, "-I", "-c", IMPORT, tmp_path / name, tmp_path / "read.npz"], check=True, timeout=120)
    with np.load(tmp_path / "read.npz") as read:
        sh = np.stack([read["radiance:base"][:, :3], *(read[f"radiance:sh_{i}"] for i in range(15))], axis=1)
        imported = Splats(read["position"], read["scale"], read["rotation"], read["radiance:base"][:, 3], sh)
    assert psnr(picture(imported, np.eye(4)), picture(splats, turn)) > least_db
