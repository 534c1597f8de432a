"""The splats that tell of a capture's shape, with the way that each one faces."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from budgeted_gs.body import distinct, is_sky
from budgeted_gs.formats.turning import turned
from budgeted_gs.splats import Splats

_FAINT = 0.15
_LEVEL = np.cos(np.radians(20))


def level_axes(up: np.ndarray, beside: np.ndarray | None = None) -> np.ndarray:
    """Rows of two level directions and `up`, right-handed. The first is square to `beside`."""
    across = np.cross(up, np.eye(3)[np.abs(up).argmin()] if beside is None else beside)
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(up, across), up])


class Subject(NamedTuple):
    """Without the sky, faint splats and heaps."""

    positions: np.ndarray
    normals: np.ndarray  # or their opposites
    sizes: np.ndarray  # the largest scales
    flatness: np.ndarray  # 0 for a ball or a needle, and up to its width for a disc
    brightness: np.ndarray

    @staticmethod
    def of(sample: Splats) -> "Subject":
        splats = replace(sample, sh=sample.sh[:, :1])
        if len(splats):
            rows = distinct(splats.positions)
            is_solid = splats.opacities[rows] > min(_FAINT, np.median(splats.opacities[rows]) / 2)
            splats = splats[rows[is_solid & ~is_sky(splats.positions[rows])]]
        scales = np.sort(splats.scales.astype(np.float64), axis=1) + 1e-20
        normals = turned(splats.wxyz, np.eye(3)[splats.scales.argmin(axis=1)])
        widths = np.sqrt(scales[:, 1] * scales[:, 2])
        # Counting by width, and not by area, keeps far, blurred things from outweighing the ground underfoot.
        widths = np.minimum(widths, np.percentile(widths, 90) if len(widths) else 0)
        flatness = widths * splats.opacities * (1 - scales[:, 0] / scales[:, 1]) + 1e-60
        brightness = splats.sh[:, 0].mean(axis=1).clip(-1.8, 1.8)
        return Subject(splats.positions.astype(np.float64), normals, scales[:, 2], flatness, brightness)

    def only(self, rows: np.ndarray) -> "Subject":
        return Subject(*(column[rows] for column in self))

    def faces(self, direction: np.ndarray) -> np.ndarray:
        return np.abs(self.normals @ direction) > _LEVEL


class Columns:
    """Points by the square of a level grid that they stand in."""

    def __init__(self, level: np.ndarray, side: float) -> None:
        squares = np.floor(level / side).clip(-(2**30), 2**30).astype(np.int64)
        self._keys, self.owners, self.counts = np.unique(_key(squares), return_inverse=True, return_counts=True)
        self.squares = np.empty((len(self._keys), 2), np.int64)
        self.squares[self.owners] = squares

    def quantile(self, values: np.ndarray, share: float) -> np.ndarray:
        places = np.cumsum(self.counts) - self.counts + (share * (self.counts - 1)).round().astype(int)
        return values[np.lexsort([values, self.owners])[places]]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, len(self.counts))

    def beside(self, step: tuple[int, int]) -> np.ndarray:
        """For each column, the number of the one that far off, or -1."""
        found = np.searchsorted(self._keys, wanted := _key(self.squares + step)).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == wanted, found, -1)


def _key(squares: np.ndarray) -> np.ndarray:
    return (squares[:, 0] << 32) + squares[:, 1]
