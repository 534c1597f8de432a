"""MCMC density control (Kheradmand et al., 2024): dead and new splats become copies of living ones."""

import math
from functools import cache

import numpy as np

from budgeted_gs.fit.optimiser import MEMORY, FitState
from budgeted_gs.fit.redundancy import flagged_faintest
from budgeted_gs.fit.rows import OPACITY, POSITION, SCALES, WXYZ, curve_keys_of
from budgeted_gs.formats.turning import rotation_matrices
from budgeted_kernels.fit.noise import DEAD_OPACITY
from budgeted_kernels.fit.projection import Change

_MOST_COPIES = 16
_APART = 0.3  # standard deviations between copies, which would otherwise take many steps to differ


def controlled(state: FitState, count: int, prune: bool, random: np.random.Generator) -> FitState:
    """`count` splats, in curve order. With `prune`, the faintest in over-covered regions count as dead."""
    rows = state.rows
    is_alive = (rows[OPACITY] > DEAD_OPACITY) & np.isfinite(rows).all(axis=1)
    if prune:
        is_alive &= ~flagged_faintest(rows)
    if not is_alive.any():
        return state
    # Copies go where the pictures pull hardest, which Adam's second moment of the position already measures.
    pull = np.sqrt(state.squares[:, Change.position].sum(axis=1, dtype=np.float64) / (1 - MEMORY ** (state.steps + 1)))
    chances = np.where(is_alive, rows[OPACITY] * (pull + 1e-12), 0)
    copies = is_alive + random.multinomial(count - np.count_nonzero(is_alive), chances / chances.sum())
    order = curve_keys_of(rows[POSITION], rows[POSITION][is_alive]).argsort(kind="stable")
    sources = np.repeat(order, copies[order])
    rows, means, squares, steps = (array[sources] for array in (rows, state.means, state.squares, state.steps))

    split = np.flatnonzero(copies[sources] > 1)
    parts = _shared(rows[split], copies[sources[split]])
    offsets = _APART * parts[SCALES] * random.normal(size=(len(parts), 3))
    parts[POSITION] += (rotation_matrices(parts[WXYZ]) @ offsets[..., None])[..., 0]
    rows[split], means[split], squares[split], steps[split] = parts, 0, 0, 0
    return FitState(rows, means, squares, steps)


def _shared(rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The opacity and size with which that many copies, stacked, draw what one splat did."""
    copies, before = np.minimum(copies, _MOST_COPIES), rows[OPACITY].astype(np.float64).clip(max=0.9999)
    after = 1 - (1 - before) ** (1 / copies)
    cover = np.sum(_cover_terms()[copies] * after[:, None] ** np.arange(1, _MOST_COPIES + 1), axis=1)
    rows[SCALES] *= (before / cover)[:, None]
    rows[OPACITY] = np.maximum(after, 1.2 * DEAD_OPACITY)
    return rows


@cache
def _cover_terms() -> np.ndarray:
    """For n copies, the integral of 1 - (1 - o g)^n across a Gaussian g, over that of g, by powers of o."""
    powers = range(1, _MOST_COPIES + 1)
    return np.array([[math.comb(n, k) * -((-1) ** k) / math.sqrt(k) for k in powers] for n in range(_MOST_COPIES + 1)])
