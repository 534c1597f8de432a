"""Guessing which way is up in a capture whose file does not say."""

from collections.abc import Sequence

import numpy as np

from budgeted_gs.body import islands
from budgeted_gs.placement.subject import Columns, Subject, level_axes
from budgeted_gs.splats import COLMAP_UP, Vector

_SNAP = np.cos(np.radians(4))
_CELLS = 6  # in the subject's radius, of the grid on which its underside is traced
_SMOOTH = 0.02  # of that radius, from one cell to the next
_LEAST_GROUND = 1.0  # in squares of that radius. Objects with a flat side reach 0.8, and a cluttered room 1.3
_OBJECT_SPLATS = 300  # a subject with a radius of more splats than this is a place, however narrow
_CLEARLY = 1.25
_LIT_FROM_BELOW = -0.3


def guess_up(whole: Subject, usual: Sequence[Vector] = (COLMAP_UP,)) -> np.ndarray:
    """Away from the ground, if there is a wide, smooth underside. Otherwise the first of the format's `usual`
    directions under which the capture is not lit from below."""
    conventions = np.array(usual, np.float64)
    if not (subject := _middle(whole)):
        return conventions[0]
    peaks = np.array([_nearest_peak(axis, subject) for axis in np.eye(3)])
    candidates = np.concatenate([peaks, -peaks])
    grounds = np.array([_ground_area(subject, up) for up in candidates])
    if grounds.max() < _LEAST_GROUND:
        return _snapped(next((up for up in conventions if _lighting(subject, up) > _LIT_FROM_BELOW), conventions[0]))
    # Bare ground is the same from both sides. Then the format decides, and after it the survey tools' +Z.
    likely = _CLEARLY ** ((candidates @ conventions[0] > 0.7) + 0.5 * (candidates[:, 2] > 0.7))
    return _snapped(candidates[np.argmax(grounds * likely)])


def has_ground(whole: Subject, up: np.ndarray) -> bool:
    """A place has, and an object has not."""
    return bool((subject := _middle(whole)) and _ground_area(subject, up) >= _LEAST_GROUND)


def _middle(subject: Subject) -> Subject | None:
    """The middle of the largest island, in units of its radius."""
    if len(subject.sizes) < 100:
        return None
    numbers = islands(subject.positions)
    subject = subject.only(numbers == np.bincount(numbers + 1).argmax() - 1)
    offsets = subject.positions - np.median(subject.positions, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    radius = float(np.percentile(distances, 85))
    return subject._replace(positions=offsets / radius, sizes=subject.sizes / radius).only(distances < 1.5 * radius)


def _snapped(up: np.ndarray) -> np.ndarray:
    return np.round(up) + 0.0 if np.abs(up).max() > _SNAP else up


def _nearest_peak(direction: np.ndarray, subject: Subject) -> np.ndarray:
    """Of the ways that flat splats face: mean shift on the sphere, with a narrowing window."""
    for degrees in (45, 40, 30, 25, 20, 15, 12, 10):
        cosines = subject.normals @ direction
        pull = (subject.flatness * np.sign(cosines) * (np.abs(cosines) > np.cos(np.radians(degrees)))) @ subject.normals
        if pull.any():
            direction = pull / np.linalg.norm(pull)
    return direction


def _ground_area(subject: Subject, up: np.ndarray) -> float:
    """How much of the underside is smooth and about level."""
    points = subject.positions @ level_axes(up).T
    columns = Columns(points[:, :2], 1 / _CELLS)
    least = min(10, len(points) // 500 + 1)
    lows = np.r_[np.where(columns.counts >= least, columns.quantile(points[:, 2], 0.04), np.nan), np.nan]
    smooth = [np.abs(lows[:-1] - lows[columns.beside(step)]) < _SMOOTH for step in ((0, 1), (1, 0))]
    fineness = np.clip(1 / (_OBJECT_SPLATS * np.median(subject.sizes) + 1e-30), 1, 4)
    return float(fineness * np.count_nonzero(smooth)) / (2 * _CELLS**2)


def _lighting(subject: Subject, up: np.ndarray) -> float:
    """The correlation of brightness with height."""
    outward = subject.positions - np.percentile(subject.positions, [3, 97], axis=0).mean(axis=0)
    heights = outward @ up / (np.linalg.norm(outward, axis=1) + 1e-30)
    spread = np.cov(subject.brightness, heights, aweights=subject.flatness**2 + 1e-200)
    return float(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1] + 1e-30))
