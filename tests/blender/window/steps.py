"""What scenarios of several topics share."""

import os

import bpy
import numpy as np

from blender import kit
from blender.kit import GREEN, ops


def assert_close(actual, expected, tolerance=0.03):
    assert np.abs(np.subtract(actual, expected)).max() <= tolerance, f"{actual} is not {expected}"


def show_sheet(screen, name="sheet", colour=GREEN, **options):
    with screen.context():
        capture = kit.add_sheet(screen.folder / f"{name}.ply", colour, **options)
    screen.look_from((0, -3, 10))
    return capture


def city_file(screen, splats):
    path = screen.folder / f"city-{splats}.ply"
    return path if path.exists() else kit.write_city(path, splats, sh_degree=0)


def start_a_build(screen):
    path = city_file(screen, 600_000)
    os.utime(path)
    count = len(bpy.data.objects)
    screen.invoke(ops.import_capture, filepath=str(path))
    yield from screen.until(lambda: len(bpy.data.objects) > count)
    assert kit.module("session").running_jobs()
