"""From the numbers in a camera file to poses and lenses. A `ValueError` says what is wrong with them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.formats.photo import Lens
from budgeted_gs.transforms import affine

Entry = dict[str, Any]

OPENGL_TO_OPENCV = np.array([1.0, -1.0, -1.0, 1.0])


def numbers(entry: Mapping[str, Any], key: str, *counts: int) -> np.ndarray:
    """From JSON's lists, or from text with spaces between them."""
    given = entry[key]
    try:
        values = np.array(given.split() if isinstance(given, str) else given, np.float64).ravel()
    except (ValueError, TypeError, OverflowError):
        values = np.empty(0)
    if len(values) not in counts or not np.isfinite(values).all():
        wanted = "a finite number" if counts == (1,) else f"{counts[0]} finite numbers"
        raise ValueError(f"{key} must be {wanted}, not {str(given)[:60] or 'empty'}")
    return values


def number(entry: Mapping[str, Any], key: str, default: float | None = None) -> float:
    return default if default is not None and entry.get(key) is None else float(numbers(entry, key, 1)[0])


def pixels(entry: Mapping[str, Any], key: str) -> int:
    return round(number(entry, key))


def matrix(entry: Mapping[str, Any], key: str) -> np.ndarray:
    """(4, 4), from three or four rows."""
    rows, pose = numbers(entry, key, 16, 12).reshape(-1, 4), np.eye(4)
    if len(rows) == 4 and np.abs(rows[3, :3]).max() > 1e-4:
        raise ValueError(f"the last row of {key} is not 0 0 0 1; is the matrix transposed?")
    pose[:3] = rows[:3]
    return pose


def rigid(pose: np.ndarray) -> np.ndarray:
    """Rounded digits and a scaled camera object are mended. Anything else is not a camera's pose."""
    turn = pose[:3, :3]
    error = np.abs(turn.T @ turn - np.eye(3)).max()
    if error > 1e-12:
        turn = turn / np.linalg.norm(turn, axis=0)
        if not np.abs(turn.T @ turn - np.eye(3)).max() < 0.05:
            raise ValueError("the axes of its rotation are not at right angles")
        left, _, right = np.linalg.svd(turn)
        pose[:3, :3] = left @ right
    if np.linalg.det(turn) < 0:
        raise ValueError("its rotation is mirrored")
    return pose


def surveyed_pose(entry: Mapping[str, Any]) -> np.ndarray:
    """From x, y, z and yaw, pitch, roll in degrees. At zero the camera looks down, with north (+Y) at the top."""
    angles = np.radians([number(entry, key) for key in ("yaw", "pitch", "roll")])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    yaw = np.array([[cy, sy, 0], [-sy, cy, 0], [0, 0, 1]])  # clockwise, as on a compass
    pitch = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    roll = np.array([[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]])
    return affine(yaw @ pitch @ roll, [number(entry, key) for key in "xyz"]) * OPENGL_TO_OPENCV


def panorama(width: int, height: int, pose: np.ndarray, name: str) -> Camera:
    whole_sphere = width / math.tau, height / math.pi, width / 2, height / 2
    return Camera(width, height, *whole_sphere, pose, "equirectangular", name=name)


def brown_lens(camera: Camera, terms: Sequence[float]) -> Lens | None:
    """From four radial terms and two tangential ones, the last two in the reverse of OpenCV's order."""
    if not any(terms):
        return None
    *radial, p2, p1 = terms
    corner = math.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2
    k1, k2, k3, *below = _as_ratio(radial, 1.05 * corner) if radial[3] else [*radial, 0.0, 0.0]
    return Lens("FULL_OPENCV", (camera.fx, camera.fy, camera.cx, camera.cy, k1, k2, p1, p2, k3, *below))


def _as_ratio(radial: Sequence[float], reach: float) -> list[float]:
    """OpenCV has no r⁸ term, and dropping it can move a corner by 100 pixels, so its ratio of cubics is fitted."""
    powers = np.linspace(0, reach**2, 50)[:, None] ** np.arange(1, 5)
    stretch, cubic = 1 + powers @ radial, powers[:, :3]
    system, wanted = np.hstack([cubic, -stretch[:, None] * cubic]), np.pad(stretch - 1, (0, 3))
    if not np.isfinite(system).all():
        raise ValueError("its distortion is out of range")
    for damping in 10.0 ** np.arange(-8, 3):  # of the denominator, until it has no root near the frame
        terms = np.linalg.lstsq(np.vstack([system, damping * np.eye(6)[3:]]), wanted)[0]
        if (1 + cubic @ terms[3:]).min() > 0.2:
            break
    return terms.tolist()
