"""CUDA's default stream and pinned memory, as the host sees them, and a count of what the host asks of them."""

import weakref
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

GARBAGE = 0x7F  # as an int32 or a float32, an absurd number


@dataclass
class Work:
    launches: Counter = field(default_factory=Counter)  # by name; CuPy's own kernels start with "cupy."
    allocations: list = field(default_factory=list)  # their bytes
    uploads: int = 0
    downloaded_bytes: int = 0
    stalls: int = 0  # waits after which the device had no kernel left to run
    overlapped_waits: int = 0  # waits with more kernels queued behind them


class Stream:
    """Kernels run at once, but a copy to the host lands only when the host has waited for it."""

    def __init__(self):
        self.work = Work()
        self._pinned = weakref.WeakValueDictionary()
        self._copies, self._launched, self._finished = [], 0, 0

    @contextmanager
    def counting(self):
        self.work = Work()
        try:
            yield self.work
        finally:
            self.work = Work()

    def launch(self, name):
        self.work.launches[name] += 1
        self._launched += 1

    def run(self, name, kernel):
        if CapturingStream.kernels is not None:
            return CapturingStream.kernels.append(kernel)
        self.launch(name)
        kernel()

    def copy_to_host(self, source, out):
        assert self.is_pinned(out.ctypes.data), "a copy to pageable memory does not run beside the host"
        out.reshape(-1).view(np.uint8)[:] = GARBAGE
        self._copies.append((source.copy(), out))

    def record(self):
        copies, launched = list(self._copies), self._launched
        return SimpleNamespace(synchronize=lambda: self._wait(copies, launched))

    def synchronize(self):
        self.record().synchronize()

    def _wait(self, copies, launched):
        while self._copies and any(self._copies[0] is copy for copy in copies):
            source, out = self._copies.pop(0)
            out[...] = source
        if launched > self._finished:
            self._finished = launched
            self.work.stalls += launched == self._launched
            self.work.overlapped_waits += launched < self._launched

    def pin(self, size):
        memory = np.full(size, GARBAGE, np.uint8)
        self._pinned[memory.ctypes.data] = memory
        return memory.data

    def is_pinned(self, address):
        return any(0 <= address - start < memory.size for start, memory in self._pinned.items())


class CapturingStream:
    """While it captures, kernels go into a graph and do not run."""

    kernels = None

    def __init__(self, non_blocking):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert CapturingStream.kernels is None

    def begin_capture(self):
        CapturingStream.kernels = []

    def end_capture(self):
        kernels, CapturingStream.kernels = CapturingStream.kernels, None

        def launch():
            STREAM.launch("graph")
            for kernel in kernels:
                kernel()

        return SimpleNamespace(launch=launch)


STREAM = Stream()
CUDA = SimpleNamespace(  # stands for `cupy.cuda`
    Stream=CapturingStream,
    alloc_pinned_memory=STREAM.pin,
    get_current_stream=lambda: STREAM,
    pinned_memory=SimpleNamespace(is_memory_pinned=STREAM.is_pinned),
)
