"""Where a mesh comes to rest on the captures. The world's up is +Z."""

import math
from collections.abc import Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.progress import Progress, nth, silent
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance, Region
from budgeted_gs.surface.fusing import surface_near
from budgeted_gs.transforms import moved

_SAMPLES = 128  # along each side of a footprint
_PATCHES = 4  # likewise
_FOCUS_GROWTH = 3  # of a mesh's box, for a surface that is smoother and quicker to fuse
_LEAST_SUPPORT = 0.25  # of a footprint; over less ground than this, a mesh may be buried
_LEAST_SHARE = 0.1  # of a mesh's longest side: its least width and headroom
_PASSES = 4
_SETTLED = 0.05  # of a mesh's longest side
_STEEPEST = math.radians(60)
_FAR = 1e30


def resting_move(
    renderer: Renderer,
    instances: Sequence[Instance],
    vertices: np.ndarray,
    triangles: np.ndarray,
    up: np.ndarray | None = None,
    progress: Progress = silent,
) -> np.ndarray | None:
    """The rigid (4, 4) move that sets a mesh on the surface under its middle, or over it if it is buried.

    With `up`, that direction of the mesh is also turned square to the ground. None if there is no ground. Far ground is
    coarse, so the mesh is set down again from where it lands.
    """
    move, size = np.eye(4), float(np.ptp(vertices, axis=0).max())
    for index in range(_PASSES):
        footprint = _Footprint(moved(vertices, move[:3]), size)
        ground = footprint.ground(renderer, instances, nth(progress, index, _PASSES))
        if np.isnan(ground).all():
            return move if index else None
        step = np.eye(4) if up is None else footprint.tilt(move[:3, :3] @ up, ground)
        gaps = footprint.underside(moved(vertices, (step @ move)[:3]), triangles) - _without_bumps(ground)
        if np.isnan(gaps).all():  # the ground only passes between its parts
            gaps = footprint.box[0, 2] - ground
        step[2, 3] -= np.nanmin(gaps)
        move = step @ move
        if np.abs(moved(footprint.box, step[:3]) - footprint.box).max() < _SETTLED * size:
            break
    return move


class _Footprint:
    """Heights over a grid beneath a mesh, as (y, x) arrays with NaN where there is nothing."""

    def __init__(self, vertices: np.ndarray, size: float) -> None:
        self.box = np.array([vertices.min(axis=0), vertices.max(axis=0)])
        self._sides = np.maximum(np.ptp(self.box, axis=0), _LEAST_SHARE * size)
        self._corner = self.box.mean(axis=0) - self._sides / 2

    def ground(self, renderer: Renderer, instances: Sequence[Instance], progress: Progress) -> np.ndarray:
        focus = self.box.mean(axis=0) + np.outer([-0.5, 0.5], _FOCUS_GROWTH * self._sides)

        def look(start: float, way: int) -> np.ndarray:
            column = np.array([self._corner, self._corner + self._sides])
            column[:, 2] = sorted((start, way * _FAR))
            surface = surface_near(renderer, instances, focus[None], progress, only=column)
            return self._heights(surface.vertices, surface.triangles, start, way)

        headroom = self._sides[2] / 2
        below = look(self.box[0, 2] + headroom, -1)
        if _share(below) < _LEAST_SUPPORT and _share(above := look(self.box[0, 2], 1)) > _LEAST_SUPPORT:
            return look(float(np.nanpercentile(above, 90)) + headroom, -1)
        return below

    def underside(self, vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """The vertices are added, since a thin leg may fall between the samples."""
        heights = self._heights(vertices, triangles, vertices[:, 2].min() - self._sides[2], 1)
        x, y = ((vertices - self._corner) / self._sides * _SAMPLES).astype(int).clip(0, _SAMPLES - 1).T[:2]
        np.fmin.at(heights, (y, x), vertices[:, 2])
        return heights

    def tilt(self, up: np.ndarray, ground: np.ndarray) -> np.ndarray:
        """A turn about the middle of the mesh's base."""
        normal, turn = np.append(-_slope(ground) * _SAMPLES / self._sides[:2], 1), np.eye(4)
        normal /= np.linalg.norm(normal)
        if normal[2] > math.cos(_STEEPEST):
            cross, pivot = np.outer(normal, up) - np.outer(up, normal), [*self.box.mean(axis=0)[:2], self.box[0, 2]]
            turn[:3, :3] += cross + cross @ cross / (1 + up @ normal)
            turn[:3, 3] = pivot - turn[:3, :3] @ pivot
        return turn

    def _heights(self, vertices: np.ndarray, triangles: np.ndarray, start: float, way: int) -> np.ndarray:
        """Of the first triangles that are met from the height `start`, going up (1) or down (-1)."""
        to_grid = np.diag([*(_SAMPLES / self._sides[:2]), way, 1])
        mesh = {
            "positions": vertices - [*self._corner[:2], start],
            "triangles": triangles,
            "transforms": to_grid[None],
        }
        camera = Camera(_SAMPLES, _SAMPLES, 1, 1, 0, 0, np.eye(4), "orthographic", near=0, far=_FAR)
        depth = mesh_depth([mesh], camera, Region(0, 0, _SAMPLES, _SAMPLES), 0).astype(np.float64)
        return np.where(np.isfinite(depth), start + way * depth, np.nan)


def _slope(heights: np.ndarray) -> np.ndarray:
    """The rise from one sample to the next, along x and y."""
    y, x = np.nonzero(~np.isnan(heights))
    places, kept = np.column_stack([x - x.mean(), y - y.mean(), np.ones(len(x))]), np.ones(len(x), bool)
    for _ in range(4):  # a kerb or a bush is no part of the slope
        plane = np.linalg.lstsq(places[kept], heights[y, x][kept])[0]
        misses = np.abs(places @ plane - heights[y, x])
        kept = misses <= 2 * np.median(misses)
    return plane[:2]


def _without_bumps(heights: np.ndarray) -> np.ndarray:
    """Cut down to each patch's median along the slope. A capture is rougher than it looks, and a mesh would hover."""
    slope = np.tensordot(_slope(heights)[::-1], np.indices(heights.shape), 1)
    level = heights - slope
    for band in np.split(level, _PATCHES):
        for patch in np.split(band, _PATCHES, axis=1):
            if _share(patch):
                np.minimum(patch, np.nanmedian(patch), out=patch)
    return level + slope


def _share(heights: np.ndarray) -> float:
    return float(np.mean(~np.isnan(heights)))
