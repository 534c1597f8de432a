"""Selections by simple solids. Their `softness` is the width of a soft edge, in the capture's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.edits.selections import Boxes, Cover, Selection, softened
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import affine, moved


@dataclass(frozen=True, eq=False)
class Convex(Selection):
    """What is on the positive side of every plane."""

    planes: np.ndarray  # (n, 4): a x + b y + c z + d
    softness: float = 0.0

    def __post_init__(self) -> None:
        self._hold("planes", np.float64, -1, 4)
        self._hold("softness", np.float64)

    @staticmethod
    def cube(capture_to_cube: np.ndarray, softness: float = 0.0) -> "Convex":
        """The cube runs from -1 to 1."""
        rows = np.asarray(capture_to_cube)[:3]
        return Convex(np.concatenate([rows, -rows]) + np.array([0, 0, 0, 1]), softness)

    @cached_property
    def _unit_planes(self) -> np.ndarray:
        return self.planes / np.maximum(np.linalg.norm(self.planes[:, :3], axis=1, keepdims=True), 1e-100)

    def weights(self, splats: Splats) -> np.ndarray:
        return softened(moved(splats.positions, self._unit_planes).min(axis=1, initial=np.inf), self.softness)

    def cover(self, boxes: Boxes) -> Cover:
        depths, spreads, _ = boxes.moved(self._unit_planes)
        return Cover((depths - spreads >= self.softness).all(axis=1), (depths + spreads >= 0).all(axis=1))


@dataclass(frozen=True, eq=False)
class Ellipsoid(Selection):
    capture_to_sphere: np.ndarray  # (4, 4), into the unit sphere
    softness: float = 0.0

    def __post_init__(self) -> None:
        self._hold("capture_to_sphere", np.float64, 4, 4)
        self._hold("softness", np.float64)

    def weights(self, splats: Splats) -> np.ndarray:
        points = moved(splats.positions, self.capture_to_sphere[:3])
        radii = np.linalg.norm(points, axis=1)
        if not self.softness:
            return softened(1 - radii, 0)
        slopes = np.linalg.norm(points @ self.capture_to_sphere[:3, :3], axis=1) / (radii + 1e-100)  # of the radius
        return softened((1 - radii) / (slopes + 1e-100), self.softness)

    def cover(self, boxes: Boxes) -> Cover:
        centres, halves, _ = boxes.moved(self.capture_to_sphere[:3])
        nearest, farthest = np.linalg.norm([np.maximum(np.abs(centres) - halves, 0), np.abs(centres) + halves], axis=2)
        return Cover(farthest <= 1 - self.softness * np.linalg.norm(self.capture_to_sphere[:3, :3], 2), nearest <= 1)


def box(low: ArrayLike, high: ArrayLike, softness: float = 0.0) -> Convex:
    """Between two corners."""
    low, high = np.sort(np.array([low, high], np.float64), axis=0)
    return Convex(np.column_stack([np.r_[np.eye(3), -np.eye(3)], np.r_[-low, high]]), softness)


def sphere(centre: ArrayLike, radius: float, softness: float = 0.0) -> Ellipsoid:
    return Ellipsoid(affine(np.eye(3) / radius, np.negative(centre) / radius), softness)
