"""Draws exports in the viewers that they are for, in headless Chromium, and compares those pictures with ours.

Needs npm and chromium. The pictures are left in the benchmarks' folder, under `viewers`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from common import WORK, data, heading, row, views

from budgeted_gs import Camera, build_tree
from budgeted_gs.formats import open_capture
from budgeted_gs.splats import COLMAP_UP

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "tools"), str(ROOT / "tests")]

from bootstrap import browser  # noqa: E402

from support.viewers.flights import Flights, Subject, leaning_city, save_sheet  # noqa: E402

FOLDER = WORK / "viewers"
EXPORTS = "cesium", "web", "playcanvas", "spark"
WIDTH, HEIGHT = 640, 360


def city() -> Subject:
    return leaning_city(FOLDER, 150_000, (WIDTH, HEIGHT), (5, 2, 1.2, 0.6))


def robot() -> Subject:
    """Its third level, at 10 m a unit."""
    last = views("robot")[0]
    forward = last.camera_to_world[:3, 2]
    eyes = last.position - np.outer([14, 6, 2, 0], forward)
    flight = [Camera.look_at(eye, eye + forward, up=COLMAP_UP, width=WIDTH, height=HEIGHT) for eye in eyes]
    return Subject(build_tree(open_capture(data("robot") / "2_0"), FOLDER / "robot.factree"), COLMAP_UP, flight, 10)


def main() -> None:
    subjects = {"city": city, "robot": robot}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", choices=subjects)
    parser.add_argument("--only", choices=EXPORTS, action="append")
    arguments = parser.parse_args()
    if not (packages := browser.prepare()):
        sys.exit("This needs npm and chromium")
    FOLDER.mkdir(parents=True, exist_ok=True)
    flights = Flights(subjects[arguments.capture](), FOLDER, packages)
    for export in arguments.only or EXPORTS:
        stops, name = getattr(flights, export)(), f"{arguments.capture}-{export}"
        heading(name, "Stop", "Splats drawn, in turn", "PSNR against ours, once settled", "Most holes")
        for number, stop in enumerate(stops, 1):
            counts = ", ".join(f"{splats:,}" for splats in dict.fromkeys(stop.splats))
            row(number, counts, f"{stop.psnr:.1f} dB", f"{stop.holes:.2%}")
        save_sheet(stops, FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
