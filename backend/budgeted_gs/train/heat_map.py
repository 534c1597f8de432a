"""A capture coloured by its redundancy."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from budgeted_gs.fit.redundancy import theta_map
from budgeted_gs.fit.rows import splats_of, with_degree
from budgeted_gs.progress import Progress, silent
from budgeted_gs.splats import CaptureInfo, Splats
from budgeted_gs.tree import cache
from budgeted_gs.tree.build import build_tree
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.harmonics import SH_DC

# For 1, 2, 4, 8 and 16 layers.
_RAMP = np.array([(0.1, 0.25, 0.85), (0.1, 0.75, 0.8), (0.45, 0.85, 0.2), (1, 0.7, 0.1), (0.9, 0.1, 0.1)])


def theta_tree(tree: Tree, *, progress: Progress = silent) -> Tree:
    """The same splats, from blue where they make one layer to red where they make 16 or more. It is cached."""
    key = f"theta {tree.checksum} {tree.info}", ""
    return cache.fetch(*key) or cache.store(*key, lambda path: build_tree(_HeatMap(tree), path, progress=progress))


@dataclass
class _HeatMap:
    tree: Tree
    name: str = "heat map"
    notes: list[str] = field(default_factory=list)

    @property
    def info(self) -> CaptureInfo:
        return replace(self.tree.info, sh_degree=0)

    def batches(self) -> Iterator[Splats]:
        for splats in self.tree.batches():
            rows = with_degree(splat_rows(splats), 0)
            doublings = -np.log2(theta_map(rows))
            heat = np.column_stack([np.interp(doublings, range(len(_RAMP)), channel) for channel in _RAMP.T])
            light = 0.55 + 0.45 * np.clip(0.5 + SH_DC * splats.sh[:, 0].mean(axis=1, keepdims=True), 0, 1)
            yield replace(splats_of(rows), sh=(heat * light - 0.5)[:, None] / SH_DC)
