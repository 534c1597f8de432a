"""The CuPy rasterizer: one sort of the splats by depth, then a short stable sort of their pairs by tile."""

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import OverLimitError, Workspace
from budgeted_gs.render.rasterizer import Target
from budgeted_kernels import gpu_tiles

# What CuPy's argsort and the gathers after it allocate for each element: 64-bit indices and keys, twice over.
_SORT_BYTES = 32
MOST_PAIRS = 2**31 - 1024


def sort_by_tile(projected: DeviceArray, target: Target, space: Workspace) -> tuple[DeviceArray, DeviceArray]:
    """Where each tile's splats start, and their numbers, nearest first."""
    device, xp, count = space.device, space.device.xp, len(projected)
    area = device.upload(np.array(target.area, np.int32))
    columns, rows = target.tile_grid(gpu_tiles.TILE)
    counts, keys = space.array("tile counts", (2, count), np.int32)
    space.charge("sort", count * _SORT_BYTES)
    device.launch(gpu_tiles.count_tiles, count, projected, area, counts, keys)
    order = xp.argsort(keys, kind="stable")
    ends = xp.cumsum(counts[order], dtype=np.int64)
    pairs = int(ends[-1]) if count else 0
    space.charge("sort", max(count, pairs) * _SORT_BYTES + count * 16)
    if pairs > MOST_PAIRS:
        raise OverLimitError(pairs * _SORT_BYTES)
    tiles = space.array("tiles", pairs, np.int16 if columns * rows < 0x7FFF else np.int32)
    splats = space.array("splats", pairs, np.int32)
    device.launch(gpu_tiles.list_tiles, count, projected, area, order, ends, tiles, splats)
    order = xp.argsort(tiles, kind="stable")
    starts = space.array("tile starts", columns * rows + 1, np.int32)
    device.launch(gpu_tiles.find_tile_starts, len(starts), tiles, order, starts)
    return starts, splats[order]


class CupyRasterizer:
    name = "cupy"

    def __init__(self, device: Device) -> None:
        self.device = device

    def draw(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        self.blend(projected, *sort_by_tile(projected, target, space), target)

    def blend(
        self, projected: DeviceArray, starts: DeviceArray, splats: DeviceArray, target: Target, enough: float = 0.0
    ) -> None:
        """Rays are dropped once their transmittance is down to `enough`."""
        area = self.device.upload(np.array(target.area, np.int32))
        arguments = projected, area, starts, splats, enough, *target.kernel_arguments(self.device)
        self.device.launch(gpu_tiles.blend_tiles, len(starts) - 1, *arguments)
