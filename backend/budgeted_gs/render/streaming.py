"""Holding a preview to what fits in memory, and to what a short read can bring in."""

from collections.abc import Callable, Sequence

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.schedule.batches import Room, threshold_for_count
from budgeted_gs.schedule.choice import Choice
from budgeted_gs.schedule.pages import VisiblePages
from budgeted_gs.schedule.pool import Pool
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_kernels.pages import Gauge

LOADS_PER_PREVIEW = 3000  # chunks: a few tens of milliseconds from a warm disk


class Streaming:
    def __init__(self, scheduler: Scheduler, pool: Pool, device: Device) -> None:
        self._scheduler, self._pool, self._device = scheduler, pool, device
        self._loads = LOADS_PER_PREVIEW
        self._fitting = self._resident = 0.0  # thresholds, of the preview in hand

    def limit_for(self, views: Sequence[VisiblePages]) -> Callable[[Choice], float]:
        """Starts a preview. The function gives the least threshold that it may rank, or 0 if a floor is allowed."""
        self._fitting = self._resident = 0.0
        room = self._scheduler.room
        if not self._pool.holds_everything:
            room = room._replace(resident=room.resident / len(views))

        def limit(choice: Choice) -> float:
            self._fitting, self._resident = np.max([self._limits(pages, choice, room) for pages in views], axis=0)
            return float(max(self._fitting, self._resident))

        return limit

    def has_settled(self, threshold: float) -> bool:
        """Ends a preview. Reads grow until a picture settles, or viewports that evict each other never would."""
        settled = bool(self._resident <= self._fitting or threshold > 1.005 * self._resident)
        self._loads = LOADS_PER_PREVIEW if settled else 2 * self._loads
        return settled

    def _limits(self, pages: VisiblePages, choice: Choice, room: Room) -> tuple[float, float]:
        batch = self._scheduler.batch(pages, choice.floor)
        if batch.fits(room) and np.count_nonzero(self._pool.missing(batch.chunks)) <= self._loads:
            return 0.0, 0.0
        gains = self._device.download(pages.gauges)[batch.rows, Gauge.gain]
        needs = np.minimum(self._pool.index.host_ceilings[batch.chunks] * np.repeat(gains, batch.chunk_counts), 1e30)
        chunks, places = np.unique(batch.chunks, return_inverse=True)
        np.maximum.at(shared_needs := np.zeros(len(chunks), np.float32), places, needs)
        fitting = max(threshold_for_count(needs, room.ranked), threshold_for_count(shared_needs, room.resident))
        absent = shared_needs[self._pool.missing(chunks)]
        # Chunks that are needed from the very same threshold are all read, or the picture would never sharpen.
        last_read = threshold_for_count(absent, self._loads - 1)
        return fitting, float(absent[absent < last_read].max(initial=0))
