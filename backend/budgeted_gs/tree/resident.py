"""Building a tree from splats that are all on a device, with no per-splat work on the host."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.errors import BudgetedError
from budgeted_gs.files import atomic_write
from budgeted_gs.progress import Progress, silent
from budgeted_gs.splats import Capture, CaptureInfo, row_width
from budgeted_gs.tree import merge
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layout import Body
from budgeted_gs.tree.ordering import body_of, curve_order, read_splats, sample_of
from budgeted_gs.tree.writer import PageSink, TreeWriter

SCRATCH_BYTES = 2 << 30  # to merge a block at SH 3
_SORT_BYTES = 48  # for each splat: 64-bit keys and indices, with CuPy's copies of them


def fits_on(device: Device, info: CaptureInfo, memory: int | None = None) -> bool:
    """With room to spare, since the viewport and other programs share the device."""
    needed = info.splats * (4 * row_width(info.sh_degree) + _SORT_BYTES) + SCRATCH_BYTES
    return needed <= min(0.75 * device.free_memory(), memory or needed)


def upload_capture(capture: Capture, device: Device, progress: Progress = silent) -> DeviceArray:
    """Its splats as rows of position, scales, wxyz, opacity and SH."""
    rows, count = device.xp.empty((capture.info.splats, row_width(capture.info.sh_degree)), np.float32), 0
    for splats in read_splats(capture, progress):
        first = 0
        for column in splats.columns:
            fields = device.upload(column.reshape(len(splats), -1))
            rows[count : count + len(splats), first : first + fields.shape[1]] = fields
            first += fields.shape[1]
        count += len(splats)
    return rows[:count]


def build_pages(
    rows: DeviceArray, info: CaptureInfo, sink: PageSink, device: Device, progress: Progress = silent
) -> Body:
    xp = device.xp
    progress("Sorting", 0)
    body = body_of(device.download(sample_of(rows, info.splats)))
    order = curve_order(rows, "hilbert", body.bounds, device)[1]
    device.trim()  # the sort's memory is of no use to the merge

    def blocks() -> Iterator[DeviceArray]:
        block = xp.empty_like(rows[: merge.BLOCK])
        for start in range(0, len(rows), merge.BLOCK):
            progress("Merging", start / len(rows))
            picks = order[start : start + merge.BLOCK]
            yield rows.take(picks, axis=0, out=block[: len(picks)])

    merge.MergeBuilder(sink, info.sh_degree, body.grain, device).build(blocks())
    return body


class ResidentTree:
    """The `merge` tree of `rows`, which are as `upload_capture` gives them. Its nodes stay on the device."""

    def __init__(self, rows: DeviceArray, info: CaptureInfo, device: Device, progress: Progress = silent) -> None:
        width = row_width(info.sh_degree)
        if rows.shape[1:] != (width,) or rows.dtype != np.float32 or not len(rows):
            raise BudgetedError(f"Splats of SH degree {info.sh_degree} are one or more rows of {width} float32s")
        self.info, self._device, self.page_count = replace(info, splats=len(rows)), device, 0
        self._batches: list[tuple[np.ndarray, DeviceArray, np.ndarray]] = []
        self.body = build_pages(rows, self.info, self, device, progress)

    @property
    def nbytes(self) -> int:
        return sum(chunks.nbytes for _, chunks, _ in self._batches)

    def add(self, pages: np.ndarray, chunks: DeviceArray, ceilings: np.ndarray) -> None:
        self._batches.append((pages, chunks, ceilings))
        self.page_count += len(pages)

    def save(self, path: str | Path, notes: Sequence[str] = ()) -> Tree:
        with atomic_write(Path(path)) as file, ThreadPoolExecutor(1) as thread:
            writer = TreeWriter(file, thread, self._device)
            for batch in self._batches:
                writer.add(*batch)
            writer.finish(self.info, "merge", self.body, notes)
        return Tree(path)
