"""wgpu's buffers, and the work that is recorded for them until something must be read."""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import wgpu

from budgeted_gs.device.translation.wgsl import TABLE_BYTES

_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_LAUNCHES = 512  # in one submission
_LARGEST_REUSED, _MOST_IDLE = 4 << 20, 16 << 20  # bytes
_MOST_GROUPS = 2048
_numbers = itertools.count()


@dataclass(eq=False)
class Buffer:
    handle: Any
    size: int
    number: int = field(default_factory=_numbers.__next__)
    last_used: int = -1  # the submission


class Block:
    """A buffer on loan to some arrays."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer


class Dispatch(NamedTuple):
    """One launch."""

    pipeline: Any
    layout: Any
    windows: Sequence[tuple[Buffer, int, int]]  # the bindings: each a buffer, with a start and a size in bytes
    words: list[int]  # its scalars and its arrays' shapes, which the shader reads from a row of a table
    teams: int
    arguments: tuple[Any, ...]  # held, so that their buffers are not lent to other arrays

    def bind_group(self, device: Any, table: Any) -> Any:
        ranges = [(table, 0, TABLE_BYTES), *((buffer.handle, *extent) for buffer, *extent in self.windows)]
        entries = [
            {"binding": binding, "resource": {"buffer": handle, "offset": start, "size": size}}
            for binding, (handle, start, size) in enumerate(ranges)
        ]
        return device.create_bind_group(layout=self.layout, entries=entries)

    def encode(self, compute_pass: Any, group: Any, row: int) -> None:
        compute_pass.set_pipeline(self.pipeline)
        compute_pass.set_bind_group(0, group, [row * TABLE_BYTES])
        compute_pass.dispatch_workgroups(self.teams)


class Queue:
    """Small buffers are used again, so that a steady frame finds its bind groups already made."""

    def __init__(self, device: Any) -> None:
        self._device, self._submission = device, 0
        self._idle: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._groups: dict[Hashable, Any] = {}
        self.idle_bytes = 0
        usage = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST
        self._tables = device.create_buffer(size=_LAUNCHES * TABLE_BYTES, usage=usage)
        self._words, self._launches = np.zeros((_LAUNCHES, TABLE_BYTES // 4), np.int32), 0
        self._encoder: Any = None
        self._pass: Any = None

    def block(self, size: int) -> Block:
        step = max(256, 1 << max(size.bit_length() - 3, 0)) if size <= _LARGEST_REUSED else 256
        size = max(-(-size // step), 1) * step
        if idle := self._idle.get(size):
            idle.remove(buffer := min(idle, key=lambda each: (each.last_used == self._submission, each.number)))
            self.idle_bytes -= size
        else:
            try:
                buffer = Buffer(self._device.create_buffer(size=size, usage=_USAGE), size)
            except (wgpu.GPUOutOfMemoryError, wgpu.GPUValidationError) as error:
                raise MemoryError(str(error)) from error
        weakref.finalize(block := Block(buffer), self._take_back, buffer).atexit = False
        return block

    def write(self, buffer: Buffer, data: np.ndarray) -> None:
        if buffer.last_used == self._submission:  # a write comes before all the work that is still waiting
            self.submit()
        self._device.queue.write_buffer(buffer.handle, 0, data)

    def read(self, buffer: Buffer, start: int, size: int) -> memoryview:
        self.submit()
        return self._device.queue.read_buffer(buffer.handle, start, size)

    def dispatch(self, dispatch: Dispatch) -> None:
        key = id(dispatch.layout), *[(buffer.number, start, size) for buffer, start, size in dispatch.windows]
        if (group := self._groups.get(key)) is None:
            if len(self._groups) >= _MOST_GROUPS:
                self._groups.clear()
            group = self._groups[key] = dispatch.bind_group(self._device, self._tables)
        for buffer, _, _ in dispatch.windows:
            buffer.last_used = self._submission
        if not self._pass:
            self._encoder = self._device.create_command_encoder()
            self._pass = self._encoder.begin_compute_pass()
        self._words[self._launches, : len(dispatch.words)] = dispatch.words
        dispatch.encode(self._pass, group, self._launches)
        self._launches += 1
        if self._launches == _LAUNCHES:
            self.submit()

    def submit(self) -> None:
        work, launches, self._pass, self._launches = self._pass, self._launches, None, 0
        if work:
            work.end()
            self._device.queue.write_buffer(self._tables, 0, self._words[:launches])
            self._submission += 1
            self._device.queue.submit([self._encoder.finish()])
            self._encoder = None

    def trim(self) -> None:
        """A dropped buffer is freed only once the work that uses it is known to be done."""
        self._idle.clear()
        self._groups.clear()
        self.idle_bytes = 0
        self.submit()
        self._device.queue.on_submitted_work_done_sync()

    def _take_back(self, buffer: Buffer) -> None:
        if buffer.size <= _LARGEST_REUSED and self.idle_bytes < _MOST_IDLE:
            self._idle[buffer.size].append(buffer)
            self.idle_bytes += buffer.size
        else:
            self._groups = {}  # they would keep it alive
