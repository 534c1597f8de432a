"""The product's CUDA device with the hardware taken out: its generated code is compiled by NVRTC and run by g++."""

from functools import cache

import numpy as np
from cupyx.jit import _compile, _cuda_typerules, _cuda_types

from budgeted_gs.device.cuda import CudaDevice
from budgeted_kernels.language import GPU_TEAM
from support.cuda_compilers import cpu_launcher, nvrtc_footprint
from support.device_arrays import ArrayModule, DeviceArray

FOOTPRINTS = {}  # by kernel name, for every kernel launched so far


class EmulatedGpu(CudaDevice):
    xp = ArrayModule()

    def __init__(self):
        self.name = "Emulated GPU"

    def run(self, compiled, blocks, arguments):
        types = tuple(map(cuda_type, arguments))
        values = [
            np.array([a.host.ctypes.data, *a.shape]) if isinstance(a, DeviceArray) else np.array(a) for a in arguments
        ]
        launcher(compiled, types)(blocks, GPU_TEAM, [value.ctypes.data for value in values])

    def free_memory(self):
        return 2_000_000_000

    def cached_memory(self):
        return 0

    def trim(self):
        pass


def cuda_type(argument):
    if isinstance(argument, DeviceArray):
        assert argument.host.flags.c_contiguous
        return _cuda_types.CArray(argument.dtype, argument.ndim, True, True)
    assert np.isscalar(argument), f"a kernel was given a {type(argument).__name__}"
    return _cuda_typerules.get_ctype_from_scalar("cuda", argument)


@cache
def launcher(compiled, types):
    result = _compile.transpile(compiled._func, ['extern "C"', "__global__"], "cuda", types, _cuda_types.void)
    footprint = FOOTPRINTS[result.func_name] = nvrtc_footprint(result.code, result.options)
    assert footprint.float64_instructions == footprint.spilled_bytes == 0, f"{result.func_name}: {footprint}"
    arguments = ", ".join(f"*({kind}*)p[{index}]" for index, kind in enumerate(types))
    return cpu_launcher(result.code, f"{result.func_name}({arguments})")
