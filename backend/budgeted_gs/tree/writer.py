"""Writing a .factree file as its pages are built."""

import json
import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import asdict
from typing import Any, BinaryIO, Protocol

import numpy as np
from deflate import crc32  # the same as zlib's, and ten times as fast

from budgeted_gs.device.base import Device, DeviceArray
from budgeted_gs.splats import CaptureInfo, Vector
from budgeted_gs.tree.layout import CHUNK_RECORD, HEADER, MAGIC, VERSION, Body, Method, chunks_for

_QUEUED_BATCHES = 2  # a block of splats gives a large one and then a small one, which should not wait for it
_SYNCED_BYTES = 32 << 20  # a larger batch goes to disk while the next is built, and not all at the end


class PageSink(Protocol):
    """Pages may be added in any order; `upper` numbers them in the order in which they were added."""

    page_count: int

    def add(self, pages: np.ndarray, chunks: DeviceArray, ceilings: np.ndarray) -> None:
        """`pages` is kept, not copied, so that `upper` can be filled in later."""


class TreeWriter:
    """A `PageSink` that is a file."""

    def __init__(self, file: BinaryIO, thread: Executor, device: Device) -> None:
        """`thread` writes one batch of pages while the caller builds the next on `device`."""
        self._file, self._thread, self._device = file, thread, device
        self._pages: list[np.ndarray] = []
        self._chunks: list[np.ndarray] = []
        self.page_count = 0
        self._writing: deque[Future[Any]] = deque([thread.submit(file.write, bytes(HEADER.size))])

    def add(self, pages: np.ndarray, chunks: DeviceArray, ceilings: np.ndarray) -> None:
        chunks = self._device.download(chunks)
        if len(self._writing) >= _QUEUED_BATCHES:
            self._writing.popleft().result()
        self._writing.append(self._thread.submit(self._write, chunks, ceilings))
        self._pages.append(pages)
        self.page_count += len(pages)

    def _write(self, chunks: np.ndarray, ceilings: np.ndarray) -> None:
        records = np.empty(len(chunks), CHUNK_RECORD)
        records["crc"], records["ceiling"] = [crc32(chunk) for chunk in chunks], ceilings
        self._file.write(chunks.reshape(-1).data)
        if chunks.nbytes > _SYNCED_BYTES:
            os.fsync(self._file.fileno())
        self._chunks.append(records)

    def finish(
        self, info: CaptureInfo, method: Method, body: Body, notes: Sequence[str], usual_ups: Sequence[Vector] = ()
    ) -> None:
        while self._writing:
            self._writing.popleft().result()
        pages, chunks = np.concatenate(self._pages), np.concatenate(self._chunks)
        pages["first_chunk"] = np.cumsum(chunks_for(pages["nodes"])) - chunks_for(pages["nodes"])
        facts = {
            **asdict(info),
            "method": method,
            "body_bounds": body.bounds.tolist(),
            "grain": body.grain,
            "notes": list(notes),
            "usual_ups": list(usual_ups),
        }
        text = json.dumps(facts).encode()
        index, offset = pages.tobytes() + chunks.tobytes() + text, self._file.tell()
        self._file.write(index)
        self._file.seek(0)
        self._file.write(HEADER.pack(MAGIC, VERSION, crc32(index), offset, len(pages), len(chunks), len(text)))
