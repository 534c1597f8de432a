"""Drawing only a part of a costly view.

A far view holds most of a capture but says little about each splat, and a near one has many pixels for each splat.
So the first is cut into parts of equal cost, of which one stands for all, and the second is drawn smaller.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budgeted_gs.export.viewpoints import GOLDEN
from budgeted_gs.export.views import WeightedView
from budgeted_gs.fit.painter import Window
from budgeted_gs.placement.taken import framed
from budgeted_gs.scene import Region

_SAMPLE = 8000
_SPLATS_PER_PIXEL = 0.3  # a pixel costs as much as that many splats
_LEAST_SIDE, _LEAST_SCALE = 32, 0.2


class Thrift(NamedTuple):
    most_cost: float  # of a window, in splats
    pixels_per_splat: float  # at most, in the part of the frame that has splats


def windowed(views: Sequence[WeightedView], positions: np.ndarray, thrift: Thrift) -> list[WeightedView]:
    """Each weighs as much as the whole view did."""
    step = len(positions) // _SAMPLE + 1
    sample, chosen = positions[::step], []
    for index, (camera, weight, _) in enumerate(views):
        pixels, depths = framed(camera, sample)
        pixels, whole = pixels[depths > 0].astype(int), Region(0, 0, camera.width, camera.height)
        splats, area = max(len(pixels), 1) * step, whole.width * whole.height
        filled = min(area, _LEAST_SIDE**2 * max(len(np.unique(pixels // _LEAST_SIDE @ (1, 1 << 16))), 1))
        scale = min(1.0, max(math.sqrt(thrift.pixels_per_splat * splats / filled), _LEAST_SCALE))
        pixel_cost = _SPLATS_PER_PIXEL * scale**2
        parts = max(1, round((splats + pixel_cost * area) / thrift.most_cost))
        part, share = _part(whole, pixels, pixel_cost / step, parts, int(index * GOLDEN % 1 * parts))
        chosen.append(WeightedView(camera, weight * parts / share / scale**2, Window(part, scale)))
    return chosen


def _part(area: Region, pixels: np.ndarray, pixel_cost: float, parts: int, chosen: int) -> tuple[Region, int]:
    """And how many of the parts it holds, which is more than one if it became too small to cut."""
    corner, size = list(area[:2]), list(area[2:])
    while parts > 1 and max(size) >= 2 * _LEAST_SIDE:
        axis, first = int(size[1] > size[0]), parts // 2
        places = pixels[:, axis] - corner[axis]
        costs = np.cumsum(np.bincount(places, minlength=size[axis]) + pixel_cost * size[1 - axis])
        cut = int(np.clip(np.searchsorted(costs, costs[-1] * first / parts), _LEAST_SIDE, size[axis] - _LEAST_SIDE))
        if chosen < first:
            size[axis], pixels, parts = cut, pixels[places < cut], first
        else:
            corner[axis], size[axis], pixels = corner[axis] + cut, size[axis] - cut, pixels[places >= cut]
            parts, chosen = parts - first, chosen - first
    return Region(*corner, *size), parts
