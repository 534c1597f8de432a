"""Cuts for views: their sizes at every threshold, and the nodes at one, projected or unpacked."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.device.base import Device, DeviceArray
from budgeted_gs.device.workspace import OverLimitError, Workspace
from budgeted_gs.schedule.pages import THRESHOLDS, Batch, Room, VisiblePages
from budgeted_gs.schedule.pool import Pool
from budgeted_gs.splats import Splats
from budgeted_kernels import gathering, selection
from budgeted_kernels.nodes import CHUNK, unpack_nodes
from budgeted_kernels.projection import PROJECTED_FIELDS
from budgeted_kernels.ranking import rank_pages
from budgeted_kernels.selection import BINS, GROUP, LAST_THRESHOLD

_RANK_SHARE = 0.4  # of the workspace, at most
_PROJECTED_SHARE = 0.35  # set aside when the size of a cut is not known beforehand
_MOST_CHUNKS = 1 << 22  # keeps candidates' numbers inside int32


@dataclass(eq=False)
class _Ranking:
    """A batch's nodes with their priorities, good for every threshold from `floor` up."""

    batch: Batch
    floor: float
    slots: DeviceArray
    chunk_views: DeviceArray
    views: DeviceArray
    priorities: DeviceArray
    ceilings: DeviceArray
    sizes: np.ndarray | None = None  # of its cuts at the last so many of `THRESHOLDS`, once they are counted

    def size_at(self, threshold: float) -> int | None:
        """Knowing it spares a GPU's host one wait."""
        index = int(np.searchsorted(THRESHOLDS, np.float32(min(threshold, LAST_THRESHOLD)))) - BINS
        if self.sizes is not None and -index <= len(self.sizes) and THRESHOLDS[index] == threshold:
            return int(self.sizes[index])
        return None

    @property
    def first_group(self) -> int:
        return int(self.batch.starts[self.batch.first_owned]) * CHUNK // GROUP

    @property
    def groups(self) -> int:
        return self.batch.chunk_count * CHUNK // GROUP - self.first_group

    @property
    def arguments(self) -> tuple[DeviceArray, ...]:
        return self.first_group, self.chunk_views, self.views, self.priorities, self.ceilings


@dataclass(frozen=True)
class Thinning:
    """The paper's strided subsampling: `kept` nodes, evenly spaced through a cut of `total`."""

    kept: int
    total: int


class Scheduler:
    """Results never depend on what is resident or on how the work had to be split."""

    def __init__(self, pool: Pool, space: Workspace) -> None:
        self._pool, self._space, self._device = pool, space, space.device
        self._last: _Ranking | None = None

    @property
    def room(self) -> Room:
        return Room(min(_MOST_CHUNKS, _RANK_SHARE * self._space.limit / (8 * CHUNK)), self._pool.capacity)

    def forget(self) -> None:
        self._last = None

    def cut_sizes(self, views: Sequence[VisiblePages], first: int) -> tuple[np.ndarray, np.ndarray]:
        """All nodes, and merged ones, in these views' cuts at each of `THRESHOLDS[first:]`."""
        device = self._device
        changes = self._space.array("changes", (2 * device.workers, BINS + 1 - first), np.int32)
        changes.fill(0)
        for pages in views:
            for ranking in self._rankings(pages, float(THRESHOLDS[first])):
                device.launch(selection.count_by_threshold, ranking.groups, *ranking.arguments, changes, grain=512)
        totals = device.download(changes).reshape(device.workers, 2, -1).sum(axis=0, dtype=np.int32)
        original, merged = np.cumsum(totals[:, :0:-1], axis=1, dtype=np.int32)[:, ::-1]
        sizes = original + merged
        if len(views) == 1 and self._last:
            self._last.sizes = sizes
        return sizes, merged

    def count(self, pages: VisiblePages, threshold: float) -> int:
        return sum(len(cut) for _, cut, _ in self._cuts(pages, threshold, None))

    def project(
        self, pages: VisiblePages, threshold: float, thinning: Thinning | None = None, colour_by_level: bool = False
    ) -> DeviceArray:
        """Rows of `budgeted_kernels.projection`, valid until the next call."""
        projected, count = None, 0
        stride = thinning.total / thinning.kept if thinning else 1.0
        for ranking, cut, is_whole in self._cuts(pages, threshold, thinning):
            if projected is None:
                room = _PROJECTED_SHARE * self._space.limit / (4 * PROJECTED_FIELDS)
                rows = len(cut) if is_whole else int(min(room, pages.chunk_count(threshold) * CHUNK))
                projected = self._space.array("projected", (rows, PROJECTED_FIELDS), np.float32)
            if count + len(cut) > len(projected):
                raise OverLimitError(int((count + len(cut)) * 4 * PROJECTED_FIELDS / _PROJECTED_SHARE))
            self._device.launch(
                gathering.project_cut,
                len(cut),
                cut,
                ranking.slots,
                ranking.chunk_views,
                self._pool.chunks,
                ranking.views,
                ranking.priorities,
                ranking.ceilings,
                float(threshold),
                stride,
                int(colour_by_level),
                projected[count:],
            )
            count += len(cut)
        assert projected is not None
        return projected[:count]

    def unpack(self, pages: VisiblePages, threshold: float, thinning: Thinning | None = None) -> list[Splats]:
        """The cut of each instance, in its capture's own coordinates."""
        device, xp, instances = self._device, self._device.xp, pages.view.instances
        parts = [[Splats.empty(0, instance.tree.info.sh_degree)] for instance in instances]
        for ranking, cut, _ in self._cuts(pages, threshold, thinning):
            owners, places = ranking.chunk_views[cut // CHUNK], ranking.slots[cut // CHUNK] * CHUNK + cut % CHUNK
            for index in np.unique(ranking.batch.instances).tolist():
                own = places[owners == index]
                columns = [xp.empty((len(own), *column.shape[1:]), np.float32) for column in parts[index][0].columns]
                device.launch(unpack_nodes, len(own), self._pool.chunks, own, *columns)
                parts[index].append(Splats(*map(device.download, columns)))
        return [Splats.concatenate(part) for part in parts]

    def _cuts(
        self, pages: VisiblePages, threshold: float, thinning: Thinning | None
    ) -> Iterator[tuple[_Ranking, DeviceArray, bool]]:
        device, xp, listed = self._device, self._device.xp, 0
        for ranking in self._rankings(pages, threshold):
            ends = self._space.array("ends", ranking.groups, np.int32)
            arguments, size = (*ranking.arguments, float(threshold), ends), ranking.size_at(threshold)
            device.launch(selection.list_cut, ranking.groups, *arguments, ends[:0], grain=1024)
            device.accumulate(ends)
            cut = self._space.array("cut", (int(ends[-1]) if len(ends) else 0) if size is None else size, np.int32)
            if len(cut):
                device.launch(selection.list_cut, ranking.groups, *arguments, cut, grain=1024)
            if thinning:
                first, end = (-(-n * thinning.kept // thinning.total) for n in (listed, listed + len(cut)))
                picks = xp.arange(first, end, dtype=np.int64) * thinning.total // thinning.kept - listed
                listed, cut = listed + len(cut), cut[picks]
            yield ranking, cut, ranking is self._last

    def _rankings(self, pages: VisiblePages, floor: float) -> Iterator[_Ranking]:
        if self._last and self._last.batch.view is pages.view and self._last.floor <= floor:
            yield self._last
            return
        self._last, whole = None, pages.batch(floor)
        for batch in whole.split(self.room):
            ranking = self._rank(batch, floor)
            self._last = ranking if batch is whole else None
            yield ranking

    def _rank(self, batch: Batch, floor: float) -> _Ranking:
        device, view = self._device, batch.view
        slots = np.empty(batch.chunk_count, np.int32)
        acquired = self._pool.acquire([(tree, chunks) for tree, chunks, _ in batch.chunks_by_instance])
        for (_, _, places), found in zip(batch.chunks_by_instance, acquired, strict=True):
            slots[places] = found
        priorities, ceilings = self._space.array("ranks", (2, batch.chunk_count * CHUNK), np.float32)
        pyramid = view.occlusion.pyramid if view.occlusion else priorities[:0]
        levels = view.occlusion.levels if view.occlusion else np.empty((0, 3), np.int32)
        tables = batch.table, slots, batch.chunk_instances, view.rows, view.crops, levels
        pages, slots, chunk_views, views, crops, levels = _upload_together(device, tables)
        arguments = pages, slots, self._pool.chunks, views, crops, pyramid, levels, float(floor), priorities, ceilings
        first = 0
        for count in np.bincount(batch.depths).tolist():
            device.launch(rank_pages, count, first, *arguments, grain=1)
            first += count
        return _Ranking(batch, floor, slots, chunk_views, views, priorities, ceilings)


def _upload_together(device: Device, tables: Sequence[np.ndarray]) -> list[DeviceArray]:
    """Tables of 32-bit values, in one transfer."""
    whole = device.upload(np.concatenate([table.ravel().view(np.int32) for table in tables]))
    bounds = itertools.pairwise(itertools.accumulate((table.size for table in tables), initial=0))
    return [whole[a:b].view(table.dtype).reshape(table.shape) for (a, b), table in zip(bounds, tables, strict=True)]
