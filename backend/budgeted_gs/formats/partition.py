"""Dividing a capture in space, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from budgeted_gs.formats.writing import columns_in, in_runs
from budgeted_gs.splats import Capture, Splats

SAMPLE_STEP = 61


class Leaves:
    """A balanced k-d tree, stored as a heap. `points` is a sample of the `splats` that its leaves are to share."""

    def __init__(self, points: np.ndarray, splats: int, leaf_splats: int) -> None:
        self.depth = max(0, math.ceil(math.log2(max(splats, 1) / leaf_splats)))
        self.count = 1 << self.depth
        self._axes, self._cuts = np.zeros(self.count, np.intp), np.zeros(self.count, np.float32)
        groups = {1: points}
        for node in range(1, self.count):
            points = groups.pop(node)
            if len(points):
                self._axes[node] = np.ptp(np.quantile(points, [0.02, 0.98], axis=0), axis=0).argmax()
                self._cuts[node] = np.median(points[:, self._axes[node]])
            above = points[:, self._axes[node]] > self._cuts[node]
            groups[2 * node], groups[2 * node + 1] = points[~above], points[above]

    def find(self, positions: np.ndarray) -> np.ndarray:
        nodes, rows = np.ones(len(positions), np.intp), np.arange(len(positions))
        for _ in range(self.depth):
            nodes = 2 * nodes + (positions[rows, self._axes[nodes]] > self._cuts[nodes])
        return nodes - self.count


def sampled_positions(capture: Capture, step: int = SAMPLE_STEP) -> np.ndarray:
    return np.concatenate([np.empty((0, 3)), *(batch.positions[::step].copy() for batch in capture.batches())])


def grouped(capture: Capture, group_of: Callable[[Splats], np.ndarray], folder: Path) -> Iterator[tuple[int, Splats]]:
    """Each group that has splats, in order. The others wait in a nameless file in `folder`."""
    groups = set[int]()
    with columns_in(folder) as spool:
        for run in in_runs(capture.batches(), capture.info, 1 << 18):
            for group, places in places_by(group_of(run)):
                groups.add(group)
                for index, column in enumerate(run[places].columns):
                    spool.add(f"{group} {index}", column)
        for group in sorted(groups):
            yield group, Splats(*(np.concatenate(list(spool.read(f"{group} {index}"))) for index in range(5)))


def places_by(groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each number among them, in order, with the places that have it."""
    order = np.argsort(groups, kind="stable")
    for places in np.split(order, 1 + np.flatnonzero(np.diff(groups[order]))):
        yield int(groups[places[0]]), places
