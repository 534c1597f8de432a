"""The resident chunks of all trees: a fixed pool on the device, filled from disk and emptied oldest first."""

import itertools
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from budgeted_gs.device import Device, cpu_device
from budgeted_gs.tree.factree import Tree
from budgeted_kernels.cpu_pages import count_missing
from budgeted_kernels.nodes import CHUNK

_STAGED_CHUNKS = 64


class Pool:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._serials = itertools.count(1)
        self._trees: WeakKeyDictionary[Tree, tuple[int, np.ndarray]] = WeakKeyDictionary()
        self._clock = 0
        self.resize(0, 0)

    @property
    def capacity(self) -> int:
        return len(self._owners)

    @property
    def holds_everything(self) -> bool:
        return self.capacity >= sum(tree.chunk_count for tree in self._trees)

    @property
    def reserved(self) -> int:
        return self.chunks.nbytes

    @property
    def held(self) -> int:
        """The CPU backs a slot with memory only once it has been written."""
        return self.reserved if self._device.is_gpu else int(np.count_nonzero(self._owners)) * self.chunks[:1].nbytes

    @property
    def index_bytes(self) -> int:
        return sum(tree.index_bytes + slots.nbytes for tree, (_, slots) in self._trees.items())

    def register(self, trees: Iterable[Tree]) -> None:
        for tree in [tree for tree in self._trees if tree.closed]:
            del self._trees[tree]
        for tree in trees:
            if tree not in self._trees:
                self._trees[tree] = next(self._serials) << 32, np.zeros(tree.chunk_count, np.int32)

    def better_size(self, share: float) -> tuple[int, int] | None:
        """Slots and words that suit the trees still in use and about `share` bytes, unless the present ones will do."""
        words = max((tree.words for tree in self._trees), default=1)
        everything = sum(tree.chunk_count for tree in self._trees)
        affordable = int(share // (words * CHUNK * 4))
        too_small = self.capacity < min(everything, 0.85 * affordable) or self.chunks.shape[1] < words
        if too_small or self.reserved > 1.05 * share or self.capacity > 4 * everything:
            return min(everything, affordable), words
        return None

    def missing(self, tree: Tree, chunks: np.ndarray) -> np.ndarray:
        serial, slots = self._trees[tree]
        return self._owners[np.minimum(slots[chunks], self.capacity - 1)] != serial + chunks

    def count_missing(self, tree: Tree, prefixes: np.ndarray) -> int:
        """Among the first so many chunks of each page."""
        (serial, slots), total = self._trees[tree], np.zeros(1, np.int32)
        cpu_device().launch(count_missing, 1, tree.chunk_starts, prefixes, slots, self._owners, serial >> 32, total)
        return int(total[0])

    def acquire(self, wanted: list[tuple[Tree, np.ndarray]]) -> list[np.ndarray]:
        """Makes chunks resident, all at once, and gives their slots. They must fit."""
        self._clock += 1
        for tree, chunks in wanted:
            self._last_used[self._trees[tree][1][chunks[~self.missing(tree, chunks)]]] = self._clock
        for tree, chunks in wanted:
            if len(absent := chunks[self.missing(tree, chunks)]):
                self._load(tree, np.sort(absent))
        return [self._trees[tree][1][chunks] for tree, chunks in wanted]

    def _load(self, tree: Tree, chunks: np.ndarray) -> None:
        serial, slots = self._trees[tree]
        age_and_slot = self._last_used << 32 | np.arange(self.capacity)
        free = np.sort(np.partition(age_and_slot, len(chunks) - 1)[: len(chunks)] & 0xFFFFFFFF)
        staging = np.empty((_STAGED_CHUNKS, tree.words, CHUNK), np.int32)
        for start in range(0, len(chunks), _STAGED_CHUNKS):
            part, into = chunks[start : start + _STAGED_CHUNKS], free[start : start + _STAGED_CHUNKS]
            breaks = [0, *(np.flatnonzero(np.diff(part) != 1) + 1).tolist(), len(part)]
            for first, end in itertools.pairwise(breaks):
                tree.read_chunks(part[first], staging[first:end])
            self.chunks[self._device.upload(into), : tree.words] = self._device.upload(staging[: len(part)])
            self._owners[into], self._last_used[into], slots[part] = serial + part, self._clock, into

    def resize(self, capacity: int, words: int) -> None:
        """Empties the pool."""
        self.chunks = self._device.xp.empty((0, 0, CHUNK), np.int32)
        self._owners = np.zeros(0, np.int64)
        self._device.trim()
        self.chunks = self._device.allocate(capacity * words * CHUNK * 4).view(np.int32).reshape(capacity, words, CHUNK)
        self._owners = np.zeros(capacity, np.int64)  # a tree's serial plus the chunk's number
        self._last_used = np.zeros(capacity, np.int64)
