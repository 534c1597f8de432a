"""The indices of all the trees in use, end to end on the device, so that one kernel can cull any scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from budgeted_gs.device import Device, cpu_device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.recent import Recent
from budgeted_gs.tree.factree import Tree
from budgeted_kernels.cpu_forecasts import tabulate_pages
from budgeted_kernels.forecasts import PageCurves
from budgeted_kernels.nodes import CODE_BIAS, LARGEST_CODE
from budgeted_kernels.pages import PageRow

_KEPT_TABLES = 4  # viewports may show different captures

_part_curves: WeakKeyDictionary[Tree, np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PageTable:
    """A `PageRow` for each page of one list of instances."""

    rows: np.ndarray
    on_device: DeviceArray
    depth_counts: list[int]


class Index:
    """Chunks and pages are numbered through all the trees. It keeps no tree open."""

    def __init__(self, trees: Sequence[Tree], device: Device) -> None:
        self._device, self._tables = device, Recent[PageTable](_KEPT_TABLES)
        chunk_starts = np.cumsum([0, *(tree.chunk_count for tree in trees)]).tolist()
        page_starts = np.cumsum([0, *(len(tree.pages) for tree in trees)]).tolist()
        self.first_chunks = WeakKeyDictionary(zip(trees, chunk_starts, strict=False))
        self._first_pages = WeakKeyDictionary(zip(trees, page_starts, strict=False))
        self.chunk_count: int = chunk_starts[-1]
        if trees:
            self.host_ceilings = np.concatenate([_ceilings(tree) for tree in trees])
            self.ceilings = device.upload(self.host_ceilings)
            self.boxes = device.upload(np.concatenate([tree.boxes for tree in trees]))
            self.sections = device.upload(np.concatenate([tree.pages["sections"] for tree in trees]).ravel())
            self.curves = device.upload(np.concatenate([_curves(tree) for tree in trees]))

    @property
    def nbytes(self) -> int:
        arrays = (self.ceilings, self.boxes, self.sections, self.curves) if self.chunk_count else ()
        return sum(array.nbytes for array in (*arrays, *(table.rows for table in self._tables.values())))

    def table_of(self, trees: Sequence[Tree]) -> PageTable:
        return self._tables.get(tuple(self._first_pages[tree] for tree in trees), lambda: self._new_table(trees))

    def _new_table(self, trees: Sequence[Tree]) -> PageTable:
        parts, first_row = [], 0
        for view, tree in enumerate(trees):
            part, uppers = np.full((len(tree.pages), PageRow.WIDTH), -1, np.int32), tree.pages["upper"]
            part[:, PageRow.instance], part[:, PageRow.nodes] = view, tree.pages["nodes"]
            part[:, PageRow.shape] = self._first_pages[tree] + np.arange(len(part))
            part[:, PageRow.upper] = np.where(uppers < 0, -1, first_row + uppers)
            starts = self.first_chunks[tree] + tree.chunk_starts
            part[:, PageRow.first_chunk], part[:, PageRow.end_chunk] = starts[:-1], starts[1:]
            parts.append(part)
            first_row += len(part)
        depths = np.concatenate([tree.depths for tree in trees])
        order = np.argsort(depths, kind="stable")
        rows, new_rows = np.concatenate(parts)[order], np.r_[np.argsort(order), -1]  # the last answers for "none"
        rows[:, PageRow.upper] = new_rows[rows[:, PageRow.upper]]
        uppers, first_lowers = np.unique(rows[:, PageRow.upper], return_index=True)
        rows[uppers[uppers >= 0], PageRow.lower] = first_lowers[uppers >= 0]
        rows[:, PageRow.turn] = np.lexsort([np.random.default_rng(0).random(len(rows)), depths[order]])
        return PageTable(rows, self._device.upload(rows), np.bincount(depths).tolist())


def _ceilings(tree: Tree) -> np.ndarray:
    codes = tree.ceilings.astype(np.int32)
    sizes = ((codes << 13) + CODE_BIAS).view(np.float32) * (codes > 0)
    return np.where(codes == LARGEST_CODE, np.float32(np.inf), sizes)


def _curves(tree: Tree) -> np.ndarray:
    """Edits leave a page's forecast as it was, unless the page is gone."""
    for part in tree.parts:
        if part not in _part_curves:
            curves = _part_curves[part] = np.zeros((len(part.pages), PageCurves.WIDTH), np.float32)
            nodes, reaches = (np.ascontiguousarray(part.pages[name]) for name in ("nodes", "reach"))
            arguments = part.chunk_starts, nodes, _ceilings(part), reaches, curves
            cpu_device().launch(tabulate_pages, len(curves), *arguments, grain=256)
    return np.concatenate([_part_curves[part] for part in tree.parts]) * ~tree.is_gone[:, None]
