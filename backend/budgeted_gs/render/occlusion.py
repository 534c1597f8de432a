"""A coarse pass of a view, which tells the scheduler what is hidden."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from budgeted_gs.device.base import Device, DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.render.rasterizer import Rasterizer, Target
from budgeted_gs.scene import Region
from budgeted_gs.schedule.choice import Sizes
from budgeted_gs.schedule.detail import DetailSearch, Goal
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_gs.schedule.view import Occlusion, View
from budgeted_kernels import occlusion
from budgeted_kernels.occlusion import PyramidLevel

SPLATS = 20_000
PIXELS = 192 * 108
BLUR = 0.4  # px², so that the pass changes smoothly as nodes slide across its pixels


def find_occlusion(
    view: View,
    search: DetailSearch,
    scheduler: Scheduler,
    rasterizer: Rasterizer,
    space: Workspace,
    guess: Sizes | None,
) -> Occlusion:
    camera, device = view.camera, space.device
    scale = min(math.sqrt(PIXELS / (camera.width * camera.height)), 1)
    width, height = max(round(camera.width * scale), 1), max(round(camera.height * scale), 1)
    small = replace(camera.resized(width, height), aperture_radius=0.0)
    pages = scheduler.gauge(View(small, view.instances, view.filter, scale=scale * view.scale, blur=BLUR))
    projected = scheduler.project(pages, choice := search.foresee([pages], Goal(0, SPLATS), guess))
    layers = space.array("occlusion layers", (height, width, 4), np.float32)
    alphas = space.array("occlusion alphas", (height, width), np.float32)
    rasterizer.draw(projected, Target(Region(0, 0, width, height), layers, alphas, occlusion=True), space)

    levels, on_device, weights = _pyramid_tables(device, width, height)
    pyramid = device.xp.empty((levels[-1, PyramidLevel.first_texel] + 1) * occlusion.QUAD + 1, np.float32)
    device.launch(occlusion.start_pyramid, 4 * alphas.size, layers, alphas, on_device, pyramid, grain=8192)
    second = PyramidLevel(levels[1])
    device.launch(occlusion.shrink_pyramid, 4 * second.width * second.height, on_device, pyramid, grain=8192)
    device.launch(occlusion.finish_pyramid, 1, alphas.reshape(-1), weights, on_device, pyramid)
    return Occlusion(pyramid, levels, choice)


@lru_cache(maxsize=8)
def _pyramid_tables(device: Device, width: int, height: int) -> tuple[np.ndarray, DeviceArray, DeviceArray]:
    """The levels, on the host and on the device, and the lookup's weights."""
    levels = [(occlusion.FIRST_TEXEL, width, height)]
    while len(levels) < 2 or width * height > 1:
        first, width, height = levels[-1][0] + width * height, (width + 1) // 2, (height + 1) // 2
        levels.append((first, width, height))
    table = np.empty((len(levels), PyramidLevel.WIDTH), np.int32)
    table[:, [PyramidLevel.first_texel, PyramidLevel.width, PyramidLevel.height]] = levels
    device.trim()  # or these few bytes, which are kept, could hold on to a large idle block of CuPy's
    return table, device.upload(table), device.upload(np.array(occlusion.LOOKUP_WEIGHTS, np.float32))
