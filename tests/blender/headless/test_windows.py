"""An artist's first steps, in the bpy module for Windows. `tools/test.py` runs this under Wine."""

import os
import sys
from importlib.util import cache_from_source
from pathlib import Path

import bpy
import pytest

from blender import kit
from blender.kit import GREEN, ops

MAX_PATH = 260

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="for Windows")


def test_set_up_import_render_export_and_clear(tmp_path):
    session = kit.module("session")
    ops.install_backend()
    installation = session.installation()
    assert installation.ready and not installation.left_out
    files = list(installation.folder.rglob("*"))
    files += [cache_from_source(path) for path in files if path.suffix == ".py"]  # pip compiles none in these tests
    assert max(len(str(path)) for path in files) < MAX_PATH - 50

    kit.add_sheet(tmp_path / "Мой город" / "sheet.ply", GREEN)
    kit.add_camera()
    assert kit.render()[60, 80, :3] == pytest.approx(GREEN, abs=0.02)
    ops.export_tiers(directory=str(tmp_path / "tiers"), budgets="25%", quality="quick")
    assert {path.name for path in (tmp_path / "tiers").iterdir()} >= {"sheet-25pct.ply", "sheet-report.html"}

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    ops.clear_cache()
    assert not list(Path(os.environ["BUDGETED_GS_CACHE"]).iterdir())
    assert kit.render()[60, 80, :3] == pytest.approx(GREEN, abs=0.02)
    session.reset(wait=True)
