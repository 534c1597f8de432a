"""Gaussian splats in memory, and the stream of them that a capture file gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from math import isqrt
from typing import Any, Protocol

import numpy as np

from budgeted_kernels.harmonics import SH_DC

BATCH_ROWS = 1 << 15

Vector = tuple[float, float, float]
COLMAP_UP: Vector = 0.0, -1.0, 0.0  # about, in what photogrammetry leaves


@dataclass(frozen=True)
class Splats:
    """N splats as finite, contiguous float32 arrays."""

    positions: np.ndarray  # (N, 3)
    scales: np.ndarray  # (N, 3) standard deviations, not logarithms; may be 0
    wxyz: np.ndarray  # (N, 4) unit quaternions
    opacities: np.ndarray  # (N,) not logits; above 1 only for a tree's merged nodes
    sh: np.ndarray  # (N, (degree + 1)², 3), the constant term first

    def __post_init__(self) -> None:
        for column in fields(self):
            object.__setattr__(self, column.name, np.ascontiguousarray(getattr(self, column.name), np.float32))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> "Splats":
        return Splats(*(column[rows] for column in self.columns))

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.positions, self.scales, self.wxyz, self.opacities, self.sh

    @property
    def sh_degree(self) -> int:
        return isqrt(self.sh.shape[1]) - 1

    @property
    def colours(self) -> np.ndarray:
        """(N, 3) display-encoded RGB, averaged over all directions and not clipped."""
        return 0.5 + SH_DC * self.sh[:, 0]

    def graded(self, matrix: np.ndarray) -> "Splats":
        """With their colour from every direction multiplied by a (3, 3) matrix."""
        sh = self.sh @ matrix.T.astype(np.float32)
        sh[:, 0] += (matrix.sum(axis=1) - 1) * 0.5 / SH_DC
        return replace(self, sh=sh)

    @staticmethod
    def empty(count: int, sh_degree: int) -> "Splats":
        shapes = (3,), (3,), (4,), (), ((sh_degree + 1) ** 2, 3)
        return Splats(*(np.empty((count, *shape), np.float32) for shape in shapes))

    @staticmethod
    def concatenate(parts: Sequence["Splats"]) -> "Splats":
        return Splats(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))


@dataclass(frozen=True)
class CaptureInfo:
    """What a capture says about itself. It travels with the capture into its tree and its tiers."""

    splats: int  # for a file not yet read, this counts rows that may still be dropped
    sh_degree: int
    antialiased: bool = False  # trained with opacity compensation for the screen-space dilation
    origin: Vector = (0.0, 0.0, 0.0)  # file coordinates = positions + origin; zero unless georeferenced
    up: Vector | None = None  # from the file's header, if it says
    epsg: int | None = None  # the map grid of the file's coordinates
    is_tier: bool = False  # written by an export, and so no block of the folder that it lies in


class Capture(Protocol):
    """Splats that can be read in bounded memory, any number of times."""

    @property
    def name(self) -> str:
        """The path or title to show in messages."""

    @property
    def info(self) -> CaptureInfo: ...

    @property
    def notes(self) -> list[str]:
        """What a user should hear about the last full read, such as the count of dropped rows."""

    def batches(self) -> Iterator[Splats]:
        """Every valid splat, about `BATCH_ROWS` at a time."""


@dataclass
class MemoryCapture:
    """Splats already in memory, as a `Capture`."""

    splats: Splats
    antialiased: bool = False
    name: str = "splats"
    notes: list[str] = field(default_factory=list)

    @property
    def info(self) -> CaptureInfo:
        return CaptureInfo(len(self.splats), self.splats.sh_degree, self.antialiased)

    def batches(self) -> Iterator[Splats]:
        return (self.splats[start : start + BATCH_ROWS] for start in range(0, len(self.splats), BATCH_ROWS))


def row_width(sh_degree: int) -> int:
    """Of a splat as one row of floats: position, scales, wxyz, opacity and SH."""
    return 11 + 3 * (sh_degree + 1) ** 2
