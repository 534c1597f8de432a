"""The chunks that a view needs, as the host sees them when it reads them from disk or splits the work to fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from budgeted_gs.device.workspace import OverLimitError
from budgeted_gs.schedule.index import PageTable
from budgeted_kernels.pages import PageRow


class Room(NamedTuple):
    """In chunks: those of every instance are ranked, but instances of one tree share the resident ones."""

    ranked: float
    resident: float
    chunk_bytes: int


@dataclass(frozen=True, eq=False)
class Batch:
    """Page prefixes, upper pages first. Those before `first_owned` are here only because later ones hang from them."""

    table: PageTable
    rows: np.ndarray
    chunk_counts: np.ndarray
    first_owned: int = 0

    @staticmethod
    def of(table: PageTable, ends: np.ndarray) -> "Batch":
        """From the running total of the chunks that each page needs."""
        counts = np.diff(ends, prepend=0)
        return Batch(table, rows := np.flatnonzero(counts), counts[rows])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each page's first chunk in the batch, and the total."""
        return np.r_[0, np.cumsum(self.chunk_counts)]

    @property
    def chunk_count(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def chunks(self) -> np.ndarray:
        """Their numbers in the index."""
        shifts = self.table.rows[self.rows, PageRow.first_chunk] - self.starts[:-1]
        return np.repeat(shifts, self.chunk_counts) + np.arange(self.chunk_count)

    @property
    def ends(self) -> np.ndarray:
        counts = np.zeros(len(self.table.rows), np.int32)
        counts[self.rows] = self.chunk_counts
        return np.cumsum(counts, dtype=np.int32)

    @cached_property
    def distinct_chunks(self) -> int:
        pages, places = np.unique(self.table.rows[self.rows, PageRow.first_chunk], return_inverse=True)
        longest = np.zeros(len(pages), np.int64)
        np.maximum.at(longest, places, self.chunk_counts)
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
        while first < len(self.rows):
            count = max(1, int(np.searchsorted(self.starts, self.starts[first] + most_chunks)) - first - 1)
            while not (part := self._with_uppers(first, first + count)).fits(room):
                if count == 1:
                    raise OverLimitError(part.chunk_count * room.chunk_bytes)
                count = count * 3 // 4
            yield part
            first += count

    def _with_uppers(self, first: int, end: int) -> "Batch":
        rows = added = self.rows[first:end]
        while len(added := np.setdiff1d(np.intersect1d(self.table.rows[added, PageRow.upper], self.rows), rows)):
            rows = np.union1d(rows, added)
        counts = self.chunk_counts[np.searchsorted(self.rows, rows)]
        return replace(self, rows=rows, chunk_counts=counts, first_owned=len(rows) - (end - first))


def threshold_for_count(needs: np.ndarray, count: float) -> float:
    """The least at which no more than `count` chunks are needed, given the threshold under which each one is."""
    if count >= len(needs):
        return 0.0
    place = len(needs) - 1 - math.floor(count)
    return float(np.partition(needs, place)[place])
