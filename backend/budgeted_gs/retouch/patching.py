"""Covering a place with a copy of other ground: by hand along a stroke, or wherever an object was removed."""

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.edits import BySize, Clone, Delete, Edit, Moved, Selection
from budgeted_gs.edits.stencils import stroke_weights
from budgeted_gs.errors import BudgetedError
from budgeted_gs.placement.subject import level_axes
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.retouch.plan import Plan
from budgeted_gs.retouch.rasters import blurred, from_both_sides, widened
from budgeted_gs.transforms import moved
from budgeted_gs.tree.edited import selected
from budgeted_gs.tree.factree import Tree

# Lengths are in the pixels of a plan.
_HOLE = 48  # along the hole's longest side
_SIDE = 384
_MARGIN = 2  # around the hole, where the object has left its mark on the ground
_EDGE = 3  # over which the old ground fades in, and again over which the new fades out
_FLAT = 1.5  # the most by which ground departs from its plane
# What is copied and replaced. Trained ground is seldom opaque, and has large splats beneath it that show through.
_BELOW, _ABOVE = 60, 3
_LARGEST_ON_TOP = 8  # unless larger ones are usual: such a splat would also cover ground far from its centre
_BRUSH = 12  # a clone brush's radius, unless the stroke is very long
_LONGEST_STROKE = 1000

_FOOT_SHARE = 0.4  # of an object's height: what is higher overhangs the ground without hiding it
_SHADOW = 0.8  # of the ground's brightness
_LEAST_SHARE = 0.3  # of what surrounds a place, that must lie on one plane for that to be its ground
_GRAIN_WEIGHT = 3
_INSIDE_WEIGHT = 0.2  # of what stands out in the source: it would be seen twice, but may be a line that should go on
_MOST_GAIN = 1.2
_MOST_SAMPLES = 300_000


def patch(
    tree: Tree, removed: Selection, up: ArrayLike, *, before: Tree | None = None, renderer: Renderer | None = None
) -> list[Edit]:
    """The edits that fill the hole that deleting `removed` left in `tree`, and cover the object's shadow.

    They copy the level ground nearby that best continues what is around the hole. `before` is the tree that still had
    the object, if that is not the unedited one.
    """
    up = np.divide(up, np.linalg.norm(up))
    foot, height = _foot(before or tree.base, removed, axes := level_axes(up))
    low, high = np.percentile(foot[:, :3], [0.5, 99.5], axis=0)
    pixel = max(float((high - low)[:2].max()) / _HOLE, 1e-12)
    plan = Plan(np.array([*(low + high)[:2] / 2, np.percentile(foot[:, 2], 3)]) @ axes, up, pixel, _SIDE)
    plan.look(tree, _HOLE / 4, renderer or Renderer("cpu"))

    places = moved(foot[:, :3] @ axes, plan.capture_to_plan[:3])
    hole = _footprint(places, 1)
    around = widened(hole, _HOLE // 3) & ~widened(hole, _MARGIN)
    plane = plan.plane_in(around, -1, _FLAT)[0]
    is_level = plan.is_solid & (np.abs(plan.heights_over(plane)) < 2 * _FLAT)
    if has_surroundings := bool(is_level[around].mean() > _LEAST_SHARE):
        stumps = plan.slab(hole, plane, 0, 3 * _ABOVE)
        hole = widened(hole | _shadow(plan, hole, is_level, height / pixel), _MARGIN)
    else:  # the top of a plinth
        hole, plane, is_level = _footprint(places[places[:, 2] < 2 * _ABOVE], 0), np.zeros(3), np.zeros_like(hole)
        stumps = plan.slab(hole, plane, 0, _ABOVE)
    offset, gains = _best_source(plan, hole, is_level, plane, np.median(foot[:, 3:], axis=0))
    replaced, clone = _graft(tree, plan, hole, plane, offset, gains, has_surroundings=has_surroundings)
    return [Delete(replaced.selection | stumps), clone]


def clone_along(
    tree: Tree, source: ArrayLike, stroke: ArrayLike, radius: float, up: ArrayLike, *, renderer: Renderer | None = None
) -> list[Edit]:
    """The edits that cover a stroke, of points on a surface that faces `up`, with what starts at `source`."""
    stroke, up = np.array(stroke, np.float64).reshape(-1, 3), np.divide(up, np.linalg.norm(up))
    places = np.concatenate([stroke, stroke - stroke[0] + source])
    span = float(np.linalg.norm(np.ptp(places, axis=0))) + 2 * radius
    pixel = max(radius / _BRUSH, span / _LONGEST_STROKE)
    plan = Plan((places.min(axis=0) + places.max(axis=0)) / 2, up, pixel, int(span / pixel) + 8 * _EDGE)
    path, start = moved(stroke, plan.capture_to_plan[:3]), moved(places[len(stroke) :], plan.capture_to_plan[:3])[0]
    plan.look(tree, max(path[0, 2], start[2]) + _BRUSH, renderer or Renderer("cpu"))

    covered = stroke_weights(path[:, 1::-1], np.array([plan.side] * 2), max(radius / pixel - _EDGE, 1), 0) > 0
    plane, share = plan.plane_in(widened(covered, 2 * _EDGE) & ~covered, path[0, 2], _FLAT)
    plane = plane if share > _LEAST_SHARE else np.array([0, 0, path[0, 2]])
    return _graft(tree, plan, covered, plane, start[:2] - path[0, :2], np.ones(3), source_height=start[2])


def _foot(tree: Tree, removed: Selection, axes: np.ndarray) -> tuple[np.ndarray, float]:
    """An object's lower splats, as rows of a place in level axes and a colour, and its height."""
    points, step = np.empty((0, 6)), 1
    for splats in selected(tree, removed, 0):
        some = splats[splats.opacities > 0.1][::step]
        points = np.concatenate([points, np.column_stack([some.positions @ axes.T, some.colours])])
        if len(points) > _MOST_SAMPLES:
            points, step = points[::2], 2 * step
    if len(points) < 10:
        raise BudgetedError("What was removed is too little to leave a hole")
    low, high = np.percentile(points, [1, 99], axis=0)
    height, width = float(high[2] - low[2]), float((high - low)[:2].max())
    return points[points[:, 2] <= low[2] + max(_FOOT_SHARE * height, 0.25 * width)], height


def _footprint(places: np.ndarray, margin: int) -> np.ndarray:
    marked = widened(np.histogram2d(places[:, 0], places[:, 1], bins=_SIDE, range=[(0, _SIDE)] * 2)[0] > 0, margin)
    return from_both_sides(marked, 0) & from_both_sides(marked, 1)


def _shadow(plan: Plan, hole: np.ndarray, is_level: np.ndarray, height: float) -> np.ndarray:
    """The dark ground that adjoins the hole, as far as the object was tall. Thin markings neither lead nor stop it."""
    reach = int(np.clip(1.5 * height, _HOLE / 6, _HOLE * 0.75))
    around = widened(hole, reach) & ~hole & is_level
    if not around.any():
        return hole
    usual = np.median(plan.colours[around], axis=0) + 1e-3
    red, green, blue = np.moveaxis(plan.colours / usual, 2, 0)  # the sky's light is bluer, which grass and soil are not
    is_dark = hole | around & (green < _SHADOW) & (blue > 0.93 * np.maximum(red, green))
    is_dark, shadow = ~widened(~widened(is_dark, 1), 2), hole
    for _ in range(reach):
        shadow = shadow | widened(shadow, 1) & is_dark
    return widened(shadow, 1)


def _best_source(
    plan: Plan, hole: np.ndarray, is_level: np.ndarray, plane: np.ndarray, colour: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far from the hole it lies, and the gains that match its colour. Every offset is priced at once, by FFT.

    The source should continue the level ground around the hole, or if there is none, have the given colour.
    """
    covered = widened(hole, 2 * _EDGE)
    rim = covered & ~hole & is_level

    def means(weights: np.ndarray, picture: np.ndarray) -> np.ndarray:
        """For each offset, of the picture under the weights moved by that offset."""
        return np.fft.irfft2(np.fft.rfft2(weights).conj() * np.fft.rfft2(picture), hole.shape)

    heights = np.clip(plan.heights_over(plane), -4 * _HOLE, _HOLE) * plan.is_solid
    whole, inner, outer = (mask / max(mask.sum(), 1) for mask in (covered, hole, rim))
    is_barred = ~plan.is_solid | hole
    is_barred[[0, -1]] = is_barred[:, [0, -1]] = True  # offsets wrap around
    lift = means(whole, heights)
    roughness = (means(whole, heights**2) - lift**2) / _FLAT**2
    flaws = roughness + 50 * means(whole, is_barred)
    steps = np.fft.fftfreq(plan.side)
    costs = 0.004 * flaws + 0.002 * np.hypot(steps, steps[:, None]) + 0.002 * np.minimum(np.abs(lift) / _HOLE, 1)
    smooth = blurred(plan.colours)
    grain = np.sqrt(blurred((plan.colours - smooth) ** 2).mean(axis=2))  # gravel and asphalt may have the same colour
    matches = []
    for channel, given in zip([*np.moveaxis(smooth, 2, 0), _GRAIN_WEIGHT * grain], [*colour, 0], strict=True):
        usual, squares, inside = np.median(channel[rim]) if rim.any() else given, channel**2, means(inner, channel)
        costs += means(outer, squares) - 2 * means(outer * channel, channel)
        costs += (_INSIDE_WEIGHT if rim.any() else 1) * (means(inner, squares) - 2 * usual * inside)
        matches.append((np.sum(outer * channel), means(outer, channel)) if rim.any() else (given, inside))
    best = np.unravel_index(np.argmin(np.where(flaws < 6, costs, np.inf)), hole.shape)
    if flaws[best] >= 6:
        raise BudgetedError("There is no level ground nearby that is large enough to copy. Try the clone brush")
    gains = [np.clip((own + 1e-3) / (theirs[best] + 1e-3), 1 / _MOST_GAIN, _MOST_GAIN) for own, theirs in matches[:3]]
    return np.rint(steps[list(best)] * plan.side), np.array(gains)


def _graft(
    tree: Tree,
    plan: Plan,
    hole: np.ndarray,
    plane: np.ndarray,
    offset: np.ndarray,
    gains: np.ndarray,
    *,
    source_height: float | None = None,
    has_surroundings: bool = True,
) -> list[Edit]:
    """The old ground fades only where the new is whole, since two half-faded layers can be seen through."""
    rings = [hole]
    for _ in range(_EDGE if has_surroundings else 0):
        rings.append(widened(rings[-1], 1))
    old = np.mean(rings[:-1] or rings, axis=0)
    new = np.mean([widened(rings[-1], step) for step in range(_EDGE if has_surroundings else 1)], axis=0)

    source = np.roll(new > 0, np.rint(offset).astype(int), (0, 1))
    if not (source & plan.is_solid).any():
        raise BudgetedError("There is nothing to copy at the source")
    guess = float(np.median(plan.heights[source & plan.is_solid])) if source_height is None else source_height
    (a, b, c), _ = plan.plane_in(source, guess, _FLAT)
    move = np.eye(4)  # in the plan: sideways, and from the source's plane onto the hole's
    move[:2, 3], move[2] = -offset, [plane[0] - a, plane[1] - b, 1, plane[2] - plane[:2] @ offset - c]
    move = np.linalg.inv(plan.capture_to_plan) @ move @ plan.capture_to_plan

    # A plinth has only its top to lose, and large splats would hang over its edge.
    below, above, largest = (_BELOW, _ABOVE, _LARGEST_ON_TOP) if has_surroundings else (_FLAT, _FLAT, 2)
    on_top = Moved(plan.slab(new, plane, _FLAT, above), move)
    sizes = np.concatenate([[0], *(splats.scales.max(axis=1) for splats in selected(tree, on_top, 0))])
    too_large = on_top & BySize(max(largest * plan.pixel, 1.5 * float(np.percentile(sizes, 80))))
    copied = Moved(plan.slab(new, plane, below, above), move) - too_large
    return [Delete(plan.slab(old, plane, below * has_surroundings, _ABOVE)), Clone(copied, move, gains)]
