"""Finding splats that hang in empty space.

A capture is fine near its cameras and coarse far from them, so no one distance counts as empty. Each splat is judged by
how far it must look to find company, against the size of the splats that it then finds.
"""

from typing import NamedTuple

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.edits.cells import AXIS_BITS, MIDDLE, NEIGHBOURS, Cells, coarser, grid_at, keys_of
from budgeted_gs.progress import Progress
from budgeted_gs.transforms import moved
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.keepsakes import Keepsakes, digest

_COMPANY = 40  # splats
_FEW, _FEW_WEIGHT = 5, 2.0  # a lone speck is as far from a few as from many
_CLUMP, _CLUMP_WEIGHT = 400, 0.25  # a detached clump of fewer may be a floater as a whole; its gap counts for this much
_GAPS = 26.0, 9.0  # in the sizes of that company, at strengths of 0 and 1
_FINEST_CELL = 2  # in the sizes of typical splats
_SIZE_POWER = 0.2  # of the mean that sizes are taken by, so that a few large splats count for little
_SAMPLE = 20_000


class _Suspects(NamedTuple):
    """The cells that any strength would take."""

    capture_to_grid: np.ndarray
    keys: np.ndarray
    gaps: np.ndarray


def floaters(tree: Tree, strength: float, progress: Progress) -> Cells:
    """The tree is searched once, and what is found is cached for every strength."""
    key = digest("floaters", __version__, tree.checksum, tree.info)
    with Keepsakes() as kept:
        grid, keys, gaps = kept.read(key, _Suspects) or kept.write(key, _suspects(tree, progress))
    return Cells(grid, keys[gaps > _GAPS[0] * (_GAPS[1] / _GAPS[0]) ** strength])


def _suspects(tree: Tree, progress: Progress) -> _Suspects:
    centre, sizes = tree.body_bounds.mean(axis=0), tree.sample(_SAMPLE).scales.max(axis=1)
    side = max(_FINEST_CELL * float(np.percentile(sizes, 50)), tree.body_size / MIDDLE * 8, 1e-12)
    grid = grid_at(centre, side)
    parts, read = [], 0
    for splats in tree.batches():
        progress("Finding floaters", 0.5 * read / tree.info.splats)
        powers = splats.scales.max(axis=1) ** _SIZE_POWER
        parts.append(_totals(keys_of(moved(splats.positions, grid[:3])), np.array([np.ones(len(splats)), powers])))
        read += len(splats)
    cells, totals = _totals(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))
    gaps = _gaps(cells, totals, side, progress)
    return _Suspects(grid, cells[gaps > min(_GAPS)], gaps[gaps > min(_GAPS)])


def _gaps(cells: np.ndarray, totals: np.ndarray, side: float, progress: Progress) -> np.ndarray:
    """For each cell, the first grid on which the 27 cells around hold company, as its side over their splats' size."""
    gaps, before, most = np.zeros(len(cells)), np.zeros(len(cells)), totals[0].sum() / 4
    waiting, places, is_detached = np.arange(len(cells)), cells, np.zeros(len(cells), bool)
    for level in range(AXIS_BITS - 1):
        progress("Finding floaters", 0.5 + 0.5 * level / AXIS_BITS)
        asked, owners = np.unique(places, return_inverse=True)
        around = np.zeros((2, len(asked)))
        for step in NEIGHBOURS:
            at = np.searchsorted(cells, asked + step).clip(max=len(cells) - 1)
            around += totals[:, at] * (cells[at] == asked + step)
        counts, powers = around[:, owners]
        gap = side * 2**level / ((powers / counts) ** (1 / _SIZE_POWER) + 1e-30) * bool(level)
        for count, weight in (_FEW, _FEW_WEIGHT), (_COMPANY, 1), (_CLUMP, _CLUMP_WEIGHT * is_detached):
            company = min(count, most)
            # On a surface, company grows with the side's square, which tells where between two grids it was reached.
            share = np.minimum(np.sqrt(company / np.maximum(before, 1)) / 2, 1)
            gaps[waiting] = np.maximum(gaps[waiting], weight * gap * share * (before < company) * (counts >= company))
        if not (is_alone := counts < min(_CLUMP, most)).any():
            break
        is_detached = (is_detached | (before >= _COMPANY / 2) & (counts < 1.2 * before))[is_alone]
        waiting, before, places = waiting[is_alone], counts[is_alone], coarser(places[is_alone])
        cells, totals = _totals(coarser(cells), totals)
    return gaps


def _totals(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells, owners = np.unique(keys, return_inverse=True)
    return cells, np.array([np.bincount(owners, row) for row in values])
