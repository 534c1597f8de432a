"""Patches: how a mixed page differs from the file's."""

import tempfile
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layer.page import Guests, Page
from budgeted_gs.tree.layer.reach import Reach
from budgeted_gs.tree.layout import chunks_for
from budgeted_kernels.cpu_editing import GONE, RECOLOURED
from budgeted_kernels.nodes import CHUNK, DELETED, PARENT_SCALE_X

_BYTES_IN_MEMORY = 8 << 20
_BOUNDED = 128  # splats of a page


class Spill:
    """Holds the arrays of patches: in memory while they are few, and else in a temporary file that goes with them."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, *arrays: np.ndarray) -> "Kept":
        data = b"".join(array.tobytes() for array in arrays)
        with self._lock:
            try:
                start = self._file.seek(0, 2)
                self._file.write(data)
            except OSError as error:
                raise BudgetedError(f"A large edit needs room in the temporary folder: {error.strerror}") from error
        return Kept(self, start, len(data), [(array.dtype, array.shape) for array in arrays])

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Kept:
    spill: Spill
    start: int
    size: int
    layout: list[tuple[np.dtype, tuple[int, ...]]]

    def load(self) -> list[np.ndarray]:
        data, offset, arrays = self.spill.read(self.start, self.size), 0, []
        for dtype, shape in self.layout:
            arrays.append(np.ndarray(shape, dtype, data, offset))
            offset += arrays[-1].nbytes
        return arrays


@dataclass(frozen=True, eq=False)
class Patch:
    changes: Kept  # the words of the nodes that changed, their places, and a bit for each node that is gone
    guests: Kept
    ceilings: dict[int, np.ndarray]  # of chunks, by page: this one and its lower ones, where a switch size has risen
    deleted: int  # of the original splats that it answers for
    highlighted: int
    bounds: np.ndarray  # (2, 3) around a sample of those that are left

    def apply(self, chunks: np.ndarray, skipped: int) -> None:
        """To a run of the page's chunks, after the first `skipped`."""
        words, places, gone = self.changes.load()
        first, end = skipped * CHUNK, (skipped + len(chunks)) * CHUNK
        own = slice(*np.searchsorted(places, [first, end]))
        chunks[places[own] // CHUNK - skipped, :, places[own] % CHUNK] = words[own]
        is_gone = np.unpackbits(gone[first // 8 : end // 8]).view(bool).reshape(-1, CHUNK)
        np.copyto(chunks[:, PARENT_SCALE_X], DELETED, where=is_gone)


def make_patch(tree: Tree, number: int, reach: Reach, below: Mapping[int, Patch], spill: Spill) -> Patch:
    """`below` has the patches of the page's mixed lower pages."""
    is_leaf = reach.outline.is_leaf[number]
    lowers = [] if is_leaf else reach.outline.lowers(number).tolist()
    guests = {lower: Guests(*below[lower].guests.load()) for lower in lowers if reach.is_mixed[lower]}
    page = Page.read(tree, number, sum(len(some.places) for some in guests.values()))
    count, sizes, is_judged = page.count, page.sizes, page.sizes == 0

    for link, lower in enumerate(lowers if tree.is_linked else (), 1):
        if lower not in guests:  # its roots fare as it does, and are counted with it
            roots = np.flatnonzero(page.links == link)
            is_judged[roots] = False
            if reach.is_gone[lower]:
                page.states[roots] = GONE
            elif reach.versions[lower]:
                page.recolour(roots, reach.wash_of(lower).matrix)
    originals = np.flatnonzero(is_judged)
    left, is_highlighted = page.apply(reach.edits_at(np.array([number, *lowers])), originals)
    for some in guests.values():
        page.take_in(some)
    page.merge_again()

    states = page.states[: chunks_for(count) * CHUNK].copy()
    states[count:] = 0
    changed = np.flatnonzero((states != 0) & (states & GONE == 0))
    centres = page.words_at(left[:: len(left) // _BOUNDED + 1])[:, :3].view(np.float32).T
    bounds = np.array([centres.min(axis=1, initial=np.inf), centres.max(axis=1, initial=-np.inf)])
    ceilings = _risen_ceilings(page, number, sizes, guests) if (states & RECOLOURED).any() else {}
    changes = spill.keep(page.words_at(changed), changed.astype(np.int32), np.packbits(states & GONE))
    counts = len(originals) - len(left), int(is_highlighted.sum())
    return Patch(changes, spill.keep(*page.guests()), ceilings, *counts, bounds)


def _risen_ceilings(page: Page, number: int, old_sizes: np.ndarray, guests: dict[int, Guests]) -> dict[int, np.ndarray]:
    """A view must read a node as soon as it would split its parent, which may now be sooner."""
    count, parents = len(old_sizes), page.parents
    risen = np.r_[np.where(page.sizes[:count] > old_sizes, page.sizes[:count], 0), 0].astype(np.uint16)
    wanted, found = risen[np.minimum(parents, count)], {}
    for owner, places in {number: np.arange(count), **{lower: some.places for lower, some in guests.items()}}.items():
        ceilings = np.zeros(chunks_for(places.max(initial=-1) + 1), np.uint16)
        np.maximum.at(ceilings, places // CHUNK, wanted[: len(places)])
        found[owner], wanted = np.maximum.accumulate(ceilings[::-1])[::-1], wanted[len(places) :]
    return found
