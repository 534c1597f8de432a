"""What c means, and the threshold that gives it.

In a `merge` tree, c is the picture's expected squared error in units of 10^-4: c = 1 aims at 40 dB, and each doubling
costs 3 dB. One threshold in pixels cannot promise that, because the errors of all the nodes in a pixel add up. So the
threshold is chosen for each view, from the count of merged nodes that each threshold would draw.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.schedule.pages import THRESHOLDS, Room, VisiblePages
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_kernels.nodes import CHUNK

# The squared error that a merged node adds to a picture, in units of c times pixels. The second term stands for all
# the merges beneath it. Fitted on views that no published figure uses.
_NODE_ERRORS = 8.0 * np.square(THRESHOLDS, dtype=np.float64) + 6.5 * THRESHOLDS**1.1
_THRESHOLD_PER_C = 4.0  # at most, so that a sparse picture does not spend all its error on a few blobs
_COARSEST_C = 1e9
_FIRST_GUESS = 2000  # chunks


@dataclass(frozen=True)
class Detail:
    threshold: float
    c: float  # in effect
    splats: int


class DetailSearch:
    """Ranks more and more of the trees until the answer is among what was ranked. Its guesses affect only speed."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._guesses: dict[bool, tuple[float, float, float]] = {}  # c, chunks at that c, and chunks for each splat

    def find(self, views: Sequence[VisiblePages], c: float, budget: float = math.inf, least: float = 0.0) -> Detail:
        """The coarsest cut that keeps the error within c, made coarser to fit the budget and the `least` threshold."""
        is_occluded = views[0].view.occlusion is not None
        last_c, last_chunks, chunks_per_splat = self._guesses.get(is_occluded, (math.nan, 0, 4 / CHUNK))
        for_detail = math.inf if c == 0 else last_chunks * min(last_c / c, 2) if last_c > 0 else _FIRST_GUESS
        chunks = max(min(budget * chunks_per_splat, for_detail) / len(views), 16)
        pixels, lowest = sum(pages.view.covered_pixels for pages in views), int(np.searchsorted(THRESHOLDS, least))
        while True:
            floor = max(pages.finest_within(Room(chunks), lowest) for pages in views)
            splats, merged = self._scheduler.cut_sizes(views, float(THRESHOLDS[floor]))
            details = np.maximum(_NODE_ERRORS * merged / pixels, THRESHOLDS / _THRESHOLD_PER_C)
            too_many, fine_enough = np.flatnonzero(splats[floor:] > budget), np.flatnonzero(details[floor:] <= c)
            if len(too_many) or len(fine_enough) or floor == lowest:
                break
            room = min(budget / max(splats[floor], 1), (details[floor] / c) ** 0.7 if c else math.inf)
            chunks *= min(max(1.25 * room, 1.3), 4)
        index = min(floor + max([0, *(too_many[-1:] + 1), *fine_enough[-1:]]), len(THRESHOLDS) - 1)
        detail = Detail(float(THRESHOLDS[index]), max(c, min(float(details[index]), _COARSEST_C)), int(splats[index]))
        needed = 1.1 * sum(pages.chunk_count(detail.threshold) for pages in views)
        self._guesses[is_occluded] = detail.c, needed, max(needed / max(detail.splats, 1), 2.5 / CHUNK)
        return detail
