"""The CPU rasterizer."""

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.render.rasterizer import Target
from budgeted_kernels import cpu_bins, cpu_tiles

_SPLATS_PER_SLICE = 8192


def bin_by_tile(projected: np.ndarray, target: Target, space: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """Where each tile's pairs start, and the pairs: a depth key above a splat's number, not yet sorted."""
    device, area = space.device, np.array(target.area, np.int32)
    columns, rows = target.tile_grid(cpu_bins.TILE)
    slices = min(2 * device.workers, len(projected) // _SPLATS_PER_SLICE + 1)
    cursors = space.array("cursors", (slices, columns * rows), np.int64)
    cursors.fill(0)
    spots = space.array("spots", len(projected), np.int64)
    device.launch(cpu_bins.count_pairs, slices, projected, area, cursors, spots, grain=1)
    starts = np.r_[0, np.cumsum(cursors.sum(axis=0))]
    pairs = space.array("pairs", int(starts[-1]), np.int64)
    if len(pairs):
        cursors[:] = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
        device.launch(cpu_bins.list_pairs, slices, projected, area, cursors, spots, pairs, grain=1)
    return starts, pairs


def tile_scratch(starts: np.ndarray, space: Workspace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each thread: room to sort the fullest tile, radix buckets, and a tile's state."""
    workers = space.device.workers
    return (
        space.array("spares", (workers, int(np.diff(starts).max())), np.int64),
        space.array("buckets", (workers, cpu_bins.RADIX_BUCKETS), np.int64),
        space.array("states", (workers, cpu_tiles.STATE_FLOATS), np.float32),
    )


class CpuRasterizer:
    name = "cpu"

    def __init__(self, device: Device) -> None:
        self.device = device

    def draw(self, projected: np.ndarray, target: Target, space: Workspace) -> None:
        starts, pairs = bin_by_tile(projected, target, space)
        self.device.launch(
            cpu_tiles.blend_tiles,
            len(starts) - 1,
            projected,
            np.array(target.area, np.int32),
            starts,
            pairs,
            *tile_scratch(starts, space),
            *target.kernel_arguments(self.device),
            grain=4,
        )
