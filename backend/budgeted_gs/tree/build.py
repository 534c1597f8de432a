"""From a capture to a .factree."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from budgeted_gs.allocator import return_freed_memory
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.device import Device, cpu_device, cuda_device
from budgeted_gs.device.faults import ruled_out
from budgeted_gs.errors import BudgetedError, FileError, MemoryTooSmallError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.limits import MAX_SPLATS
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.splats import BATCH_ROWS, Capture, CaptureInfo, MemoryCapture, Splats, row_width
from budgeted_gs.tree import merge, ordering, resident
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layout import METHODS, Body, Method
from budgeted_gs.tree.ordering import Item, SpooledCapture, in_blocks, read_ahead
from budgeted_gs.tree.paper import build_paper_pages
from budgeted_gs.tree.writer import TreeWriter
from budgeted_kernels.merging import PAGE

_FIXED_BYTES = 30_000_000
_READ_COPIES = 6  # of each row in a reader's batch
_BLOCK_COPIES, _BLOCK_BYTES = 9, 250  # of each row in a block, and more for each
_LEAST_BLOCK = 4 * PAGE


def build_tree(
    capture: Capture,
    path: str | Path,
    *,
    method: Method = "merge",
    device: Device | None = None,
    grain: float | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> Tree:
    """Builds within `memory` bytes, which never change the tree, and replaces `path` only when that is whole.

    A part of a capture is given the `grain` of the whole, so that it looks as it did there.
    """
    if method not in METHODS:
        raise BudgetedError(f"The method must be one of {', '.join(METHODS)}, not {method!r}")
    if capture.info.splats > MAX_SPLATS:
        raise FileError(capture.name, f"has {capture.info.splats:,} splats; the limit is {MAX_SPLATS:,}")
    device = device or (cuda_device() if "cupy" not in ruled_out and _gpu_builds_rightly() else cpu_device())
    device = device if device.builds_trees else cpu_device()
    if device.has_own_memory:
        with suppress(MemoryError):  # the viewport and other programs may have left it too little
            return _build(capture, Path(path), method, device, grain, memory, progress)
        device.trim(pinned=True)
        device = cpu_device()
    return _build(capture, Path(path), method, device, grain, memory, progress)


@cache
def _gpu_builds_rightly() -> bool:
    """Its small tree must hold the splats of the CPU's, and merge them about as the CPU does."""
    with suppress(Exception), TemporaryDirectory() as folder:  # a driver or a compiler can fail in any way
        devices, capture, found = (cuda_device(), cpu_device()), MemoryCapture(random_splats(5000, 3)), []
        for device in devices:
            with _build(capture, Path(folder, device.api), "merge", device, None, None, silent) as tree:
                splats = Splats.concatenate(list(tree.batches()))
                sums = [np.abs(column).sum(dtype=np.float64) for column in splats.columns]
                found.append([*sums, np.median(tree.ceilings)])
        return np.allclose(found[0], found[1], rtol=5e-3)
    return False


def _build(
    capture: Capture,
    path: Path,
    method: Method,
    device: Device,
    grain: float | None,
    memory: int | None,
    progress: Progress,
) -> Tree:
    with atomic_write(path) as file, ThreadPoolExecutor(1) as thread:
        writer = TreeWriter(file, thread, device if method == "merge" else cpu_device())
        if method == "merge" and device.has_own_memory and resident.fits_on(device, capture.info, memory):
            count, body = _build_resident(capture, writer, device, progress)
        else:
            count, body = _build_spooled(capture, path.parent, method, writer, device, memory, progress)
        body = body if grain is None else body._replace(grain=grain)
        usual_ups = capture.usual_ups if isinstance(capture, FileCapture | Tree) else ()
        writer.finish(replace(capture.info, splats=count), method, body, capture.notes, usual_ups)
        progress("Saving", 1)
    device.trim(pinned=True)
    return Tree(path)


def _build_resident(capture: Capture, writer: TreeWriter, device: Device, progress: Progress) -> tuple[int, Body]:
    """Both builders return the count of splats, and their body."""
    rows = resident.upload_capture(capture, device, span(progress, 0, 0.5))
    return len(rows), resident.build_pages(rows, capture.info, writer, device, span(progress, 0.5, 1))


def _build_spooled(
    capture: Capture,
    folder: Path,
    method: Method,
    writer: TreeWriter,
    device: Device,
    memory: int | None,
    progress: Progress,
) -> tuple[int, Body]:
    block, room = _block_within(memory, capture) if memory else (merge.BLOCK, math.inf)
    with SpooledCapture(capture, folder, span(progress, 0, 0.1), min(block, ordering.RUN), room) as spool:
        info = capture.info
        ordered = spool.sorted_rows("hilbert" if method == "merge" else "morton", device, span(progress, 0.1, 0.25))
        with closing(read_ahead(ordered, 4)) as ahead:  # its thread must end before the spool's file is closed
            merging = span(progress, 0.25, 1)
            if method == "merge":
                # Whole blocks are counted: their rows are gathered in a moment, and merged only then.
                whole = in_blocks((rows for _, rows in ahead), block, reuse=True)
                blocks = map(device.upload, _counted(whole, len, spool.count, merging))
                merge.MergeBuilder(writer, info.sh_degree, spool.body.grain, device).build(blocks)
            else:
                build_paper_pages(
                    writer, _counted(ahead, lambda run: len(run[1]), spool.count, merging), spool.sample, info
                )
    return spool.count, spool.body


def least_memory(info: CaptureInfo) -> int:
    """To build a tree of such splats, from a source that holds only a few batches."""
    return _memory_for(_LEAST_BLOCK, info, 0)


def _memory_for(block: int, info: CaptureInfo, reader_bytes: int) -> int:
    """Reading ends before merging starts. The costs are measured ones."""
    row_bytes, rows = 4 * row_width(info.sh_degree), min(block, info.splats)
    reading = reader_bytes + row_bytes * (_READ_COPIES * min(info.splats, BATCH_ROWS) + 3 * rows)
    return _FIXED_BYTES + max(reading, (_BLOCK_COPIES * row_bytes + _BLOCK_BYTES) * rows)


def _block_within(memory: int, capture: Capture) -> tuple[int, float]:
    """The most splats to sort and merge at once, and the bytes that are then left."""
    return_freed_memory()
    reader_bytes, block = capture.save_memory() if isinstance(capture, FileCapture) else 0, merge.BLOCK
    while (needed := _memory_for(block, capture.info, reader_bytes)) > memory:
        if block <= _LEAST_BLOCK:
            raise MemoryTooSmallError(memory, needed, "building this tree")
        block //= 2
    return block, (memory - needed) / 1.3  # sorted rows have keys too


def _counted(items: Iterator[Item], size: Callable[[Item], int], total: int, progress: Progress) -> Iterator[Item]:
    done = 0
    for item in items:
        progress("Merging", done / total)
        done += size(item)
        yield item
