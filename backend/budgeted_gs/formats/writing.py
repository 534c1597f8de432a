"""What the writers share: taking splats whole or in batches, ordering them in space, and holding encoded parts."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.splats import CaptureInfo, Splats
from budgeted_gs.spool import Parked

SplatSource = Splats | Iterable[Splats]


def described(source: SplatSource, info: CaptureInfo | None) -> CaptureInfo:
    """Whole splats give their own count and degree. For batches, `info.splats` is at least their total."""
    if isinstance(source, Splats):
        return replace(info or CaptureInfo(0, 0), splats=len(source), sh_degree=source.sh_degree)
    if info is None:
        raise TypeError("Batches of splats need a CaptureInfo")
    return info


def in_runs(source: SplatSource, info: CaptureInfo, length: int) -> Iterator[Splats]:
    """The splats, checked, in runs of exactly `length` but for the last."""
    waiting, held, total = list[Splats](), 0, 0
    for batch in [source] if isinstance(source, Splats) else source:
        total += len(batch)
        if batch.sh_degree != info.sh_degree or total > info.splats:
            raise ValueError(f"The batches do not match {info}")
        if len(batch) and not all(np.isfinite([column.min(), column.max()]).all() for column in batch.columns):
            raise BudgetedError("Splats that hold NaN or infinity cannot be written")
        while held + len(batch) >= length:
            head, batch = batch[: length - held], batch[length - held :]
            yield Splats.concatenate([*waiting, head]) if waiting else head
            waiting, held = [], 0
        if len(batch):
            waiting.append(batch)
            held += len(batch)
    if not total:
        raise BudgetedError("There are no splats to write")
    if waiting:
        yield Splats.concatenate(waiting)


def spatial_order(positions: np.ndarray, run: int) -> np.ndarray:
    """An order in which each `run` rows fill a small box: median splits of the longest side, at whole runs."""
    order, pending = np.arange(len(positions)), [(0, np.ascontiguousarray(positions.T))]
    while pending:
        start, axes = pending.pop()
        count = axes.shape[1]
        if count > run:
            half = -(-count // (2 * run)) * run
            split = np.argpartition(axes[np.ptp(axes, axis=1).argmax()], half)
            order[start : start + count] = order[start : start + count][split]
            pending += [(start, axes.take(split[:half], axis=1)), (start + half, axes.take(split[half:], axis=1))]
    return order


class Columns:
    """Encoded arrays on disk, for formats that store one attribute of every splat before the next attribute."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._parts: dict[str, list[Parked]] = {}

    def add(self, name: str, array: np.ndarray) -> None:
        self._parts.setdefault(name, []).append(Parked.at_end(self._file, array))

    def read(self, name: str) -> Iterator[np.ndarray]:
        return (part.load() for part in self._parts.get(name, ()))


@contextmanager
def columns_in(folder: Path) -> Iterator[Columns]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Columns(file)
