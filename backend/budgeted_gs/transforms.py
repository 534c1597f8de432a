"""Affine maps as (4, 4) matrices, and rotations. The add-on imports this, so it needs only NumPy."""

import numpy as np
from numpy.typing import ArrayLike

_IS_HIGH = np.indices((2, 2, 2)).reshape(3, -1).T


def affine(linear: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """`linear` is nine numbers, row by row."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(linear, (3, 3)), shift
    return matrix


def translation(offset: ArrayLike) -> np.ndarray:
    return affine(np.eye(3), offset)


def moved(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(n, rows): points under the rows of an affine map. Each column is contiguous."""
    return (rows[:, :3] @ points.T + rows[:, 3:]).T


def corners_of(bounds: ArrayLike) -> np.ndarray:
    """(8, 3), of the box between a low and a high corner."""
    box = np.array(bounds)
    return np.where(_IS_HIGH, box[1], box[0])


def scale_of(transform: ArrayLike, if_flat: float = 1.0) -> float:
    """The even scale that changes volumes as much, or `if_flat` where that is 0."""
    return float(abs(np.linalg.det(np.array(transform)[:3, :3])) ** (1 / 3)) or if_flat


def quaternions_of(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """(n, 4), w first: the rotations whose axes are these (n, 3) arrays.

    Every row of `outer` is a multiple of the answer, and the longest is the most precise.
    """
    wx, wy, wz = y[:, 2] - z[:, 1], z[:, 0] - x[:, 2], x[:, 1] - y[:, 0]
    xy, xz, yz = x[:, 1] + y[:, 0], x[:, 2] + z[:, 0], y[:, 2] + z[:, 1]
    a, b, c = x[:, 0], y[:, 1], z[:, 2]
    outer = np.array(
        [
            [1 + a + b + c, wx, wy, wz],
            [wx, 1 + a - b - c, xy, xz],
            [wy, xy, 1 - a + b - c, yz],
            [wz, xz, yz, 1 - a - b + c],
        ]
    )
    best = outer[outer.diagonal().argmax(axis=1), :, np.arange(len(a))]
    return best / np.linalg.norm(best, axis=1, keepdims=True)
