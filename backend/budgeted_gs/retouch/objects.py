"""Finding the object at a point: what is joined to it, down to the ground that joins it to everything else.

The splats around the point fill the cells of a level grid. A flood from the point keeps above a height, which is
lowered until the flood runs out to the grid's edge. What it held well above that is the object's top. From there the
object is followed only downwards, so that it does not climb its neighbours, until a layer spreads out all around it.
"""

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.edits import Cells, Convex, Selection, sphere
from budgeted_gs.edits.cells import NEIGHBOURS, cells_of, grid_at, is_among, keys_of
from budgeted_gs.errors import BudgetedError
from budgeted_gs.formats.turning import rotation_matrices
from budgeted_gs.placement.subject import level_axes
from budgeted_gs.retouch.rasters import fit_plane, from_both_sides, widened
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import moved
from budgeted_gs.tree.edited import selected
from budgeted_gs.tree.factree import Tree

_SOLID = 0.2  # the least opacity of a splat that joins things
_COMPANY = 7  # a cell is as wide as such a splat must look to find this many others
_NEAR = 400  # splats around the point, that this is measured on
_LEAST_CELLS, _MOST_CELLS = 40, 120  # from the point to the grid's edge
_CELLS_IN_A_RADIUS = 14  # at least, so that an object of few splats still stands several cells high
_WIDENINGS = 3
_MOST_SPLATS = 4_000_000
_FOOT_SHARE = 0.4  # of an object's height: below this, what it touches is taken for other things
_RIM = 4  # cells around a layer, where the ground is looked for
_GROUND_SHARE, _LEDGE_SHARE = 0.45, 0.2  # of those
_THINNEST = 2  # cells
_FRINGE = 2  # cells, for the faint splats around an object


def connected(tree: Tree, point: ArrayLike, up: ArrayLike, radius: float | None = None) -> Selection:
    """`radius` is about how far the object may reach from the point. It is doubled a few times if need be."""
    point, axes = np.asarray(point, np.float64), level_axes(np.divide(up, np.linalg.norm(up)))
    spacing = _spacing_at(tree, point)
    spacing = float(np.clip(radius / _CELLS_IN_A_RADIUS, spacing / 3, spacing)) if radius else spacing
    for reach in max(radius or 0, _LEAST_CELLS * spacing) * 2.0 ** np.arange(_WIDENINGS + 1):
        side = max(spacing, reach / _MOST_CELLS)
        grid = grid_at(point, side, axes)
        if (splats := _solid_splats(tree, sphere(point, reach))) is None:
            break
        points = moved(splats.positions, grid[:3])
        keys = np.unique(keys_of(moved(_spread_over(splats, side), grid[:3])))
        if top := _top(keys, reach / side - 2):
            cells = _down_to_ground(*top, cells_of(keys))
            if len(cells) and not _is_ground(cells):
                return _body(cells, points, grid)
    raise BudgetedError("No object stands apart there: it is the ground, or is joined to too much. Try the lasso")


def _solid_splats(tree: Tree, selection: Selection) -> Splats | None:
    """None if they are too many."""
    parts, count = [Splats.empty(0, 0)], 0
    for splats in selected(tree, selection, 0):
        parts.append(splats[splats.opacities > _SOLID])
        if (count := count + len(splats)) > _MOST_SPLATS:
            return None
    return Splats.concatenate(parts)


def _spacing_at(tree: Tree, point: np.ndarray) -> float:
    for radius in max(8 * tree.grain, 1e-4 * tree.body_size, 1e-12) * 3.0 ** np.arange(10):
        if (splats := _solid_splats(tree, sphere(point, radius))) is None or len(splats) >= _NEAR:
            break
    if splats is None or len(splats) <= _COMPANY:
        raise BudgetedError("There is nothing solid at that point")
    near = splats.positions[np.argsort(np.linalg.norm(splats.positions - point, axis=1))[:_NEAR]]
    gaps = np.sort(np.linalg.norm(near[:, None] - near, axis=2), axis=1)[:, _COMPANY]
    return max(float(np.median(gaps)), 1e-4 * radius)


def _spread_over(splats: Splats, side: float) -> np.ndarray:
    """Their centres, and more points on those that are larger than a cell, so that a smooth face has no gaps."""
    large = splats[splats.scales.max(axis=1) > side]
    arms = rotation_matrices(large.wxyz).swapaxes(1, 2) * np.minimum(large.scales, 2 * side)[..., None]
    arms = np.concatenate([arms, *(0.7 * (arms + sign * np.roll(arms, 1, axis=1)) for sign in (-1, 1))], axis=1)
    spots = [large.positions[:, None] + share * arms for share in (-1, -0.5, 0.5, 1)]
    return np.concatenate([splats.positions, *(spot.reshape(-1, 3) for spot in spots)])


def _top(keys: np.ndarray, edge: float) -> tuple[np.ndarray, int] | None:
    """The upper cells of the object at the grid's origin, and the lowest level at which it is still apart.

    None if it reaches `edge` even above the origin.
    """
    cells = cells_of(keys)
    distances, heights = np.linalg.norm(cells + 0.5, axis=1), cells[:, 2]
    flooded_at, shore = np.full(len(keys), -np.inf), np.argsort(distances)[:1]
    is_reached, levels = np.isin(np.arange(len(keys)), shore), []
    for level in range(heights[shore].max(initial=heights.min(initial=0)), heights.min(initial=0) - 1, -1):
        while len(wave := shore[heights[shore] >= level]) and distances[wave].max() < edge:
            around = np.unique(keys[wave, None] + NEIGHBOURS)
            found = np.searchsorted(keys, around[is_among(around, keys)])
            flooded_at[wave], found = level, found[~is_reached[found]]
            is_reached[found], shore = True, np.r_[shore[heights[shore] < level], found]
        if len(wave):
            break
        levels.append(level)
    if not levels:
        return None
    highest = heights[flooded_at >= levels[len(levels) // 2]].max()
    return cells[flooded_at >= min(levels[0], levels[-1] + int(_FOOT_SHARE * (highest - levels[-1])))], levels[-1]


def _down_to_ground(top: np.ndarray, joined_at: int, cells: np.ndarray) -> np.ndarray:
    """If no ground comes soon after it joins other things, as on a wall, it ends on its first ledge or that join."""
    corner, sides = cells.min(axis=0) - _RIM, np.ptp(cells, axis=0) + 1 + 2 * _RIM
    is_solid, is_object = np.zeros((2, *sides), bool)
    is_solid[tuple((cells - corner).T)] = is_object[tuple((top - corner).T)] = True
    under_top, floor = top[:, 2].min() - 1 - corner[2], joined_at - corner[2]
    lowest, ledges = max(floor - 3 - int(_FOOT_SHARE * (top[:, 2].max() - joined_at)), 1), list[int]()
    for level in range(max(-2 - corner[2], under_top), lowest, -1):
        above = is_object[:, :, level + 1 : level + 3].any(axis=2)
        inner = widened(from_both_sides(above, 0) & from_both_sides(above, 1), 1)
        around = is_solid[widened(inner, _RIM) & ~inner][:, level - 1 : level + 1]
        if level <= under_top:
            is_object[:, :, level] = widened(inner, 1) & is_solid[:, :, level]
        share, sloping_share = np.array([around[:, 1].sum(), around.any(axis=1).sum()]) / max(len(around), 1)
        if share > _GROUND_SHARE or sloping_share > 1.3 * _GROUND_SHARE:
            floor, ledges = level + (share > _GROUND_SHARE), []
            break
        if sloping_share > _LEDGE_SHARE and level >= floor:
            ledges.append(level)
    is_object[:, :, : max(ledges, default=floor)] = False
    return np.argwhere(is_object) + corner


def _is_ground(cells: np.ndarray) -> bool:
    """A bump in it, or all of a small capture's: mostly one plane through the point, with nothing under that."""
    (a, b, c), share = fit_plane(cells, 0, _THINNEST)
    under = np.mean(cells @ (-a, -b, 1) - c < -_THINNEST)
    return bool(np.ptp(cells[:, 2]) < _THINNEST or (share > 0.5 and under < 0.03 and np.ptp(cells) > _LEAST_CELLS))


def _body(cells: np.ndarray, points: np.ndarray, grid: np.ndarray) -> Selection:
    """All that the cells enclose, and what is under the lowest of them as far as the ground."""
    floor, margin = cells[:, 2].min(), _FRINGE + 6
    corner = cells.min(axis=0) - margin
    is_filled = np.zeros(np.ptp(cells, axis=0) + 1 + 2 * margin, bool)
    is_filled[tuple((cells - corner).T)] = True
    is_filled = widened(is_filled, _FRINGE - 1)
    is_covered = np.flip(np.logical_or.accumulate(np.flip(is_filled, 2), 2), 2)
    is_filled |= is_covered & (from_both_sides(is_filled, 0) | from_both_sides(is_filled, 1))
    is_filled = widened(is_filled, 1)
    is_filled[:, :, :margin] = is_filled[:, :, margin, None]

    rim = widened(is_filled[:, :, 0], margin - _FRINGE) & ~is_filled[:, :, 0]
    on_rim = is_among(keys_of(points * (1, 1, 0)), np.sort(keys_of(np.argwhere(rim[..., None]) + corner * (1, 1, 0))))
    (a, b, c), share = fit_plane(points[on_rim & (np.abs(points[:, 2] - floor + 1) < margin / 2)], floor - 1, 0.5)
    above = np.array([-a, -b, 1, -c - 0.5] if share > 0.5 else [0, 0, 1, -floor])
    return Cells(grid, np.sort(keys_of(np.argwhere(is_filled) + corner))) & Convex((above @ grid)[None])
