"""The product's CUDA device with the hardware taken out: its generated code is compiled by NVRTC and run by g++."""

import math
import re
from functools import cache
from pathlib import Path

import numpy as np

from budgeted_gs.device.cuda import CudaDevice
from budgeted_gs.device.translation.cuda_c import OPTIONS, cuda_source
from support.cuda_compilers import cpu_launcher, nvrtc_footprint
from support.device_arrays import ArrayModule, DeviceArray
from support.device_stream import GARBAGE, STREAM

FOOTPRINTS = {}  # by kernel name, for every kernel launched so far
MORE_CUDA = Path(__file__).with_name("more_cuda_on_cpu.h")


class EmulatedGpu(CudaDevice):
    xp = ArrayModule()

    def _connect(self):
        return "Emulated GPU"

    def load(self, code, name):
        return foreign_launcher(code, name)

    def _load(self, kernel, signature):
        return launcher(kernel, signature)

    def free_memory(self):
        return 4_000_000_000

    def cached_memory(self):
        return 0

    def trim(self, pinned=False):
        pass


@cache
def launcher(kernel, signature):
    code, name = cuda_source(kernel, signature), kernel.__name__
    footprint = FOOTPRINTS[name] = nvrtc_footprint(code, OPTIONS)
    assert footprint.float64_instructions == footprint.spilled_bytes == 0, f"{name}: {footprint}"
    run = cpu_launcher(code, f"emulator::call({name}, p)")

    def launch(grid, block, arguments, shared_mem):
        assert all(type(size) is int and size > 0 for size in (*grid, *block))
        assert all(a.host.flags.c_contiguous for a in arguments if isinstance(a, DeviceArray))
        values = [np.array(a.host.ctypes.data if isinstance(a, DeviceArray) else a) for a in arguments]
        STREAM.run(name, lambda: run(*grid, *block, [value.ctypes.data for value in values]))

    return launch


@cache
def foreign_launcher(code, name):
    """For code that we did not generate: it has three dimensions, dynamic shared memory and no checked indices."""
    nvrtc_footprint(code, OPTIONS)
    code = re.sub(r"extern __shared__ int (\w+)\[\]", r"int* \1 = emulator::geometry.shared", code)
    call = f"emulator::call({name}, emulator::take_geometry(p))"
    run = cpu_launcher(MORE_CUDA.read_text() + code, call)

    def launch(grid, block, arguments, shared_mem):
        assert all(a.host.flags.c_contiguous for a in arguments if isinstance(a, DeviceArray))
        shapes = np.array([(*shape, 1, 1)[:3] for shape in (grid, block)], np.uint32)
        shared = np.full(shared_mem + 65536, GARBAGE, np.uint8)
        values = [np.array(a.host.ctypes.data if isinstance(a, DeviceArray) else a) for a in arguments]

        def kernel():
            run(math.prod(grid), math.prod(block), [value.ctypes.data for value in (shapes, shared, *values)])
            assert (shared[shared_mem:] == GARBAGE).all(), f"{name} used more shared memory than it was given"

        STREAM.run(name, kernel)

    return launch
