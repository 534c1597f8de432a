"""Selections that are drawn over a view: a rectangle, a lasso or a brush stroke."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.camera import Camera
from budgeted_gs.edits.selections import Boxes, Cover, Selection, softened
from budgeted_gs.edits.tallies import Tally
from budgeted_gs.errors import BudgetedError
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import moved

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_BLOCK = 4  # pixels
_OPEN = 0xFFFF  # among the limits
_MOST_LIMITS = 200**2
_SLACK_PIXELS = 8  # a surface is taken to be as thick as this many pixels are wide
_SLACK_SIZES = 2  # and a splat to show from this many of its middle scale before its centre


@dataclass(frozen=True, eq=False)
class Stencil(Selection):
    """The splats whose centres fall on a mask, between two depths."""

    projection: np.ndarray  # (4, 4): to x w, y w, w and depth, where x and y are in the mask's pixels
    mask: np.ndarray  # (height, width), from 0 to 255
    depths: np.ndarray  # the nearest and the farthest
    # A picture of any size over the mask, of how deep it holds splats: in `limit_steps[1]` from `limit_steps[0]`.
    limits: ArrayLike = ((_OPEN,),)
    limit_steps: ArrayLike = (0, 0)

    def __post_init__(self) -> None:
        self._hold("projection", np.float64, 4, 4)
        self._hold("mask", np.uint8, -1, -1)
        self._hold("depths", np.float64, 2)
        self._hold("limits", np.uint16, -1, -1)
        self._hold("limit_steps", np.float64, 2)

    def weights(self, splats: Splats) -> np.ndarray:
        (height, width), (x, y, w, depth) = self.mask.shape, moved(splats.positions, self.projection).T
        is_on = (x >= 0) & (x < width * w) & (y >= 0) & (y < height * w)
        on = np.flatnonzero(is_on & (depth >= self.depths[0]) & (depth <= self.depths[1]))
        across, down = x[on] / w[on] / width, y[on] / w[on] / height
        front = depth[on] - _SLACK_SIZES * self._stretch * np.sort(splats.scales[on], axis=1)[:, 1]
        weights = np.zeros(len(splats), np.float32)
        weights[on] = _at(self.mask, across, down) / 255 * (front <= _at(self._limits, across, down))
        return weights

    def cover(self, boxes: Boxes) -> Cover:
        (height, width), (x, y, w, depth), (near, far) = self.mask.shape, self.projection, self.depths
        sides = np.array([x, width * w - x, y, height * w - y, depth - [0, 0, 0, near], [0, 0, 0, far] - depth])
        gaps, spreads, reaches = boxes.moved(sides)
        nearest, farthest = near + gaps[:, 4] - spreads[:, 4], near + gaps[:, 4] + spreads[:, 4]
        some = (gaps + spreads >= 0).all(axis=1) & (
            nearest - _SLACK_SIZES * self._stretch * reaches <= self._limits.max()
        )
        whole = (gaps - spreads > 0).all(axis=1) & (farthest <= self._limits.min())

        close = np.flatnonzero(some)
        corners = boxes.centres[close, None] + boxes.halves[close, None] * _CORNERS
        seen = corners @ self.projection[:3, :3].T + self.projection[:3, 3]
        is_ahead = (seen[..., 2] > 0).all(axis=1)
        pixels, close = seen[is_ahead, :, 1::-1] / seen[is_ahead, :, 2:] / _BLOCK, close[is_ahead]
        painted, unfilled = (tally.within(pixels.min(axis=1), pixels.max(axis=1)) for tally in self._tallies)
        some[close], whole[close] = painted > 0, whole[close] & (unfilled == 0)
        return Cover(whole & some, some)

    @cached_property
    def _stretch(self) -> float:
        return float(np.linalg.norm(self.projection[3, :3]))

    @cached_property
    def _limits(self) -> np.ndarray:
        codes, (first, step) = np.asarray(self.limits), np.asarray(self.limit_steps)
        return np.where(codes == _OPEN, np.inf, first + step * codes)

    @cached_property
    def _tallies(self) -> tuple[Tally, Tally]:
        """Of the blocks of the mask that have anything, and of those that lack anything."""
        down, across = (np.arange(0, side, _BLOCK) for side in self.mask.shape)
        most = np.maximum.reduceat(np.maximum.reduceat(self.mask, down), across, axis=1)
        least = np.minimum.reduceat(np.minimum.reduceat(self.mask, down), across, axis=1)
        return Tally(most > 0), Tally(least < 255)


def _at(picture: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    height, width = picture.shape
    return picture[np.minimum(down * height, height - 1).astype(int), np.minimum(across * width, width - 1).astype(int)]


def rectangle(camera: Camera, corner: ArrayLike, opposite: ArrayLike, depth: np.ndarray | None = None) -> Stencil:
    """Points are in the camera's pixels. With a frame's `depth`, of any size, it holds only what is visible."""
    (left, top), (right, bottom) = np.array([corner, opposite], np.float64)
    return lasso(camera, [(left, top), (right, top), (right, bottom), (left, bottom)], depth)


def lasso(camera: Camera, points: ArrayLike, depth: np.ndarray | None = None) -> Stencil:
    """As `rectangle`, for the inside of any outline."""
    starts, corner, (width, height) = _framed(camera, points, 0)
    ends, rows = np.roll(starts, 1, axis=0), np.arange(height) + 0.5
    crossed, edges = np.nonzero((starts[:, 1] <= rows[:, None]) != (ends[:, 1] <= rows[:, None]))
    (x, y), (run, rise) = starts[edges].T, (ends - starts)[edges].T
    columns = np.clip(np.ceil(x + (rows[crossed] - y) * run / rise - 0.5), 0, width).astype(int)
    windings = np.zeros((height, width + 1), np.int32)
    np.add.at(windings, (crossed, columns), np.sign(rise).astype(int))
    return _over_view(camera, corner, windings.cumsum(axis=1)[:, :-1] != 0, depth)


def brush(
    camera: Camera, points: ArrayLike, radius: float, depth: np.ndarray | None = None, softness: float = 0.0
) -> Stencil:
    """As `rectangle`, for a stroke. `softness` is the share of its radius that fades."""
    points, corner, size = _framed(camera, points, radius)
    return _over_view(camera, corner, stroke_weights(points, size, radius, softness), depth)


def stroke_weights(points: np.ndarray, size: np.ndarray, radius: float, softness: float) -> np.ndarray:
    """A picture of a stroke, `size` pixels across and down."""
    distances = np.full(size[::-1], np.inf)
    for start, end in zip(points, [*points[1:], points[-1]], strict=True):
        (left, top), (right, bottom) = _span(np.array([start, end]), radius, size)
        (run, rise), x, y = (
            end - start,
            np.arange(left, right) + 0.5 - start[0],
            np.arange(top, bottom) + 0.5 - start[1],
        )
        shares = np.clip((x * run + y[:, None] * rise) / (run * run + rise * rise + 1e-12), 0, 1)
        near = distances[top:bottom, left:right]
        np.minimum(near, np.hypot(x - shares * run, y[:, None] - shares * rise), out=near)
    return softened(radius - distances, softness * radius)


def _span(points: np.ndarray, margin: float, size: ArrayLike) -> np.ndarray:
    """The corners of the whole pixels around some points, within a picture."""
    return np.clip([np.floor(points.min(axis=0) - margin), np.ceil(points.max(axis=0) + margin)], 0, size).astype(int)


def _framed(camera: Camera, points: ArrayLike, margin: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points as a mask around them has them, with its corner in the frame, and its size."""
    points = np.array(points, np.float64)
    if points.shape[1:] != (2,) or not len(points) or not np.isfinite(points.sum() + margin):
        raise BudgetedError("An outline or a stroke is one or more points, each an x and a y in pixels")
    if camera.model == "equirectangular":
        raise BudgetedError("Splats cannot be selected in a panorama")
    corner, opposite = _span(points, margin, (camera.width, camera.height))
    return points - corner, corner, np.maximum(opposite - corner, 1)


def _over_view(camera: Camera, corner: np.ndarray, weights: np.ndarray, depth: np.ndarray | None) -> Stencil:
    shape = camera.projection(*corner), np.rint(255 * weights), np.array([camera.near, min(camera.far, 1e30)])
    return Stencil(*shape) if depth is None else Stencil(*shape, *_limits(camera, corner, weights.shape, depth))


def _limits(camera: Camera, corner: np.ndarray, shape: tuple[int, ...], depth: np.ndarray) -> tuple[np.ndarray, list]:
    """The farthest visible depth around each part of the mask, and a little more."""
    (height, width), shrink = shape, max(math.sqrt(shape[0] * shape[1] / _MOST_LIMITS), 2)
    columns, rows = (np.linspace(0, side, 2 * math.ceil(side / shrink) + 1) for side in (width, height))
    across, down = (
        np.clip((corner[0] + columns) / camera.width, 0, 1),
        np.clip((corner[1] + rows) / camera.height, 0, 1),
    )
    samples = _at(depth, across, down[:, None]).astype(np.float64)
    limits = np.lib.stride_tricks.sliding_window_view(samples, (3, 3))[::2, ::2].max(axis=(2, 3))
    slack = _SLACK_PIXELS / camera.fx * (limits if camera.model == "perspective" else np.ones_like(limits))
    limits, is_solid = limits + slack, np.isfinite(limits)
    if not is_solid.any():
        return np.full((1, 1), _OPEN), [0, 0]
    first, step = limits[is_solid].min(), max(np.ptp(limits[is_solid]) / (_OPEN - 2), slack.min() / 4)
    return np.minimum(np.ceil((limits - first) / step), _OPEN), [first, step]
