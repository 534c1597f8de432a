"""Fuses a capture's surface around a car-sized box, and compares it with the ground's rendered depth from above.

The defaults are the paving of the garden. The ground is compared only where +Z is up.
"""

import argparse
import os
import tempfile
import time

import numpy as np
import psutil
from common import data, heading, row

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, load_tree
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.surface.fusing import surface_near

CAR = np.array([[-1, -2.25, 0], [1, 2.25, 1.5]])
PIXELS_PER_METRE, PATCH = 100, 25  # a patch, in pixels, is about what a tyre stands on

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("capture", nargs="?")
parser.add_argument("--at", type=float, nargs=3, default=(9, -41, -0.8), help="the middle of the car's base")
parser.add_argument("--metre", type=float, default=1, help="in the capture's units")
parser.add_argument("--memory", type=int, help="the target, in MB")
options = parser.parse_args()
instances = [Instance(load_tree(options.capture or data("garden") / "garden.sog"))]
renderer, car = Renderer("cpu", options.memory and options.memory * 1_000_000), options.at + options.metre * CAR
process, resident = psutil.Process(), [0]

heading("The surface", "Call", "CPU seconds", "Triangles", "Peak MB")
with tempfile.TemporaryDirectory() as os.environ["BUDGETED_GS_CACHE"]:
    for name, metres in ("First", 0), ("Unchanged", 0), ("Moved 1 m", 1), ("Moved back", 0):
        started, foci = time.process_time(), car[None] + (0, metres * options.metre, 0)
        surface = surface_near(renderer, instances, foci, lambda *_: resident.append(process.memory_info().rss))
        row(name, f"{time.process_time() - started:.3f}", len(surface.triangles), max(resident) // 1_000_000)

if not options.capture:
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = car.mean(axis=0)
    width, height = (np.ptp(CAR, axis=0)[:2] * PIXELS_PER_METRE).astype(int).tolist()
    camera = Camera(width, height, PIXELS_PER_METRE, PIXELS_PER_METRE, width / 2, height / 2, pose, "orthographic")
    request = FrameRequest(camera, instances, c=0)
    mesh = {"positions": surface.vertices, "triangles": surface.triangles, "transforms": np.eye(4)[None]}
    above = 100 * (renderer.render(request).depth - mesh_depth([mesh], camera, request.area, 0))
    patches = np.median(above.reshape(height // PATCH, PATCH, width // PATCH, PATCH), axis=(1, 3))
    heading("Its height over the ground", "Over", "Median cm", "Within 2 cm", "Worst cm")
    for name, values in ("Pixels", above), ("Patches", patches):
        row(name, f"{np.median(values):.2f}", f"{np.mean(np.abs(values) < 2):.0%}", f"{np.abs(values).max():.1f}")
