"""The product's CUDA device with the hardware taken out: its generated code is compiled by NVRTC and run by g++."""

from functools import cache

import numpy as np

from budgeted_gs.device.cuda import CudaDevice
from budgeted_gs.device.translation.cuda_c import OPTIONS, cuda_source
from support.cuda_compilers import cpu_launcher, nvrtc_footprint
from support.device_arrays import ArrayModule, DeviceArray
from support.device_stream import STREAM

FOOTPRINTS = {}  # by kernel name, for every kernel launched so far


class EmulatedGpu(CudaDevice):
    xp = ArrayModule()

    def _connect(self):
        return "Emulated GPU"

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
