"""Guessing which way is up in a capture whose file does not say."""

import numpy as np

from budgeted_gs.splats import Splats

# Photogrammetry leaves -Y roughly up, and survey tools +Z. The weights settle rooms, whose walls rival their floor.
_AXIS_PRIORS = np.array([0.4, 1.0, 0.8])
_USUAL_SIGNS = np.array([1.0, -1.0, 1.0])
_SNAP = np.cos(np.radians(1.5))


def rotation_matrices(wxyz: np.ndarray) -> np.ndarray:
    """(N, 3, 3); each column is one of a splat's axes."""
    w, vector = wxyz[:, :1, None], wxyz[:, None, 1:]
    twice_cross = 2 * np.cross(vector, np.eye(3))
    return np.swapaxes(np.eye(3) + w * twice_cross + np.cross(vector, twice_cross), 1, 2)


def body_bounds(positions: np.ndarray) -> np.ndarray:
    """(2, 3): the box around a capture's bulk, whatever floats far from it."""
    positions = positions.take(_distinct(positions), axis=0)
    low, high = _percentiles(positions, [2, 98])
    margin = 0.15 * (high - low).max()
    near = positions.compress(within(positions, np.array([low - margin, high + margin])), axis=0)
    return _percentiles(near, [0.1, 99.9]) if len(near) else np.array([low, high])


def _percentiles(positions: np.ndarray, shares: list[float]) -> np.ndarray:
    """NumPy sorts contiguous floats faster than it selects among them."""
    return np.percentile(np.sort(np.ascontiguousarray(positions.T)), shares, axis=1)


def _distinct(positions: np.ndarray) -> np.ndarray:
    """Rows with distinct positions, so that a heap of splats on one point counts once."""
    keys = positions @ np.array([1.0, np.e, np.pi])
    order = keys.argsort()  # `np.unique` would take a stable sort, which is several times slower
    return np.minimum.reduceat(order, np.flatnonzero(np.diff(keys[order], prepend=-np.inf)))


def within(positions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.all((positions >= bounds[0]) & (positions <= bounds[1]), axis=1)


def guess_up(splats: Splats) -> np.ndarray:
    """The direction that most flat splats face, signed so that the ground is at the bottom."""
    splats = splats[_distinct(splats.positions)]
    body = splats[within(splats.positions, body_bounds(splats.positions))]
    if len(body) < 100:
        return np.diag(_USUAL_SIGNS)[1]
    scales = np.sort(body.scales.astype(np.float64), axis=1) + 1e-20
    normals = rotation_matrices(body.wxyz)[np.arange(len(body)), :, body.scales.argmin(axis=1)]
    area = scales[:, 1] * scales[:, 2]
    weights = np.minimum(area, np.percentile(area, 98)) * body.opacities * (1 - scales[:, 0] / scales[:, 1]) + 1e-60

    def merit(direction: np.ndarray) -> float:
        facing = weights[np.abs(normals @ direction) > 0.94].sum() / weights.sum()
        low, high = np.percentile(body.positions @ direction, [5, 95])
        return float((facing + 0.05) / np.sqrt(high - low + 1e-20) * (_AXIS_PRIORS @ direction**2))

    up = max((_nearest_peak(axis, normals, weights) for axis in np.eye(3)), key=merit)
    axis = int(np.abs(up).argmax())
    usual = np.eye(3)[axis] * _USUAL_SIGNS[axis]
    up = usual if abs(up[axis]) > _SNAP else up * np.sign(up @ usual)
    return -up if _hangs_from_the_top(body.positions @ up, weights * (np.abs(normals @ up) > 0.94)) else up


def _nearest_peak(direction: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mean shift on the sphere, with a narrowing window. A normal and its opposite are the same."""
    for degrees in (45, 40, 30, 25, 20, 15, 12, 10):
        cosines = normals @ direction
        pull = (weights * np.sign(cosines) * (np.abs(cosines) > np.cos(np.radians(degrees)))) @ normals
        if pull.any():
            direction = pull / np.linalg.norm(pull)
    return direction


def _hangs_from_the_top(heights: np.ndarray, level_area: np.ndarray) -> bool:
    """True only on clear evidence: most level surface is in the top quarter, and little in the bottom half."""
    low, high = np.percentile(heights, [0.5, 99.5])
    top = level_area[heights > high - (high - low) / 4].sum()
    bottom = level_area[heights < (low + high) / 2].sum()
    return bool(top > 0.5 * level_area.sum() and top > 4 * bottom)
