"""Chosen rows of a file, read without mapping it, so that resident memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from budgeted_gs.errors import FileError
from budgeted_gs.formats.reading import reading


@dataclass(frozen=True)
class BinaryTable:
    path: Path
    offset: int
    count: int
    dtype: np.dtype

    def __post_init__(self) -> None:
        require_bytes(self.path, self.offset + self.count * self.dtype.itemsize)

    def read(self, selections: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """A structured array for each selection of rising row numbers."""
        size = self.dtype.itemsize
        with self.path.open("rb") as file:
            for rows in selections:
                data = np.empty(len(rows) * size, np.uint8)
                is_one_run = rows[-1] - rows[0] == len(rows) - 1
                starts = [0] if is_one_run else [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist()]
                for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
                    file.seek(self.offset + int(rows[start]) * size)
                    if file.readinto(data[start * size : stop * size].data) != (stop - start) * size:
                        raise FileError(self.path, "was cut short while it was being read")
                yield data.view(self.dtype)


def require_bytes(path: Path, needed: int) -> None:
    with reading(path):
        size = path.stat().st_size
    if size < needed:
        raise FileError(path, f"is cut short: its header claims {needed:,} bytes or more, and it has {size:,}")


def picked(runs: Iterator[np.ndarray], selections: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Each selection's rows, from a source that can only be read in order."""
    run, start = np.empty(0), 0
    for rows in selections:
        pieces = []
        while len(rows):
            if rows[0] >= start + len(run):
                start += len(run)
                if not len(run := next(runs, np.empty(0))):
                    raise EOFError
                continue
            here = np.searchsorted(rows, start + len(run))
            pieces.append(run[rows[:here] - start])
            rows = rows[here:]
        yield np.concatenate(pieces, dtype=run.dtype)


def columns(records: np.ndarray, names: Sequence[str], dtype: DTypeLike = np.float32) -> np.ndarray:
    """The named fields of a structured array, side by side."""
    layout: Any = records.dtype.fields
    fields = [layout[name] for name in names]
    kind, size = fields[0][0], fields[0][0].itemsize
    first = min(field[1] for field in fields)
    if any(field[0] != kind or (field[1] - first) % size for field in fields):
        return np.stack([records[name].astype(dtype) for name in names], axis=1)
    places = [(field[1] - first) // size for field in fields]
    # One opaque item a row copies several times faster than a few numbers a row.
    span = np.ndarray(len(records), f"V{(max(places) + 1) * size}", records.data, first, records.strides)
    matrix = span.copy().view(kind).reshape(len(records), -1)
    if places != list(range(len(places))):
        matrix = matrix.take(places, axis=1)
    return matrix.astype(dtype, copy=False)
