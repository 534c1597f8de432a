"""Widening and narrowing a selection, by about two of its own splats."""

import itertools
from collections.abc import Iterable

import numpy as np

from budgeted_gs.edits import Cells, Selection
from budgeted_gs.edits.cells import cells_of, dilated, grid_at, keys_of
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import moved
from budgeted_gs.tree.edited import selected
from budgeted_gs.tree.factree import Tree

_SIZES_IN_A_CELL = 2
_MOST_CELLS = 200_000  # a larger selection takes longer steps, and so stays small to store
_SAMPLED_BATCHES = 32


def grown(tree: Tree, selection: Selection) -> Selection:
    return selection | _around_selection(tree, selection)


def shrunk(tree: Tree, selection: Selection) -> Selection:
    around = _around_selection(tree, selection)
    return selection - _around(selected(tree, around - selection, 0), around.capture_to_grid)


def _around_selection(tree: Tree, selection: Selection) -> Cells:
    batches = selected(tree, selection, 0)
    first = list(itertools.islice(filter(len, batches), _SAMPLED_BATCHES))
    size = np.median(Splats.concatenate(first).scales.max(axis=1)) if first else 1
    side = max(_SIZES_IN_A_CELL * float(size), 1e-5 * tree.body_size, 1e-12)
    return _around(itertools.chain(first, batches), grid_at(tree.body_bounds.mean(axis=0), side))


def _around(batches: Iterable[Splats], grid: np.ndarray) -> Cells:
    """The cells that hold these splats, and their neighbours."""
    parts, count = [np.empty(0, np.int64)], 0
    for splats in batches:
        parts.append(np.unique(keys_of(moved(splats.positions, grid[:3]))))
        if (count := count + len(parts[-1])) > 2 * _MOST_CELLS:
            keys = np.unique(np.concatenate(parts))
            while len(keys) > _MOST_CELLS:
                keys, grid = np.unique(keys_of(cells_of(keys) // 2)), np.diag([0.5, 0.5, 0.5, 1]) @ grid
            parts, count = [keys], len(keys)
    return Cells(grid, dilated(np.concatenate(parts)))
