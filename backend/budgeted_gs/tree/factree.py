"""Reading a .factree file, and checking all that is read."""

import json
import math
import struct
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from deflate import crc32

from budgeted_gs.device import cpu_device
from budgeted_gs.errors import DamagedTreeError, FileError
from budgeted_gs.limits import MAX_SPLATS
from budgeted_gs.splats import BATCH_ROWS, COLMAP_UP, CaptureInfo, Splats, Vector
from budgeted_gs.tree import handles
from budgeted_gs.tree.grain import grain_of
from budgeted_gs.tree.layout import (
    CHUNK_RECORD,
    HEADER,
    MAGIC,
    METHODS,
    PAGE_RECORD,
    PAGE_RECORD_1,
    VERSION,
    Method,
    chunks_for,
    fill_sections,
)
from budgeted_kernels.nodes import (
    CHUNK,
    DELETED,
    IN_UPPER_PAGE,
    PARENT_SCALE_X,
    SIZE_REACH,
    unpack_nodes,
    words_per_node,
)

_DEEPEST = 16
_GRAIN_SAMPLE, _SAMPLED_IN_A_CHUNK = 8192, 32


class Tree:
    """An open .factree. Only its index is in memory. As a `Capture`, it gives back the original splats."""

    highlighted = 0  # splats, by a `Highlight` among its edits
    is_exact = True  # unless it is a draft of some edits

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.name = str(path)
        self.source: Path | None = None  # the capture that it was loaded as
        self._absolute, self._owner = self.path.absolute(), object()
        self._close = weakref.finalize(self, handles.release, self._owner)
        self.on_damage: Callable[[], None] = lambda: None  # lets the cache know that it must rebuild this file
        try:
            self._read_index()
        except OSError as error:
            self.close()
            raise FileError(path, f"cannot be read: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError, struct.error) as error:
            self.close()
            raise DamagedTreeError(path, f"is damaged: {error}") from error

    def close(self) -> None:
        self._close()

    @property
    def closed(self) -> bool:
        return not self._close.alive

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    @property
    def base(self) -> "Tree":
        """Without any edits."""
        return self

    @property
    def parts(self) -> Sequence["Tree"]:
        """The unedited trees whose pages it has, in their order."""
        return [self]

    @property
    def chunk_count(self) -> int:
        return len(self.ceilings)

    @cached_property
    def body_size(self) -> float:
        return float(np.linalg.norm(np.ptp(self.body_bounds, axis=0)))

    @property
    def index_bytes(self) -> int:
        return sum(
            a.nbytes for a in (self.pages, self.boxes, self.ceilings, self._crcs, self.depths, self.chunk_starts)
        )

    @cached_property
    def grain(self) -> float:
        """A version 1 file does not state it, so there it is measured on a sample."""
        sample = self.sample(_GRAIN_SAMPLE)
        return grain_of(sample.scales, sample.opacities)

    def sample(self, count: int) -> Splats:
        """About `count` of the original splats, from chunks spread through the file."""
        used = np.flatnonzero(self._filled)
        looks = len(used) if self.info.splats <= count else count // _SAMPLED_IN_A_CHUNK + 1
        numbers = used[np.unique(np.linspace(0, len(used) - 1, looks).astype(int))]
        chunk, parts = np.empty((1, self.words, CHUNK), np.int32), [Splats.empty(0, self.info.sh_degree)]
        step = max(1, self.info.splats * len(numbers) // max(len(used) * count, 1))
        for number in numbers.tolist():
            self.read_chunks(number, chunk)
            parts.append(
                self._originals(chunk, (np.arange(CHUNK) < self._filled[number]) & (np.arange(CHUNK) % step == 0))
            )
        return Splats.concatenate(parts)

    @cached_property
    def _filled(self) -> np.ndarray:
        """The nodes in each chunk."""
        filled, used = np.full(self.chunk_count, CHUNK, np.int16), self.pages["nodes"] > 0
        filled[self.chunk_starts[1:][used] - 1] = (self.pages["nodes"][used] - 1) % CHUNK + 1
        return filled * ~np.repeat(self.is_gone, np.diff(self.chunk_starts))

    def read_chunks(self, first: int, out: np.ndarray) -> None:
        """Fills a contiguous (count, words, CHUNK) int32 array, and checks it."""
        if self.closed:
            raise FileError(self.path, "has been closed")
        try:
            missing = self._read_into(HEADER.size + int(first) * self.words * CHUNK * 4, out.reshape(-1).view(np.uint8))
        except FileNotFoundError as error:
            raise DamagedTreeError(self.path, "the tree has gone") from error
        except OSError as error:
            raise FileError(self.path, f"cannot be read: {error.strerror}") from error
        if missing or [crc32(chunk) for chunk in out] != self._crcs[first : first + len(out)].tolist():
            self.on_damage()
            raise DamagedTreeError(self.path, "is damaged: a block of nodes fails its checksum")

    def verify(self) -> None:
        """Reads the whole file against its checksums."""
        for _ in self._chunk_runs():
            pass

    def batches(self) -> Iterator[Splats]:
        for first, chunks in self._chunk_runs():
            is_node = np.arange(CHUNK) < self._filled[first : first + len(chunks), None]
            if len(splats := self._originals(chunks, is_node)):
                yield splats

    def _originals(self, chunks: np.ndarray, is_node: Any) -> Splats:
        is_left = chunks[:, PARENT_SCALE_X] & 0xFFFF != DELETED
        places = np.flatnonzero(is_node & is_left & (chunks[:, SIZE_REACH] & 0xFFFF == 0))
        return unpacked(chunks, places, self.info.sh_degree)

    def _chunk_runs(self) -> Iterator[tuple[int, np.ndarray]]:
        buffer = np.empty((2 * BATCH_ROWS // CHUNK, self.words, CHUNK), np.int32)
        for first in range(0, self.chunk_count, len(buffer)):
            chunks = buffer[: self.chunk_count - first]
            if self._filled[first : first + len(chunks)].any():
                self.read_chunks(first, chunks)
                yield first, chunks

    def _read_into(self, offset: int, out: Any) -> int:
        return handles.read_into(self._owner, self._absolute, offset, memoryview(out))

    def _read_index(self) -> None:
        size = self._absolute.stat().st_size
        self._read_into(0, header := bytearray(min(size, HEADER.size)))
        if not header.startswith(MAGIC):
            raise DamagedTreeError(self.path, "is not a .factree file")
        _require(len(header) == HEADER.size, "it is cut short")
        _, version, crc, offset, page_count, chunk_count, text_size = HEADER.unpack(header)
        if version > VERSION:
            raise FileError(
                self.path, f"has format version {version}, from a newer Budgeted GS; this one reads {VERSION}"
            )
        _require(version > 0, "it has no format version")
        page_record = PAGE_RECORD if version > 1 else PAGE_RECORD_1
        pages_size, chunks_size = page_count * page_record.itemsize, chunk_count * CHUNK_RECORD.itemsize
        _require(size >= offset + pages_size + chunks_size + text_size, "it is cut short")
        _require(size == offset + pages_size + chunks_size + text_size, "its length does not match its header")
        self._read_into(offset, index := bytearray(size - offset))
        _require(crc32(index) == crc, "its index fails its checksum")
        self.checksum: int = crc  # covers every chunk's own
        self._read_facts(json.loads(index[pages_size + chunks_size :]))
        _require(offset == HEADER.size + chunk_count * self.words * CHUNK * 4, "its nodes do not fill it")
        chunks = np.frombuffer(index, CHUNK_RECORD, chunk_count, pages_size)
        self.ceilings, self._crcs = chunks["ceiling"].copy(), chunks["crc"].copy()
        pages = np.zeros(page_count, PAGE_RECORD)
        pages[list(page_record.names or ())] = np.frombuffer(index, page_record, page_count)
        if version == 1:
            fill_sections(pages)
        self._set_pages(pages)
        _require(0 < self.info.splats <= min(MAX_SPLATS, pages["nodes"].sum()), "its splat count is impossible")
        self.is_linked: bool = version > 1 and self.method == "merge"  # roots say which lower page they belong to

    def _read_facts(self, facts: Any) -> None:
        def vector(numbers: Any) -> tuple[float, float, float]:
            x, y, z = map(float, numbers)
            _require(math.isfinite(x + y + z), "a vector is not finite")
            return x, y, z

        up = facts["up"] and vector(facts["up"])
        epsg = int(facts["epsg"]) if facts.get("epsg") else None
        counts = int(facts["splats"]), int(facts["sh_degree"])
        self.info = CaptureInfo(*counts, bool(facts["antialiased"]), vector(facts["origin"]), up, epsg)
        self.method: Method = facts["method"]
        low, high = facts["body_bounds"]
        self.body_bounds = np.array([vector(low), vector(high)])
        if "grain" in facts:
            self.grain = float(facts["grain"])
            _require(0 <= self.grain < math.inf, "its grain is impossible")
        self.usual_ups: Sequence[Vector] = [*map(vector, facts.get("usual_ups") or [COLMAP_UP])]
        self.notes = [str(note) for note in facts["notes"]]
        _require(0 <= self.info.sh_degree <= 3 and self.method in METHODS, "its SH degree or method is unknown")
        self.words = words_per_node(self.info.sh_degree)

    def _set_pages(self, pages: np.ndarray) -> None:
        """Kernels do not check their indices, so everything that they rely on is checked here."""
        self.pages, nodes, upper = pages, pages["nodes"], pages["upper"]
        _require(len(pages) > 0 and nodes.min() >= 0 and nodes.max() < IN_UPPER_PAGE, "a page has an impossible size")
        self.chunk_starts = np.r_[0, np.cumsum(chunks_for(nodes))]
        in_order = (self.chunk_starts[:-1] == pages["first_chunk"]).all() and self.chunk_starts[-1] == self.chunk_count
        _require(in_order, "its pages do not match its nodes")
        _require(upper.min() >= -1 and upper.max() < len(pages), "a page hangs from one that is missing")
        self.boxes = np.column_stack([pages["centre"], pages["half"], pages["reach"]])  # each a `PageBox`
        self.depths, above = np.zeros(len(pages), np.int8), upper
        for _ in range(_DEEPEST):
            self.depths += above >= 0
            above = np.where(above >= 0, upper[above], -1)
        _require(above.max() < 0, "its pages form a loop")
        # Edits change these. Pages of trees with one base are the same if their versions are.
        self.versions, self.is_gone = np.zeros(len(pages), np.uint64), np.zeros(len(pages), bool)


def unpacked(chunks: np.ndarray, places: np.ndarray, sh_degree: int) -> Splats:
    """The nodes at these places, counted through the chunks."""
    splats = Splats.empty(len(places), sh_degree)
    cpu_device().launch(unpack_nodes, len(places), chunks, places.astype(np.int32), *splats.columns, grain=8192)
    return splats


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
