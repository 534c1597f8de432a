"""Kernels on CPU threads, compiled by Numba."""

import hashlib
import mmap
import os
import platform
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import numba
import numpy as np
import platformdirs
import psutil
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.np.numpy_support import as_dtype

from budgeted_gs.device import accesses, rows, simd, strips
from budgeted_gs.device.base import Kernel, kernel_arguments
from budgeted_gs.device.parameters import array_parameters, checked_records
from budgeted_gs.device.retarget import kernel_fingerprint, retarget
from budgeted_kernels import language
from budgeted_kernels.totals import accumulate_spans

# Kernels allocate nothing, so reference counting (atomic, and so contended between threads) is switched off.
_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "_nrt": False,
}
_PIECES_PER_THREAD = 8
# On Windows a nameless mapping is private anyway, and copy-on-write would commit it twice.
_PRIVATE = mmap.ACCESS_WRITE if os.name == "nt" else mmap.ACCESS_COPY
_compiling = threading.RLock()


class CpuDevice:
    api = "cpu"
    has_own_memory, builds_trees, short_int, largest_array = False, True, np.int16, float("inf")
    xp: Any = np

    def __init__(self) -> None:
        self.workers: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self.name = f"CPU ({platform.machine()}, {self.workers} threads)"
        self._start_threads()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_threads)

    def _start_threads(self) -> None:
        self._threads = ThreadPoolExecutor(self.workers, "kernel")

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        compiled, arguments, count = _compile_kernel(kernel), kernel_arguments(arguments), int(count)
        step = grain * max(1, -(-count // (grain * self.workers * _PIECES_PER_THREAD)))  # no strip is split
        starts = iter(range(0, count, step))

        def drain(worker: int) -> None:
            for start in starts:
                compiled((start, min(start + step, count), worker), *arguments)

        helpers = [self._threads.submit(drain, worker) for worker in range(1, min(self.workers, -(-count // step)))]
        try:
            drain(0)
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()

    def player(self, tape: Any, outputs: Any) -> NoReturn:
        raise TypeError("the CPU makes no tapes")

    def zero(self, array: np.ndarray) -> None:
        array.fill(0)

    def team_rows(self, count: int) -> int:
        return self.workers

    def accumulate(self, counts: np.ndarray) -> None:
        self.launch(accumulate_spans, 1, counts, len(counts), np.empty(0, np.int32))

    def marked(self, marks: np.ndarray) -> np.ndarray:
        return np.flatnonzero(marks).astype(np.int32)

    def check(self) -> None:
        """It cannot fail."""

    def allocate(self, size: int) -> np.ndarray:
        # malloc may keep freed blocks resident, which a hard memory limit cannot allow.
        try:
            memory = mmap.mmap(-1, max(size, 1), access=_PRIVATE)
        except OSError as error:
            raise MemoryError(str(error)) from error
        if hasattr(mmap, "MADV_HUGEPAGE") and Path("/sys/kernel/mm/transparent_hugepage").exists():
            memory.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(memory, np.uint8, size)

    def allocate_on_host(self, size: int) -> np.ndarray:
        return self.allocate(size)

    def upload(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def download_into(self, array: np.ndarray, out: np.ndarray) -> None:
        out[...] = array

    def downloading(self, array: np.ndarray) -> AbstractContextManager[np.ndarray]:
        return nullcontext(array.copy())

    def free_memory(self) -> int:
        return psutil.virtual_memory().available

    def cached_memory(self) -> int:
        return 0

    def trim(self, pinned: bool = False) -> None:
        """Nothing is cached."""


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        arrays = [(as_dtype(one.dtype), one.ndim) if isinstance(one, numba.types.Array) else None for one in state.args]
        checked_records(state.func_id.func.kernel, arrays[1:])
        state.flags.noalias = True  # a kernel's arrays do not overlap, so LLVM may keep their values in registers
        return super().define_pipelines()


class _QuickCache(FunctionCache):
    """Numba's own first loads all its library, a quarter of a second, though only compiling needs that."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        cache: Any = self
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(sig, target_context)


def _strips(count: int) -> Iterable[int]:
    return range(0, count, language.STRIP)


@cache
def _compile_callee(function: Any) -> Any:
    builtins = {**simd.INTRINSICS, **accesses.INTRINSICS, language.strips: numba.njit(_strips, forceinline=True)}
    copy = retarget(function, builtins, _compile_callee)
    return numba.njit(copy, forceinline=True, **{**_OPTIONS, "no_cpython_wrapper": True})


@cache
def _compile_kernel(kernel: Kernel) -> Any:
    copy = _compile_callee(kernel).py_func
    copy.kernel = kernel
    tables = {
        name: (rows.TableType if parameter.rank == 2 else rows.RowType)(parameter.record)
        for name, parameter in array_parameters(kernel).items()
        if parameter.record
    }
    # Numba checks only a kernel's own file for changes, so the name of its cache entry covers the rest.
    copy.__qualname__ = f"{kernel.__name__}_{kernel_fingerprint(kernel)}"
    config: Any = numba.config
    with _compiling:
        users_folder, config.CACHE_DIR = config.CACHE_DIR, config.CACHE_DIR or str(_kernel_cache())
        try:
            compiled: Any = numba.njit(copy, locals=tables, pipeline_class=_KernelCompiler, **_OPTIONS)
            compiled._cache = _QuickCache(copy)
            return compiled
        finally:
            config.CACHE_DIR = users_folder


@cache
def _kernel_cache() -> Path:
    files = __file__, accesses.__file__, rows.__file__, simd.__file__, strips.__file__
    compiler = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()[:12]
    return platformdirs.user_cache_path("budgeted-gs-kernels", appauthor=False) / compiler
