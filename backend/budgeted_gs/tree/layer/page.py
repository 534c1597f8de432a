"""One page's nodes in memory, while edits are applied to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.device.base import Kernel
from budgeted_gs.edits import Edit, Highlight, Recolour
from budgeted_gs.splats import Splats
from budgeted_gs.tree.factree import Tree, unpacked
from budgeted_gs.tree.layout import chunks_for
from budgeted_gs.tree.rules import TREE_RULES
from budgeted_kernels import cpu_editing
from budgeted_kernels.cpu_editing import GONE
from budgeted_kernels.moments import Moments
from budgeted_kernels.nodes import CHUNK, IN_UPPER_PAGE, LINK_BITS, NO_PARENT, OPACITY_RED, PARENT_SCALE_X, SIZE_REACH


class Guests(NamedTuple):
    """Nodes whose parents must be merged again in the page above."""

    places: np.ndarray  # in their own page
    words: np.ndarray  # a row for each
    states: np.ndarray


class Page:
    def __init__(self, tree: Tree, chunks: np.ndarray, count: int) -> None:
        self._tree, self.chunks, self.count = tree, chunks, count
        self.states = np.zeros(len(chunks) * CHUNK, np.uint8)
        fields = Moments.WIDTH + 3 * (tree.info.sh_degree + 1) ** 2
        self._scratch = np.empty((cpu_editing.SPARE_MOMENTS, fields), np.float32), np.empty((1, tree.words), np.int32)

    @staticmethod
    def read(tree: Tree, number: int, guests: int = 0) -> "Page":
        """With room for that many more nodes."""
        count = int(tree.pages["nodes"][number])
        chunks = np.empty((chunks_for(count + guests), tree.words, CHUNK), np.int32)
        tree.read_chunks(tree.chunk_starts[number], chunks[: chunks_for(count)])
        return Page(tree, chunks, count)

    @property
    def sizes(self) -> np.ndarray:
        return self._word(SIZE_REACH) & 0xFFFF

    @property
    def links(self) -> np.ndarray:
        return self._word(SIZE_REACH) >> 16 & LINK_BITS

    @property
    def parents(self) -> np.ndarray:
        return self._word(PARENT_SCALE_X) & 0xFFFF

    def words_at(self, places: np.ndarray) -> np.ndarray:
        return self.chunks[places // CHUNK, :, places % CHUNK]

    def splats(self, places: np.ndarray, sh_degree: int = 0) -> Splats:
        return unpacked(self.chunks, places, sh_degree)

    def apply(self, edits: Sequence[Edit], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """To the original splats at `places`. Returns the places of those that are left, and which are highlighted."""
        is_highlighted, splats = np.zeros(len(self.states), bool), None
        for edit in edits:
            splats = splats or self.splats(places)
            if not (weights := edit.selection.weights(splats)).any():
                continue
            splats = None
            if isinstance(edit, Recolour):
                self.recolour(places, edit.matrix, weights)
                is_highlighted[places] |= isinstance(edit, Highlight) & (weights > 0.5)
            else:
                self._launch(cpu_editing.fade_nodes, len(places), places.astype(np.int32), weights)
                places = places[self.states[places] & GONE == 0]
        return places, is_highlighted[places]

    def draft(self, edits: Sequence[Edit]) -> None:
        """Takes merged nodes for splats, and merges nothing. That is quick, and right only at full detail."""
        self.apply(edits, np.arange(self.count))
        self.chunks[:, OPACITY_RED] *= self.states.reshape(-1, CHUNK) & GONE == 0

    def recolour(self, places: np.ndarray, matrix: np.ndarray, weights: np.ndarray | None = None) -> None:
        weights = np.ones(len(places), np.float32) if weights is None else weights
        arguments = places.astype(np.int32), weights, matrix.astype(np.float32)
        self._launch(cpu_editing.recolour_nodes, len(places), *arguments)

    def take_in(self, guests: Guests) -> None:
        """After its own nodes, as if they were more of them."""
        places = self.count + np.arange(len(guests.places))
        self.chunks[places // CHUNK, :, places % CHUNK] = guests.words
        self.chunks[places // CHUNK, PARENT_SCALE_X, places % CHUNK] &= ~IN_UPPER_PAGE
        self.states[places], self.count = guests.states, self.count + len(places)

    def merge_again(self) -> None:
        firsts, siblings = np.full((2, self.count), -1, np.int32)
        lists = firsts, siblings, np.zeros(self.count, np.uint8)
        self._launch(cpu_editing.merge_again, 1, self.count, TREE_RULES.row(self._tree.grain), *lists)

    def guests(self) -> Guests:
        """For the page above: every child of each root that has a changed one."""
        parents = self.parents
        places = np.flatnonzero((parents >= IN_UPPER_PAGE) & (parents != NO_PARENT))
        has_changed = np.zeros(NO_PARENT, bool)
        has_changed[parents[places[self.states[places] != 0]]] = True
        places = places[has_changed[parents[places]]]
        return Guests(places, self.words_at(places), self.states[places])

    def _word(self, word: int) -> np.ndarray:
        return self.chunks[:, word].reshape(-1)[: self.count]

    def _launch(self, kernel: Kernel, count: int, *arguments: object) -> None:
        """On this thread alone, which has the scratch to itself."""
        cpu_device().launch(kernel, count, *arguments, *self._scratch, self.chunks, self.states, grain=count + 1)
