"""An NVIDIA GPU, through CuPy. All work goes in order down the default stream."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import cupy
import numpy as np

from budgeted_gs.device.base import DeviceArray, Kernel, items_per_team, kernel_arguments
from budgeted_gs.device.tape import Player, Tape, tape_in_hand
from budgeted_gs.device.totals import Accumulator
from budgeted_gs.device.translation.cuda_c import OPTIONS, cuda_source
from budgeted_gs.device.translation.values import ArrayType, Signature
from budgeted_kernels.arrays import fill_words
from budgeted_kernels.language import GPU_TEAM

BAND_BYTES = 2 << 20  # of a large download, at a time
_SCALARS = np.int32, np.float32


class CudaDevice:
    api = "cupy"
    has_own_memory, builds_trees, short_int, largest_array = True, True, np.int16, float("inf")
    workers = 1
    xp: Any = cupy

    def __init__(self) -> None:
        self.name = self._connect()
        self._loaded: dict[tuple[Any, ...], tuple[Any, int]] = {}
        self.accumulate = Accumulator(self)

    def _connect(self) -> str:
        if not cupy.cuda.runtime.driverGetVersion():
            raise RuntimeError("no driver is installed")
        return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.get_device_id())["name"].decode()

    def load(self, code: str, name: str) -> Any:
        """Compiles CUDA C++, and gives that kernel of it for `run`."""
        return cupy.RawModule(code=code, options=OPTIONS).get_function(name)

    def _load(self, kernel: Kernel, signature: Signature) -> Any:
        return self.load(cuda_source(kernel, signature), kernel.__name__)

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        if count <= 0:
            return
        values, kinds = [np.int32(count)], list[Any]()
        for argument in kernel_arguments(arguments):
            if type(argument) in _SCALARS:
                values.append(argument)
                kinds.append(type(argument))
            else:
                values += (argument, *argument.shape)
                kinds.append((argument.dtype, argument.ndim, 1 + (argument.size >> 31)))
        if not (loaded := self._loaded.get(key := (kernel, *kinds))):
            signature = tuple(ArrayType(*kind) if isinstance(kind, tuple) else kind for kind in kinds)
            loaded = self._loaded[key] = self._load(kernel, signature), items_per_team(kernel)
        self.run(loaded[0], (-(-int(count) // loaded[1]),), (GPU_TEAM,), tuple(values))

    def run(
        self,
        function: Any,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        arguments: tuple[Any, ...],
        shared_bytes: int = 0,
    ) -> None:
        """Launches a function of a `RawModule`, ours or another's."""
        function(grid, block, arguments, shared_mem=shared_bytes)
        if tape := tape_in_hand():
            tape.launches.append(partial(function, grid, block, arguments, shared_mem=shared_bytes))

    def player(self, tape: Tape, outputs: Sequence[DeviceArray]) -> Player:
        return _GraphPlayer(self, tape, outputs)

    def zero(self, array: DeviceArray) -> None:
        self.launch(fill_words, array.size, 0, array.reshape(-1).view(np.int32))

    def team_rows(self, count: int) -> int:
        return count

    def marked(self, marks: DeviceArray) -> DeviceArray:
        return self.xp.flatnonzero(marks).astype(np.int32)

    def check(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def allocate(self, size: int) -> DeviceArray:
        return self.xp.empty(size, np.uint8)

    def allocate_on_host(self, size: int) -> np.ndarray:
        return np.frombuffer(self.xp.cuda.alloc_pinned_memory(max(size, 1)), np.uint8, size)

    def upload(self, array: np.ndarray) -> DeviceArray:
        """CuPy copies it to pinned memory of its own, and does not wait for the device."""
        return self.xp.asarray(np.ascontiguousarray(array))

    def download(self, array: DeviceArray) -> np.ndarray:
        if array.nbytes <= BAND_BYTES:
            return array.get()
        self.download_into(array, out := np.empty(array.shape, array.dtype))
        return out

    def download_into(self, array: DeviceArray, out: np.ndarray) -> None:
        """Pinned memory is filled directly. Otherwise the device sends one band while the host copies the last."""
        if not out.size:
            return
        if self.is_pinned(out):
            array.get(out=out)
            return
        rows = max(BAND_BYTES * len(array) // array.nbytes, 1)
        with self.downloading(array[:rows]) as arrived:
            pass
        for start in range(rows, len(array), rows):
            with self.downloading(array[start : start + rows]) as coming:
                out[start - rows : start] = arrived
            arrived = coming
        out[-len(arrived) :] = arrived

    def is_pinned(self, array: np.ndarray) -> bool:
        return array.flags.c_contiguous and self.xp.cuda.pinned_memory.is_memory_pinned(array.ctypes.data)

    @contextmanager
    def downloading(self, array: DeviceArray) -> Iterator[np.ndarray]:
        pinned = self.allocate_on_host(array.nbytes).view(array.dtype).reshape(array.shape)
        array.get(out=pinned, blocking=False)
        copied = self.xp.cuda.get_current_stream().record()
        try:
            yield pinned
        finally:
            copied.synchronize()  # even on an error, or the copy might land in memory that has another use

    def free_memory(self) -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + self.cached_memory()

    def cached_memory(self) -> int:
        return cupy.get_default_memory_pool().free_bytes()

    def trim(self, pinned: bool = False) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
        if pinned:
            cupy.get_default_pinned_memory_pool().free_all_blocks()


class _GraphPlayer:
    """A tape as a CUDA graph, which starts all its kernels with one call."""

    def __init__(self, device: CudaDevice, tape: Tape, outputs: Sequence[DeviceArray]) -> None:
        self._device, self._tape, self._outputs = device, tape, outputs
        with device.xp.cuda.Stream(non_blocking=True) as stream:  # the default stream cannot be captured
            stream.begin_capture()
            try:
                for launch in tape.launches:
                    launch()
            finally:
                self._graph = stream.end_capture()

    def play(self, outs: Sequence[np.ndarray]) -> None:
        for host, array in self._tape.inputs:
            array.set(host)
        self._graph.launch()
        try:
            for array, out in zip(self._outputs, outs, strict=True):
                if self._device.is_pinned(out):
                    array.get(out=out, blocking=False)
                else:
                    self._device.download_into(array, out)
        finally:
            self._device.check()
