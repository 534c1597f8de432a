"""A coarse pass of a view, which tells the scheduler what is hidden."""

import math
from dataclasses import replace

import numpy as np

from budgeted_gs.device.workspace import Workspace
from budgeted_gs.render.rasterizer import Rasterizer, Target
from budgeted_gs.scene import Region
from budgeted_gs.schedule.detail import DetailSearch
from budgeted_gs.schedule.pages import VisiblePages
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_gs.schedule.view import Occlusion, View
from budgeted_kernels import occlusion

SPLATS = 20_000
PIXELS = 192 * 108
BLUR = 0.8  # px², so that the pass changes smoothly as nodes slide across its pixels


def find_occlusion(
    view: View, search: DetailSearch, scheduler: Scheduler, rasterizer: Rasterizer, space: Workspace
) -> Occlusion:
    camera, device = view.camera, space.device
    scale = min(math.sqrt(PIXELS / (camera.width * camera.height)), 1)
    width, height = max(round(camera.width * scale), 1), max(round(camera.height * scale), 1)
    small = replace(camera.resized(width, height), aperture_radius=0.0)
    pages = VisiblePages(View(small, view.instances, pixel_scale=scale, blur=BLUR))
    projected = scheduler.project(pages, search.find([pages], 0, SPLATS).threshold)
    rgba = space.array("occlusion rgba", (height, width, 4), np.float32)
    depth = space.array("occlusion depth", (height, width), np.float32)
    rasterizer.draw(projected, Target(Region(0, 0, width, height), rgba, depth, occlusion=True), space)

    levels = [(occlusion.FIRST_TEXEL, width, height)]
    while len(levels) < 2 or width * height > 1:
        first, width, height = levels[-1][0] + width * height, (width + 1) // 2, (height + 1) // 2
        levels.append((first, width, height))
    table = np.array(levels, np.int32)
    pyramid, on_device = device.xp.empty((levels[-1][0] + 1) * occlusion.QUAD, np.float32), device.upload(table)
    pyramid[: len(occlusion.LOOKUP_WEIGHTS)] = device.upload(np.array(occlusion.LOOKUP_WEIGHTS, np.float32))
    device.launch(occlusion.start_pyramid, 4 * depth.size, rgba, depth, on_device, pyramid, grain=PIXELS)
    for level, (_, width, height) in enumerate(levels[1:], 1):
        device.launch(occlusion.shrink_pyramid, 4 * width * height, on_device, level, pyramid, grain=PIXELS)
    return Occlusion(pyramid, table, float(rgba[..., 3].mean()))
