"""Which pages a view needs, and how much of each. This runs on the host, from the trees' indices alone."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.device.workspace import OverLimitError
from budgeted_gs.schedule.view import View
from budgeted_gs.tree.factree import Tree
from budgeted_kernels import cpu_pages
from budgeted_kernels.nodes import CHUNK, CODE_BIAS, LARGEST_CODE
from budgeted_kernels.selection import BIN_SHIFT, BINS, FIRST_BIN, LAST_THRESHOLD

_PAGE_GRAIN = 1 << 15
THRESHOLDS = np.r_[np.int32(0), (FIRST_BIN + np.arange(1, BINS, dtype=np.int32)) << BIN_SHIFT].view(np.float32)
THRESHOLDS[-1] = LAST_THRESHOLD


class Room(NamedTuple):
    """In chunks: those of every instance are ranked, but instances of one tree share the resident ones."""

    ranked: float
    resident: float = math.inf


@dataclass(frozen=True, eq=False)
class Batch:
    """Page prefixes, upper pages first. Those before `first_owned` are here only because later ones hang from them."""

    view: View
    instances: np.ndarray
    pages: np.ndarray
    depths: np.ndarray
    first_chunks: np.ndarray  # in the tree
    chunk_counts: np.ndarray
    nodes: np.ndarray
    uppers: np.ndarray  # rows here, or -1
    first_owned: int = 0

    @cached_property
    def starts(self) -> np.ndarray:
        """Each page's first chunk in the batch, and the total."""
        return np.r_[0, np.cumsum(self.chunk_counts)]

    @property
    def chunk_count(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def chunk_instances(self) -> np.ndarray:
        return np.repeat(self.instances, self.chunk_counts).astype(np.int32)

    @cached_property
    def chunks_by_instance(self) -> list[tuple[Tree, np.ndarray, np.ndarray]]:
        """For each instance: its tree, its chunks' numbers in that tree, and their places in the batch."""
        numbers = np.repeat(self.first_chunks - self.starts[:-1], self.chunk_counts) + np.arange(self.chunk_count)
        order = np.argsort(self.chunk_instances, kind="stable")
        ends = np.cumsum(np.bincount(self.chunk_instances, minlength=len(self.view.instances)))
        places = np.split(order, ends[:-1])
        return [(instance.tree, numbers[at], at) for instance, at in zip(self.view.instances, places, strict=True)]

    @property
    def table(self) -> np.ndarray:
        """The `pages` of `budgeted_kernels.ranking`."""
        counts = np.minimum(self.nodes, self.chunk_counts * CHUNK)
        return np.column_stack([self.instances, self.starts[:-1] * CHUNK, counts, self.uppers]).astype(np.int32)

    @property
    def distinct_chunks(self) -> int:
        """Instances of one tree share its chunks."""
        numbers = {instance.tree: number for number, instance in enumerate(self.view.instances)}
        trees = np.array([numbers[instance.tree] for instance in self.view.instances])[self.instances]
        pages, rows = np.unique(trees << 32 | self.pages, return_inverse=True)
        longest = np.zeros(len(pages), np.int64)
        np.maximum.at(longest, rows, self.chunk_counts)
        return int(longest.sum())

    def fits(self, room: Room) -> bool:
        return self.chunk_count <= room.ranked and (
            self.chunk_count <= room.resident or self.distinct_chunks <= room.resident
        )

    def split(self, room: Room) -> Iterator["Batch"]:
        """Batches that fit, and that between them own every page once, in the same order."""
        if self.fits(room):
            yield self
            return
        first, most_chunks = 0, min(room.ranked, room.resident * self.chunk_count / self.distinct_chunks)
        while first < len(self.pages):
            count = max(1, int(np.searchsorted(self.starts, self.starts[first] + most_chunks)) - first - 1)
            while not (part := self._with_uppers(first, first + count)).fits(room):
                if count == 1:
                    raise OverLimitError(part.chunk_count * CHUNK * 4 * max(i.tree.words for i in self.view.instances))
                count = count * 3 // 4
            yield part
            first += count

    def _with_uppers(self, first: int, end: int) -> "Batch":
        rows = added = np.arange(first, end)
        while len(added := np.setdiff1d(self.uppers[added], np.r_[rows, -1])):
            rows = np.union1d(rows, added)
        uppers = np.where(self.uppers[rows] < 0, -1, np.searchsorted(rows, self.uppers[rows]))
        columns = self.instances, self.pages, self.depths, self.first_chunks, self.chunk_counts, self.nodes
        instances, pages, depths, first_chunks, chunk_counts, nodes = (column[rows] for column in columns)
        owned = len(rows) - (end - first)
        return Batch(self.view, instances, pages, depths, first_chunks, chunk_counts, nodes, uppers, owned)


class VisiblePages:
    def __init__(self, view: View) -> None:
        self.view = view
        self._gains = [np.empty(len(instance.tree.pages), np.float32) for instance in view.instances]
        for index, (instance, gains) in enumerate(zip(view.instances, self._gains, strict=True)):
            cpu_device().launch(
                cpu_pages.bound_pages, len(gains), instance.tree.boxes, view.rows, index, gains, grain=_PAGE_GRAIN
            )

    def chunk_count(self, threshold: float) -> int:
        return sum(int(counts.sum()) for counts in self.prefixes(threshold))

    def fits(self, threshold: float, room: Room) -> bool:
        ranked, longest = 0, dict[Tree, np.ndarray]()
        for instance, counts in zip(self.view.instances, self.prefixes(threshold), strict=True):
            ranked += int(counts.sum())
            longest[instance.tree] = np.maximum(longest.get(instance.tree, counts), counts)
        return ranked <= room.ranked and sum(int(counts.sum()) for counts in longest.values()) <= room.resident

    def finest_within(self, room: Room, lowest: int = 0) -> int:
        """About the first of `THRESHOLDS`, from `lowest` on, at which the view fits."""
        if self.fits(THRESHOLDS[lowest], room):
            return lowest
        steps = range(lowest, len(THRESHOLDS), 8)
        step = bisect.bisect_left(steps, True, key=lambda index: self.fits(THRESHOLDS[index], room))
        return steps[min(step, len(steps) - 1)]

    def reached_at(self, batch: Batch) -> np.ndarray:
        """For each of a batch's chunks, the threshold below which it is needed."""
        values = np.empty(batch.chunk_count, np.float32)
        pages = np.repeat(batch.pages, batch.chunk_counts)
        for gains, (tree, chunks, places) in zip(self._gains, batch.chunks_by_instance, strict=True):
            codes = tree.ceilings[chunks].astype(np.int32)
            sizes = np.where(codes == LARGEST_CODE, np.float32(np.inf), ((codes << 13) + CODE_BIAS).view(np.float32))
            values[places] = sizes * gains[pages[places]]
        return values

    def batch(self, threshold: float) -> Batch:
        """Every node that some cut from this threshold up can hold."""
        parts, total = [np.empty((7, 0), np.int64)], 0
        for index, (instance, counts) in enumerate(zip(self.view.instances, self.prefixes(threshold), strict=True)):
            tree, pages = instance.tree, np.flatnonzero(counts)
            rows = np.full(len(counts) + 1, -1)  # the spare entry answers for "no upper page"
            rows[pages] = total + np.arange(len(pages))
            columns = pages, tree.depths[pages], tree.chunk_starts[pages], counts[pages], tree.pages["nodes"][pages]
            parts.append(np.stack([np.full(len(pages), index), *columns, rows[tree.pages["upper"][pages]]]))
            total += len(pages)
        table = np.concatenate(parts, axis=1)
        order = np.argsort(table[2], kind="stable")
        instances, pages, depths, first_chunks, chunk_counts, nodes, uppers = table[:, order]
        new_rows = np.full(total + 1, -1)
        new_rows[order] = np.arange(total)
        return Batch(self.view, instances, pages, depths, first_chunks, chunk_counts, nodes, new_rows[uppers])

    def prefixes(self, threshold: float) -> Iterator[np.ndarray]:
        """For each instance, how many chunks of each page are needed."""
        for instance, gains in zip(self.view.instances, self._gains, strict=True):
            tree, counts = instance.tree, np.empty(len(gains), np.int32)
            arguments = gains, tree.chunk_starts, tree.ceilings, float(threshold), counts
            cpu_device().launch(cpu_pages.count_prefixes, len(gains), *arguments, grain=_PAGE_GRAIN)
            yield counts
