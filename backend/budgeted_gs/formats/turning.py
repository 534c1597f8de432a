"""Turning splats, with their shapes and their view-dependent colour."""

from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats.capture import Rows
from budgeted_gs.splats import Splats, Vector
from budgeted_gs.transforms import quaternions_of
from budgeted_kernels import harmonics

Y_UP: Vector = 0.0, 1.0, 0.0
Z_UP: Vector = 0.0, 0.0, 1.0


def righting(up: Vector | None, wanted: Vector) -> np.ndarray:
    """(4, 4): the shortest turn that takes `up` to `wanted`. Upside down, that is a half turn about X."""
    turn = np.eye(4)
    if up is not None:
        between = np.add(np.divide(up, np.linalg.norm(up)), wanted)
        is_upside_down = np.linalg.norm(between) < 1e-6
        turn[:3, :3] = np.diag([1, -1, -1]) if is_upside_down else _mirror(np.array(wanted)) @ _mirror(between)
    return turn


def check_even(path: Path, transform: np.ndarray) -> None:
    """Refuses a (4, 4) transform that does not scale every direction alike."""
    stretches = np.linalg.svd(transform[:3, :3], compute_uv=False) if (np.abs(transform) < 1e15).all() else np.zeros(3)
    if not 1e-15 < stretches[0] < 1.001 * stretches[2]:
        raise FileError(path, "places splats with an uneven or invalid scale; apply the transform before exporting it")


def transformed(splats: Rows | Splats, transform: np.ndarray) -> Rows:
    """`transform` is (4, 4) and even. It may mirror."""
    rows = Rows(splats.positions, splats.scales, splats.wxyz, splats.opacities, splats.sh)
    if np.array_equal(transform, np.eye(4)):
        return rows
    linear = transform[:3, :3]
    scale = np.cbrt(np.linalg.det(linear))  # negative for a mirror: an ellipsoid's opposite is itself
    return Rows(
        rows.positions @ linear.T + transform[:3, 3],
        rows.scales * np.float32(abs(scale)),
        _product(quaternions_of(*(linear / scale).T[:, None])[0], rows.wxyz).astype(np.float32),
        rows.opacities,
        sh_transform(linear, round(rows.sh.shape[1] ** 0.5) - 1).astype(np.float32) @ rows.sh,
    )


def with_least_turns(splats: Splats) -> Splats:
    """The same ellipsoids. Each has 24 ways to name its axes, and gets the one that is nearest to no turn."""
    frames = [np.eye(3)[:, order] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
    cube = np.array([frame for frame in frames if np.linalg.det(frame) > 0])
    turns = quaternions_of(*cube.transpose(2, 0, 1)).astype(np.float32)
    best = np.abs(splats.wxyz @ (turns * np.array([1, -1, -1, -1], np.float32)).T).argmax(axis=1)
    scales = np.take_along_axis(splats.scales, np.abs(cube).argmax(axis=1)[best], axis=1)
    return replace(splats, scales=scales, wxyz=_product(splats.wxyz, turns[best]))


def turned(wxyz: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    twice_cross = 2 * np.cross(wxyz[..., 1:], vectors)
    return vectors + wxyz[..., :1] * twice_cross + np.cross(wxyz[..., 1:], twice_cross)


def rotation_matrices(wxyz: np.ndarray) -> np.ndarray:
    """(N, 3, 3); each column is one of a splat's axes."""
    return np.swapaxes(turned(wxyz[:, None], np.eye(3)), 1, 2)


def rotation_matrix(wxyz: np.ndarray) -> np.ndarray:
    """Of one quaternion, of any length."""
    return rotation_matrices(wxyz[None] / np.linalg.norm(wxyz))[0]


def sh_transform(linear: np.ndarray, degree: int) -> np.ndarray:
    """The matrix that gives SH the same colour from each direction once that has been mapped by `linear`.

    It is exact for turns, mirrors and even scales. An uneven scale warps the sphere, and gets the least-squares fit.
    """
    after = sphere_points(256)
    before = after @ np.linalg.inv(linear).T
    before /= np.linalg.norm(before, axis=1, keepdims=True)
    return np.linalg.lstsq(_basis(after, degree), _basis(before, degree))[0]


def sphere_points(total: int) -> np.ndarray:
    """Evenly spread unit vectors."""
    z, turn = 1 - (2 * np.arange(total) + 1) / total, np.pi * (5**0.5 - 1) * np.arange(total)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


def _basis(directions: np.ndarray, degree: int) -> np.ndarray:
    bands = harmonics.band_1, harmonics.band_2, harmonics.band_3
    terms = [term for band in bands[:degree] for term in band(*directions.T)]
    return np.column_stack([np.full(len(directions), harmonics.SH_DC), *terms])


def _mirror(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of quaternions, w first."""
    (a, b, c, d), (w, x, y, z) = first.T, second.T
    return np.stack(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ],
        axis=-1,
    )
