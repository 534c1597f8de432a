"""The real viewers draw a leaning SH 3 capture as we do. `tools/test.py --only viewers` sets them up."""

import os
from pathlib import Path

import pytest

from support.viewers.flights import Flights, leaning_city, save_sheet

PACKAGES = os.environ.get("BUDGETED_GS_VIEWER_PACKAGES")

pytestmark = pytest.mark.skipif(not PACKAGES, reason="needs npm and Chromium, and tools/test.py to fetch the viewers")


def fly(export, splats, folder):
    """Leaves the pictures in `folder`."""
    subject = leaning_city(folder, splats, (320, 180), distances=(3, 0.7))
    with subject.tree:
        stops = export(Flights(subject, folder, Path(PACKAGES), subject.flight))
    save_sheet(stops, folder / "pictures.png")
    assert min(stop.psnr for stop in stops) > 25 and max(stop.holes for stop in stops) < 0.01
    assert stops[-1].psnr > 30  # with its SH left unturned, a tier has about 18 dB
    return [stop.splats[-1] for stop in stops]


@pytest.mark.parametrize("export", [Flights.spark, Flights.playcanvas])
def test_a_file_stands_upright_in_its_target(tmp_path, export):
    assert fly(export, 4000, tmp_path) == [4000, 4000]


def test_a_tileset_refines_without_holes(tmp_path):
    far, near, finest = fly(Flights.cesium, 36_000, tmp_path)  # enough for two levels of tiles
    assert far < near <= finest == 36_000


def test_a_streamed_set_changes_level_without_holes(tmp_path):
    far, near, finest = fly(Flights.web, 20_000, tmp_path)  # enough for two boxes
    assert far != near < finest == 20_000
