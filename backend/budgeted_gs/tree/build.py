"""From a capture to a .factree."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from budgeted_gs.device import Device, best_device
from budgeted_gs.errors import BudgetedError
from budgeted_gs.files import atomic_write
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.splats import Capture
from budgeted_gs.tree.factree import METHODS, Method, Tree, TreeWriter
from budgeted_gs.tree.merge import MergeBuilder
from budgeted_gs.tree.ordering import SpooledCapture
from budgeted_gs.tree.paper import build_paper_pages

_BATCHES_AHEAD = 4


def build_tree(
    capture: Capture,
    path: str | Path,
    *,
    method: Method = "merge",
    device: Device | None = None,
    progress: Progress = silent,
) -> Tree:
    """Builds in bounded memory, and replaces `path` only when the tree is whole."""
    if method not in METHODS:
        raise BudgetedError(f"The method must be one of {', '.join(METHODS)}, not {method!r}")
    path, device = Path(path), device or best_device()
    with (
        atomic_write(path) as file,
        SpooledCapture(capture, path.parent, span(progress, 0, 0.1)) as spool,
        ThreadPoolExecutor(2) as threads,
    ):
        info, writer = replace(capture.info, splats=spool.count), TreeWriter(file, threads)
        ordered = spool.sorted_rows("hilbert" if method == "merge" else "morton", device, span(progress, 0.1, 0.2))
        ordered = _read_ahead(ordered, threads, spool.count, span(progress, 0.2, 1))
        if method == "merge":
            MergeBuilder(writer, info.sh_degree, info.antialiased, device).build(rows for _, rows in ordered)
        else:
            build_paper_pages(writer, ordered, spool.sample, info)
        writer.finish(info, method, spool.body_bounds, capture.notes)
        progress("Saving", 1)
    device.trim()
    return Tree(path)


def _read_ahead(
    ordered: Iterator[tuple[np.ndarray, np.ndarray]], threads: Executor, total: int, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Gathers the next block's rows while the kernels work on this one."""
    done, coming = 0, threads.submit(list, islice(ordered, _BATCHES_AHEAD))
    while batches := coming.result():
        coming = threads.submit(list, islice(ordered, _BATCHES_AHEAD))
        for keys, rows in batches:
            progress("Merging", done / total)
            done += len(rows)
            yield keys, rows
