"""What c means, and the threshold that gives it.

In a `merge` tree, c is the picture's expected squared error in units of 10^-4: c = 1 aims at 40 dB, and each doubling
costs 3 dB. One threshold in pixels cannot promise that, because the errors of all the nodes in a pixel add up. So the
threshold is chosen for each view, from the count of merged nodes that each threshold would draw.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from budgeted_gs.schedule.pages import THRESHOLDS, Room, VisiblePages
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_kernels.nodes import CHUNK

# The squared error that a merged node adds to a picture, in units of c times pixels. The second term stands for all
# the merges beneath it. Fitted on views that no published figure uses.
_NODE_ERRORS = 8.0 * np.square(THRESHOLDS, dtype=np.float64) + 6.5 * THRESHOLDS**1.1
_LEAST_C = THRESHOLDS / np.float64(4)  # so that a sparse picture does not spend all its error on a few blobs
_COARSEST_C = 1e9

# A ranking that stops short is wasted, and one that goes too deep is only a little slower.
_LEAST_MARGIN, _RETRY_MARGIN, _MOST_MARGIN = 1.06, 1.5, 2.0
_FIRST_SPLATS, _FIRST_CHUNKS_PER_SPLAT = 100_000, 8 / CHUNK
_GROWTH = 4  # in chunks, at most, from one ranking to the next


@dataclass(frozen=True)
class Detail:
    threshold: float
    c: float  # in effect
    splats: int


class _Last(NamedTuple):
    detail: Detail
    frame_size: float  # thresholds are in pixels
    chunks: int
    margin: float  # by which recent guesses have been off, as a factor


class DetailSearch:
    """Ranks more and more of the trees until the answer is among what was ranked. Its guesses affect only speed."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._last: dict[bool, _Last] = {}  # occlusion passes keep their own

    def find(self, views: Sequence[VisiblePages], c: float, budget: float = math.inf, least: float = 0.0) -> Detail:
        """The coarsest cut that keeps the error within c, made coarser to fit the budget and the `least` threshold."""
        is_occluded, frame_size = views[0].view.occlusion is not None, views[0].view.camera.width
        pixels, lowest = sum(pages.view.covered_pixels for pages in views), int(np.searchsorted(THRESHOLDS, least))
        guess, margin, chunks = 0.0, _MOST_MARGIN, _FIRST_CHUNKS_PER_SPLAT * min(budget, _FIRST_SPLATS)
        if last := self._last.get(is_occluded):
            guess = _extrapolated(last.detail, c, budget) * frame_size / last.frame_size
            margin, chunks = last.margin, _GROWTH * last.chunks * min(budget / max(last.detail.splats, 1), 1)
        aim = guess / margin
        for attempt in itertools.count(1):
            floor = _floor(views, aim, chunks, lowest)
            splats, merged = self._scheduler.cut_sizes(views, floor)
            details = np.maximum(_NODE_ERRORS[floor:] / pixels * merged, _LEAST_C[floor:])
            too_many, fine_enough = np.flatnonzero(splats > budget), np.flatnonzero(details <= c)
            if len(too_many) or len(fine_enough) or floor == lowest:
                break
            reached = Detail(float(THRESHOLDS[floor]), float(details[0]), int(splats[0]))
            aim = _extrapolated(reached, c, budget) / _RETRY_MARGIN**attempt
            chunks = _GROWTH * max(chunks, _chunks(views, reached.threshold), 1)
        step = min(max([0, *(too_many[-1:] + 1), *fine_enough[-1:]]), len(splats) - 1)
        in_effect = max(c, min(float(details[step]), _COARSEST_C))
        detail = Detail(float(THRESHOLDS[floor + step]), in_effect, int(splats[step]))
        miss = max(guess / detail.threshold, detail.threshold / guess) if guess and detail.threshold else _MOST_MARGIN
        margin = min(max(_LEAST_MARGIN * miss**2, margin**0.85), _MOST_MARGIN)
        self._last[is_occluded] = _Last(detail, frame_size, _chunks(views, detail.threshold), margin)
        return detail


def _extrapolated(known: Detail, c: float, budget: float) -> float:
    """About the threshold that meets c and the budget."""
    return known.threshold * max(known.splats / budget, (c / known.c) ** 0.8 if known.c else 0.0)


def _floor(views: Sequence[VisiblePages], aim: float, most_chunks: float, lowest: int) -> int:
    """The first of `THRESHOLDS` to rank for. Near the original splats, ranking them too costs little more."""
    floor = max(int(np.searchsorted(THRESHOLDS, np.float32(min(aim, 1e30)), "right")) - 1, lowest)
    floor = max(pages.finest_within(Room(max(most_chunks / len(views), 16)), floor) for pages in views)
    return lowest if _chunks(views, THRESHOLDS[lowest]) <= 1.005 * _chunks(views, THRESHOLDS[floor]) else floor


def _chunks(views: Sequence[VisiblePages], threshold: float) -> int:
    return sum(pages.chunk_count(threshold) for pages in views)
