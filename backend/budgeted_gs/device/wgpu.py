"""A GPU of any make, through wgpu: on Metal, Vulkan or DirectX 12. It is not for use from two threads at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil
import wgpu

from budgeted_gs.device.base import Kernel, items_per_team, kernel_arguments
from budgeted_gs.device.tape import Player, Tape, tape_in_hand, taping
from budgeted_gs.device.totals import Accumulator
from budgeted_gs.device.translation.values import ArrayType, Signature
from budgeted_gs.device.translation.wgsl import Shader, wgsl_shader
from budgeted_gs.device.wgpu_arrays import ArrayMaker, WgpuArray
from budgeted_gs.device.wgpu_player import PassPlayer
from budgeted_gs.device.wgpu_queue import Dispatch, Queue
from budgeted_kernels import arrays

_ALIGNMENT = 256  # of a binding's start; no adapter asks for more
_MOST_TEAMS = 65_535
_MOST_PIECES = 8  # bindings for one array
_ASSUMED_MEMORY = 4_000_000_000  # wgpu cannot say what a card has. One with less makes the renderer back off
_INFINITY_BITS = 0x7F800000


class WgpuDevice:
    api = "wgpu"
    has_own_memory, builds_trees, short_int = True, False, np.int32
    workers = 1

    def __init__(self, adapter: Any) -> None:
        self.name = f"{adapter.info['device']} ({adapter.info['backend_type']})"
        self._device = adapter.request_device_sync(required_limits=adapter.limits)
        self.piece_bytes = min(adapter.limits["max-storage-buffer-binding-size"], 1 << 30) // _ALIGNMENT * _ALIGNMENT
        self.largest_array = min(adapter.limits["max-buffer-size"], _MOST_PIECES * self.piece_bytes, 2**32) - 1024
        self._queue, self.xp = Queue(self._device), ArrayMaker(self)
        self.shaders: dict[tuple[Kernel, Signature], Shader] = {}
        self._pipelines: dict[tuple[int, tuple[int, ...]], tuple[Any, Any]] = {}
        self.accumulate = Accumulator(self)

    def block(self, size: int) -> Any:
        if size > self.largest_array:
            raise MemoryError(f"{self.name} cannot hold an array of {size} bytes")
        return self._queue.block(size)

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        if count <= 0:
            return
        arguments, words, kinds = kernel_arguments(arguments), [count, _INFINITY_BITS], list[Any]()
        windows = {}
        for number, argument in enumerate(arguments):
            if isinstance(argument, WgpuArray):
                windows[number] = self._windows(argument)
                words += ((argument.start - windows[number][0][1]) // argument.dtype.itemsize, *argument.shape)
                kinds.append(ArrayType(argument.dtype, argument.ndim, len(windows[number])))
            else:
                words.append(argument.view(np.int32))
                kinds.append(type(argument))
        key = kernel, tuple(kinds)
        shader = self.shaders.get(key) or self.shaders.setdefault(key, wgsl_shader(*key))
        changed = [arguments[number].block for number in shader.written]
        writable = tuple([number for number in shader.used if arguments[number].block in changed])
        if not (made := self._pipelines.get((id(shader), writable))):
            flags = [number in writable for number in shader.used for _ in windows[number]]
            made = self._pipelines[id(shader), writable] = self._compiled(
                shader.source(writable, self.piece_bytes), flags
            )
        bound = [window for number in shader.used for window in windows[number]]
        dispatch = Dispatch(*made, bound, words, min(-(-int(count) // items_per_team(kernel)), _MOST_TEAMS), arguments)
        self._queue.dispatch(dispatch)
        if tape := tape_in_hand():
            tape.launches.append(dispatch)

    def player(self, tape: Tape, outputs: Sequence[WgpuArray]) -> Player:
        return PassPlayer(self._device, self._queue, tape, outputs)

    def zero(self, array: WgpuArray) -> None:
        array.fill(0)

    def _windows(self, array: WgpuArray) -> list[tuple[Any, int, int]]:
        """The bindings that reach it. Each is as long as it can be, and so suits an array of any length."""
        buffer, piece = array.block.buffer, self.piece_bytes
        first = 0 if buffer.size <= piece or not array.size else array.start // _ALIGNMENT * _ALIGNMENT
        starts = range(first, max(array.start + array.nbytes, first + 1) if array.size else 1, piece)
        return [(buffer, start, min(piece, buffer.size - start)) for start in starts]

    def _compiled(self, source: str, are_writable: list[bool]) -> tuple[Any, Any]:
        kinds = [{"type": "storage" if is_writable else "read-only-storage"} for is_writable in are_writable]
        entries = [
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for binding, kind in enumerate([{"type": "uniform", "has_dynamic_offset": True}, *kinds])
        ]
        device, layout = self._device, self._device.create_bind_group_layout(entries=entries)
        stage = {"module": device.create_shader_module(code=source), "entry_point": "main"}
        layouts = device.create_pipeline_layout(bind_group_layouts=[layout])
        return device.create_compute_pipeline(layout=layouts, compute=stage), layout

    def team_rows(self, count: int) -> int:
        return count

    def marked(self, marks: WgpuArray) -> WgpuArray:
        totals = self.xp.empty(len(marks), np.int32)
        self.launch(arrays.count_marks, len(marks), marks, totals)
        self.accumulate(totals)
        places = self.xp.empty(int(totals[-1]) if len(marks) else 0, np.int32)
        self.launch(arrays.list_marks, len(marks), totals, places)
        return places

    def allocate(self, size: int) -> WgpuArray:
        return self.xp.empty(size, np.uint8)

    def allocate_on_host(self, size: int) -> np.ndarray:
        return np.empty(size, np.uint8)

    def upload(self, array: np.ndarray) -> WgpuArray:
        result, data = self.xp.empty(array.shape, array.dtype), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if len(data):
            self._queue.write(result.block.buffer, np.pad(data, (0, -len(data) % 4)) if len(data) % 4 else data)
        return result

    def download(self, array: WgpuArray) -> np.ndarray:
        if not array.size:
            return np.empty(array.shape, array.dtype)
        before = array.start % 4  # buffers are read in whole words
        data = self._queue.read(array.block.buffer, array.start - before, -(-(before + array.nbytes) // 4) * 4)
        return np.frombuffer(data, array.dtype, array.size, before).reshape(array.shape)

    def download_into(self, array: WgpuArray, out: np.ndarray) -> None:
        out[...] = self.download(array)

    @contextmanager
    def downloading(self, array: WgpuArray) -> Iterator[np.ndarray]:
        """Reading waits for all the work before it, so it is a copy that is read, after the block."""
        copy, later = self.xp.empty(array.shape, array.dtype), np.empty(array.shape, array.dtype)
        with taping():  # which keeps the copying off any other tape
            self.launch(arrays.place_rows, 1, array.reshape(1, -1), self.xp.zeros(1, np.int32), copy.reshape(1, -1))
        yield later
        self.download_into(copy, later)

    def check(self) -> None:
        self.download(self.xp.zeros(1, np.int32))

    def free_memory(self) -> int:
        return min(psutil.virtual_memory().available, _ASSUMED_MEMORY)

    def cached_memory(self) -> int:
        return self._queue.idle_bytes

    def trim(self, pinned: bool = False) -> None:
        self._queue.trim()
