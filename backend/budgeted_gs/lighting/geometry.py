"""Between a depth picture and the world."""

from collections.abc import Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.scene import Instance, Region
from budgeted_gs.transforms import scale_of
from budgeted_kernels import cpu_slopes

_NORMAL_STEPS = 240  # across a frame. Depth jumps from one splat to the next, so slopes are taken over several
_WIDEST_STEP = 12  # times that, for large splats
_REACH_IN_GRAINS = 24


def points_of(camera: Camera, area: Region, depth: np.ndarray) -> np.ndarray:
    """(height, width, 3) in the world, and NaN where there is no depth."""
    depth = np.where(np.isfinite(depth), depth, np.float32(np.nan))
    u = ((area.x + 0.5 + np.arange(area.width) - camera.cx) / camera.fx).astype(np.float32)
    v = ((area.y + 0.5 + np.arange(area.height) - camera.cy) / camera.fy).astype(np.float32)[:, None]
    if camera.model == "equirectangular":
        local = np.sin(u) * np.cos(v) * depth, np.sin(v) * depth, np.cos(u) * np.cos(v) * depth
    else:
        spread = depth if camera.model == "perspective" else np.ones_like(depth)
        local = u * spread, v * spread, depth
    pose = camera.camera_to_world.astype(np.float32)
    return np.stack(local, axis=-1) @ pose[:3, :3].T + pose[:3, 3]


def pixels_of(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Column, row and depth."""
    offsets = points - camera.position.astype(np.float32)
    x, y, z = np.moveaxis(offsets @ camera.camera_to_world[:3, :3].astype(np.float32), -1, 0)
    if camera.model == "equirectangular":
        x, y, z = np.arctan2(x, z), np.arctan2(y, np.hypot(x, z)), np.sqrt(x * x + y * y + z * z)
    elif camera.model == "perspective":
        x, y = x / np.maximum(z, 1e-9), y / np.maximum(z, 1e-9)
    return float(camera.fx) * x + float(camera.cx), float(camera.fy) * y + float(camera.cy), z


def splat_reach(instances: Sequence[Instance]) -> float:
    """How far a usual splat extends along its surface, in the world. Depth may be off by as much that way."""
    sizes = (one.tree.grain * scale_of(one.transform, if_flat=0) for one in instances)
    return _REACH_IN_GRAINS * float(max(sizes, default=0))


def filter_reach(frame_width: int) -> int:
    """The farthest, in pixels, that `normals_of` and the smoothing of shadows look together."""
    return (_WIDEST_STEP + 4) * _least_step(frame_width)


def _least_step(frame_width: int) -> int:
    return max(round(frame_width / _NORMAL_STEPS), 1)


def normals_of(camera: Camera, points: np.ndarray, depth: np.ndarray, reach: float = 0.0) -> np.ndarray:
    """Unit vectors on the camera's side of the surface, and zero where there is none. `reach` is `splat_reach`."""
    step, normals = _least_step(camera.width), np.zeros_like(points)
    depth = np.ascontiguousarray(depth)
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels = np.float32(0.4 * reach * camera.fx) / (1 + 0 * depth if camera.model == "orthographic" else depth)
    steps = np.nan_to_num(pixels).clip(step, _WIDEST_STEP * step).astype(np.int32)
    cpu_device().launch(cpu_slopes.find_normals, len(points), points, depth, steps, normals, grain=8)
    return unit(smoothed(normals, depth, 3 * step + 1))


def smoothed(values: np.ndarray, depth: np.ndarray, width: int) -> np.ndarray:
    """The mean over a square of `width` samples a side, of those that lie at about the same depth."""
    for down, across in (0, 1), (1, 0):
        values, given = np.zeros_like(values), values
        cpu_device().launch(cpu_slopes.average_along, len(depth), given, depth, width, down, across, values, grain=8)
    return values


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", a, b)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(dots(vectors, vectors)), 1e-20)[..., None]
