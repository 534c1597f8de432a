"""Views of the captures that lighting takes for itself, kept for as long as nothing in them changes."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.render.steady import all_but_pose
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.transforms import affine, corners_of, moved

_MEMORY_SHARE, _MOST_BYTES = 0.08, 128_000_000  # to keep: of the target memory, and in all
_C = 4.0  # light and reflections hide the difference from full detail
_FACING_X = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # with +z up, as Blender lays out a world's texture

_kept: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}  # the one used longest ago first


class Looks:
    def __init__(self, renderer: Renderer, instances: Sequence[Instance]) -> None:
        self._renderer, self.instances = renderer, instances

    def take(self, camera: Camera, max_splats: int) -> tuple[np.ndarray, np.ndarray]:
        """Colour as bytes, and depth."""
        request = FrameRequest(camera, self.instances, _C, max_splats)
        key = self._renderer.rasterizer, all_but_pose(request), camera.camera_to_world.tobytes()
        if not (images := _kept.pop(key, None)):
            frame = self._renderer.render(request, dtype=np.uint8)
            images = frame.rgba, frame.depth
        _kept[key], room = images, min(_MEMORY_SHARE * self._renderer.memory_limit, _MOST_BYTES)
        while sum(rgba.nbytes + depth.nbytes for rgba, depth in _kept.values()) > room:
            del _kept[next(iter(_kept))]
        return images

    def corners(self) -> np.ndarray:
        """Of all the captures' bodies, in the world."""
        return np.concatenate([moved(corners_of(one.tree.body_bounds), one.transform[:3]) for one in self.instances])


def all_around(centre: Sequence[float] | np.ndarray, width: int, near: float) -> Camera:
    pose, focal = affine(_FACING_X, centre), width / (2 * math.pi)
    return Camera(width, width // 2, focal, focal, width / 2, width / 4, pose, "equirectangular", near)
