"""Cameras, in OpenCV axes: x right, y down, z forward, pixel centres at +0.5."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.errors import BudgetedError
from budgeted_gs.limits import MAX_FRAME_SIDE
from budgeted_gs.transforms import affine

CameraModel = Literal["perspective", "orthographic", "equirectangular"]

USUAL_NEAR = 0.01
_NEAR_SHARE = 0.02  # of a capture's size, at most
_ON_A_MAP = 1000  # units from zero


@dataclass(frozen=True, eq=False)
class Camera:
    """A pixel is `(fx * u + cx, fy * v + cy)`.

    `(u, v)` is `(x / z, y / z)` in perspective, `(x, y)` in orthographic, and longitude and latitude in radians
    (right and down from +z) in equirectangular. Depth is z, except in equirectangular, where it is distance.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    camera_to_world: np.ndarray  # (4, 4) float64, rigid
    model: CameraModel = "perspective"
    near: float = USUAL_NEAR  # splats whose centre's depth is outside near..far are not drawn
    far: float = 1e10
    focus_distance: float = 1.0
    aperture_radius: float = 0.0  # in world units; 0 is a pinhole
    name: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "camera_to_world", np.array(self.camera_to_world, np.float64))
        if not (0 < self.width <= MAX_FRAME_SIDE and 0 < self.height <= MAX_FRAME_SIDE):
            raise BudgetedError(f"A frame of {self.width}x{self.height} is outside 1 to {MAX_FRAME_SIDE} pixels a side")
        if not (0 < self.fx < math.inf and 0 < self.fy < math.inf):
            raise BudgetedError(f"A camera's focal lengths must be positive, not {self.fx} and {self.fy}")
        if self.camera_to_world.shape != (4, 4) or not np.isfinite(self.camera_to_world.sum() + self.cx + self.cy):
            raise BudgetedError("A camera's pose and principal point must be finite")

    @property
    def position(self) -> np.ndarray:
        return self.camera_to_world[:3, 3]

    @property
    def world_to_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_to_world)

    def projection(self, left: float = 0, top: float = 0) -> np.ndarray:
        """(4, 4), from the world to x w, y w, w and depth, with x and y in pixels from a corner. Not for a panorama."""
        x, y, z, one = self.world_to_camera
        w = z if self.model == "perspective" else one
        return np.array([self.fx * x + (self.cx - left) * w, self.fy * y + (self.cy - top) * w, w, z])

    def near_for(self, size: float) -> float:
        """The usual near plane comes closer for a capture of this size in tiny units, which it would otherwise cut."""
        return min(USUAL_NEAR, _NEAR_SHARE * size) if self.near == USUAL_NEAR and size > 0 else self.near

    def resized(self, width: int, height: int) -> "Camera":
        """The same view at another resolution."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def moved(self, offset: ArrayLike) -> "Camera":
        pose = self.camera_to_world.copy()
        pose[:3, 3] += np.asarray(offset)
        return replace(self, camera_to_world=pose)

    @staticmethod
    def look_at(
        eye: ArrayLike,
        target: ArrayLike,
        *,
        up: ArrayLike = (0, 0, 1),
        width: int = 1280,
        height: int = 720,
        horizontal_fov_degrees: float = 60,
    ) -> "Camera":
        forward = np.asarray(target, np.float64) - np.asarray(eye)
        right = np.cross(forward, np.asarray(up))
        if np.linalg.norm(right) <= 1e-9 * np.linalg.norm(forward):
            right = np.cross(forward, np.eye(3)[np.argmin(np.abs(forward))])
        axes = np.stack([right, np.cross(forward, right), forward], axis=1)
        pose = affine(axes / np.linalg.norm(axes, axis=0), eye)
        focal = width / 2 / math.tan(math.radians(horizontal_fov_degrees) / 2)
        return Camera(width, height, focal, focal, width / 2, height / 2, pose)


def localised(cameras: Sequence[Camera], origin: ArrayLike) -> list[Camera]:
    """From a file's coordinates to its tree's. Cameras near zero, for a capture far out on a map, are local already."""
    origin = np.asarray(origin, np.float64)
    distance = np.linalg.norm(origin)
    if distance > _ON_A_MAP and all(np.linalg.norm(camera.position) < distance / 10 for camera in cameras):
        return list(cameras)
    return [camera.moved(-origin) for camera in cameras]
