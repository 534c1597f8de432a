"""Grafts: the splats that a clone adds, as a small tree in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.edits import Clone
from budgeted_gs.errors import BudgetedError
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import moved
from budgeted_gs.tree import merge
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layer.layers import Layer
from budgeted_gs.tree.layout import chunks_for
from budgeted_gs.tree.ordering import curve_order, splat_rows
from budgeted_gs.tree.paper import build_paper_pages
from budgeted_kernels.projection import ALPHA_MIN

MOST_CLONED = 4_000_000


def copies_for(clone: Clone, layers: Sequence[Layer]) -> Splats:
    degree, count = layers[0].tree.info.sh_degree, 0
    parts = [Splats.empty(0, degree)]
    for layer in layers:
        for splats, weights in layer.selected(clone.selection, degree):
            if (count := count + len(splats)) > MOST_CLONED:
                raise BudgetedError(f"A clone may copy up to {MOST_CLONED:,} splats; instance a capture for more")
            positions, opacities = moved(splats.positions, clone.move[:3]), splats.opacities * weights
            copies = replace(splats, positions=positions, opacities=opacities).graded(np.diag(clone.gains))
            parts.append(copies[opacities > ALPHA_MIN])
    splats = Splats.concatenate(parts)
    return splats[np.lexsort(splats.positions.T)]  # an order that no tree has a say in


class Graft(Tree):
    """It is built as the tree that it joins was, and is its builder's `PageSink`."""

    def __init__(self, splats: Splats, like: Tree, key: int) -> None:
        self.info, self.checksum = replace(like.info, splats=len(splats)), key
        self.words, self.grain, self.is_linked = like.words, like.grain, like.method == "merge"
        self._batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.page_count, device, rows = 0, cpu_device(), splat_rows(splats)
        box = np.array([splats.positions.min(axis=0), splats.positions.max(axis=0)])
        keys, order = curve_order(rows, "hilbert" if self.is_linked else "morton", box, device)
        if self.is_linked:
            blocks = (rows[order[start : start + merge.BLOCK]] for start in range(0, len(rows), merge.BLOCK))
            merge.MergeBuilder(self, self.info.sh_degree, self.grain, device).build(blocks)
        else:
            build_paper_pages(self, [(keys[order], rows[order])], rows, self.info)
        pages, self._chunks, ceilings = map(np.concatenate, zip(*self._batches, strict=True))
        pages["first_chunk"] = np.cumsum(chunks_for(pages["nodes"])) - chunks_for(pages["nodes"])
        self.ceilings, self._batches = ceilings.astype(np.uint16), []
        self._set_pages(pages)

    def add(self, pages: np.ndarray, chunks: np.ndarray, ceilings: np.ndarray) -> None:
        self._batches.append((pages, chunks, ceilings))
        self.page_count += len(pages)

    @property
    def index_bytes(self) -> int:
        return self.pages.nbytes + self._chunks.nbytes

    def read_chunks(self, first: int, out: np.ndarray) -> None:
        out[:] = self._chunks[first : first + len(out)]
