"""A selection of any shape, as the cells of a grid. Growing, connected objects and floaters all end as one."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from budgeted_gs.edits.selections import Boxes, Cover, Selection
from budgeted_gs.edits.tallies import Tally
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import affine, moved

AXIS_BITS = 20
MIDDLE = 1 << (AXIS_BITS - 1)  # the number of the cell that starts at 0
_STRIDES = 1 << AXIS_BITS * np.arange(3, dtype=np.int64)
_TALLY_SIDE = 64
NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ _STRIDES
"""Added to a cell's key, these give its own and those of the 26 around it."""


@dataclass(frozen=True, eq=False)
class Cells(Selection):
    capture_to_grid: np.ndarray  # (4, 4); a cell's side is 1 there
    keys: np.ndarray  # sorted

    def __post_init__(self) -> None:
        self._hold("capture_to_grid", np.float64, 4, 4)
        self._hold("keys", np.int64, -1)

    def weights(self, splats: Splats) -> np.ndarray:
        return is_among(keys_of(moved(splats.positions, self.capture_to_grid[:3])), self.keys).astype(np.float32)

    def cover(self, boxes: Boxes) -> Cover:
        never = np.zeros(len(boxes.centres), bool)
        if not len(self.keys):
            return Cover(never, never)
        (tally, corner, step), (centres, halves, _) = self._tally, boxes.moved(self.capture_to_grid[:3])
        lows, highs = ((_on_grid(bound) - corner) / step for bound in (centres - halves, centres + halves))
        return Cover(never, tally.within(lows, highs) > 0)

    @cached_property
    def _tally(self) -> tuple[Tally, np.ndarray, np.ndarray]:
        """Of a coarser grid, with its first cell and how many cells make one of its own."""
        cells = cells_of(self.keys)
        corner, step = cells.min(axis=0), np.ptp(cells, axis=0) // _TALLY_SIDE + 1
        coarse = (cells - corner) // step
        grid = np.zeros(coarse.max(axis=0) + 1, bool)
        grid[tuple(coarse.T)] = True
        return Tally(grid), corner, step


def grid_at(centre: np.ndarray, side: float, axes: np.ndarray | None = None) -> np.ndarray:
    """A `capture_to_grid`. The rows of `axes` are the grid's directions."""
    linear = (np.eye(3) if axes is None else axes) / side
    return affine(linear, -linear @ centre)


def keys_of(points: np.ndarray) -> np.ndarray:
    """Of the cell that each point of the grid's space is in. The outermost cells take all that lies beyond them."""
    x, y, z = _on_grid(points).astype(np.int64).T + MIDDLE
    return x | y << AXIS_BITS | z << 2 * AXIS_BITS


def cells_of(keys: np.ndarray) -> np.ndarray:
    """(n, 3): their low corners."""
    return keys[:, None] // _STRIDES % (2 * MIDDLE) - MIDDLE


def coarser(keys: np.ndarray) -> np.ndarray:
    """Keys of cells twice as large, on a grid that starts at the lowest corner."""
    return keys >> 1 & (MIDDLE - 1) * _STRIDES.sum()


def dilated(keys: np.ndarray) -> np.ndarray:
    """With every cell that touches one of them."""
    for stride in _STRIDES:
        keys = np.unique(np.concatenate([keys - stride, keys, keys + stride]))
    return keys


def is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys


def _on_grid(points: np.ndarray) -> np.ndarray:
    return np.floor(points).clip(2 - MIDDLE, MIDDLE - 2)
