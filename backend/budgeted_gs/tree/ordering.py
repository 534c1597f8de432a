"""Sorting a capture along a space-filling curve, in bounded memory."""

import tempfile
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Literal, Self, TypeVar

import numpy as np

from budgeted_gs.body import body_bounds
from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.errors import FileError
from budgeted_gs.progress import Progress
from budgeted_gs.splats import Capture, Splats, row_width
from budgeted_gs.tree.grain import grain_of
from budgeted_gs.tree.layout import Body
from budgeted_kernels.curves import curve_keys
from budgeted_kernels.moments import SplatRow

Curve = Literal["hilbert", "morton"]
Item = TypeVar("Item")

RUN = 1 << 20  # rows sorted at once, at most
IN_MEMORY_BYTES = 600 << 20  # larger captures are sorted through a temporary file
_FENCES = 1024  # the merge takes this share of a run at a time
_SAMPLE = 1 << 18


def sample_of(rows: DeviceArray, total: int, first: int = 0) -> DeviceArray:
    """Evenly spaced rows of a capture of `total` splats, without their SH. `rows` start at its row `first`."""
    step = max(1, total // _SAMPLE) | 1
    return rows[-first % step :: step, : SplatRow.sh.start].copy()


def body_of(sample: np.ndarray) -> Body:
    """Floaters and a distant sky do not move it."""
    grain = grain_of(sample[:, SplatRow.scales], sample[:, SplatRow.opacity])
    return Body(body_bounds(sample[:, SplatRow.position]), grain)


def read_ahead(items: Iterable[Item], count: int) -> Generator[Item, None, None]:
    """A thread makes the next few while the caller works on these."""
    items = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, count))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, count))
            yield from ready


def read_splats(capture: Capture, progress: Progress) -> Iterator[Splats]:
    count = 0
    for splats in filter(len, read_ahead(capture.batches(), 1)):
        progress("Reading", count / max(capture.info.splats, 1))
        count += len(splats)
        yield splats
    if not count:
        raise FileError(capture.name, "holds no splats")


def curve_order(rows: DeviceArray, curve: Curve, box: np.ndarray, device: Device) -> tuple[DeviceArray, DeviceArray]:
    """Each row's key, and the stable order of those keys."""
    keys = keys_on_curve(rows, curve, box, device)
    return keys, _stable_order(keys, device)


def keys_on_curve(rows: DeviceArray, curve: Curve, box: np.ndarray, device: Device) -> DeviceArray:
    """Of a curve through a (2, 3) box. Rows start with a position."""
    low, high = box
    cube = device.upload(np.array([*(low + high) / 2, max((high - low).max() / 2, 1e-6)], np.float32))
    steps = device.upload(hilbert_steps() if curve == "hilbert" else np.arange(8, dtype=np.int32))
    keys = device.xp.empty(len(rows), np.int64)
    device.launch(curve_keys, len(rows), rows, cube, steps, int(curve == "hilbert"), keys)
    return keys


def splat_rows(splats: Splats) -> np.ndarray:
    """A `SplatRow` for each splat."""
    return np.concatenate([column.reshape(len(splats), -1) for column in splats.columns], axis=1)


def in_blocks(arrays: Iterable[np.ndarray], size: int, reuse: bool = False) -> Iterator[np.ndarray]:
    """The same rows, `size` at a time; the last block may be short. With `reuse`, each overwrites the one before."""
    waiting: list[np.ndarray] = []
    count, block = 0, None
    for array in arrays:
        while count + len(array) >= size:
            waiting.append(array[: size - count])
            array, block = array[size - count :], np.concatenate(waiting, out=block if reuse else None)
            waiting, count = [], 0
            yield block
        waiting.append(array)
        count += len(array)
    if count:
        yield np.concatenate(waiting)


class SpooledCapture:
    """A capture read once into runs, to be sorted and merged. Their file has no name, so a kill leaves nothing."""

    def __init__(self, capture: Capture, folder: Path, progress: Progress, run: int, room: float) -> None:
        """`run` rows are sorted at once. A capture of more than `room` bytes goes through the file."""
        expected, self._width = capture.info.splats, row_width(capture.info.sh_degree)
        self._run, self._fence = run, max(run // _FENCES, 1)
        self._file: IO[bytes] | None = None
        if expected * self._width * 4 > min(room, IN_MEMORY_BYTES):
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by __exit__)
        self._runs: list[np.ndarray] = []
        self._keys: list[np.ndarray] = []
        self._lengths: list[int] = []
        self.count = 0
        self.bounds = np.array([[np.inf] * 3, [-np.inf] * 3])
        samples: list[np.ndarray] = []
        for rows in in_blocks(self._rows(capture, progress), run):
            samples.append(sample_of(rows, expected, len(samples) * run))
            self._lengths.append(len(rows))
            self._write(len(self._lengths) - 1, rows, np.empty(0, np.int64))
        self.sample = np.concatenate(samples)
        del samples, rows
        self.body = body_of(self.sample)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._file:
            self._file.close()

    def sorted_rows(self, curve: Curve, device: Device, progress: Progress) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Keys and rows, in order. The Hilbert curve is fitted to the body, and Morton's to the bounding box."""
        box = self.body.bounds if curve == "hilbert" else self.bounds

        def sort(run: int) -> np.ndarray:
            rows = device.upload(self._read(run, 0, self._lengths[run])[1])
            keys, order = curve_order(rows, curve, box, device)
            keys = device.download(keys[order])
            self._write(run, device.download(rows.take(order, axis=0)), keys)
            return keys[:: self._fence].copy()

        runs, at_once = range(len(self._lengths)), 1 if self._file else 2  # a file has one position to read from
        fences: list[np.ndarray] = []
        with ThreadPoolExecutor(at_once) as threads:
            for first in runs[::at_once]:
                progress("Sorting", first / len(runs))
                fences += threads.map(sort, runs[first : first + at_once])
        return self._merge(fences)

    def _merge(self, fences: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Takes the runs' blocks in order of first key. Rows past the next block's first key wait for the next turn.

        Equal keys keep the capture's order, so the size of a run changes nothing.
        """
        first_keys, runs = np.concatenate(fences), np.repeat(np.arange(len(fences)), list(map(len, fences)))
        order = np.argsort(first_keys, kind="stable")
        taken, turn = np.zeros(len(fences), np.int64), _FENCES // 4
        waiting = np.empty(0, np.int32), np.empty(0, np.int64), np.empty((0, self._width), np.float32)
        for start in range(0, len(order), turn):
            more, parts = np.bincount(runs[order[start : start + turn]], minlength=len(fences)) * self._fence, [waiting]
            for run in np.flatnonzero(more).tolist():
                keys, rows = self._read(run, taken[run], taken[run] + more[run])
                parts.append((np.full(len(keys), run, np.int32), keys, rows))
            taken += more
            owners, keys, rows = map(np.concatenate, zip(*parts, strict=True))
            del parts
            by_key = np.lexsort([owners, keys])  # it finds the sorted stretches, and so only merges
            owners, keys, rows, ready = owners[by_key], keys[by_key], rows.take(by_key, axis=0), len(keys)
            if start + turn < len(order):
                key, run = first_keys[order[start + turn]], runs[order[start + turn]]
                ready = np.searchsorted(keys, key)
                ready += np.searchsorted(owners[ready : np.searchsorted(keys, key, "right")], run, "right")
            waiting = owners[ready:], keys[ready:], rows[ready:]
            yield keys[:ready], rows[:ready]

    def _rows(self, capture: Capture, progress: Progress) -> Iterator[np.ndarray]:
        for splats in read_splats(capture, progress):
            self.count += len(splats)
            by_axis = np.ascontiguousarray(splats.positions.T)
            self.bounds = np.array(
                [np.minimum(self.bounds[0], by_axis.min(1)), np.maximum(self.bounds[1], by_axis.max(1))]
            )
            yield splat_rows(splats)

    def _write(self, run: int, rows: np.ndarray, keys: np.ndarray) -> None:
        if self._file is None:
            self._runs[run : run + 1], self._keys[run : run + 1] = [rows], [keys]
            return
        for array, offset in zip((keys, rows), self._offsets(run, 0), strict=True):
            self._file.seek(offset)
            self._file.write(array.reshape(-1).data)

    def _read(self, run: int, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        if self._file is None:
            return self._keys[run][start:stop], self._runs[run][start:stop]
        count = min(stop, self._lengths[run]) - start
        arrays = np.empty(count, np.int64), np.empty((count, self._width), np.float32)
        for array, offset in zip(arrays, self._offsets(run, start), strict=True):
            self._file.seek(offset)
            self._file.readinto(array.reshape(-1).data)  # type: ignore[attr-defined]
        return arrays

    def _offsets(self, run: int, row: int) -> tuple[int, int]:
        """A run in the file is its keys, then its rows."""
        start = run * self._run * (8 + 4 * self._width)
        return start + int(row) * 8, start + self._lengths[run] * 8 + int(row) * 4 * self._width


def _stable_order(keys: np.ndarray, device: Device) -> np.ndarray:
    """Equal keys keep their order. NumPy's unstable sort is far faster, so ties are mended after it."""
    order = keys.argsort()
    if not device.has_own_memory:
        ranks = np.cumsum(np.diff(keys[order], prepend=0) != 0)
        order = np.sort(ranks << 32 | order) & 0xFFFFFFFF
    return order


@cache
def hilbert_steps() -> np.ndarray:
    """The 3-D Hilbert curve as a state machine. A state is the corner at which the curve enters a cube, and an axis."""

    def turned(corner: int, by: int) -> int:
        return (corner << by % 3 | corner >> (3 - by % 3)) & 7

    def gray(number: int) -> int:
        return number ^ number >> 1

    entries, axes = (0, 0, 0, 3, 3, 6, 6, 5), (0, 1, 1, 2, 2, 1, 1, 0)
    steps = np.empty((8, 3, 8), np.int32)
    for entry, axis, digit in np.ndindex(8, 3, 8):
        state = 3 * (entry ^ turned(entries[digit], axis + 1)) + (axis + axes[digit] + 1) % 3
        steps[entry, axis, entry ^ turned(gray(digit), axis + 1)] = 8 * state + digit
    return steps.ravel()
