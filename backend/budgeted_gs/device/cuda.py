"""Kernels on an NVIDIA GPU, compiled by `cupyx.jit`. This is the only file that touches CuPy's private classes."""

import warnings
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit._cuda_types import Scalar, Tuple
from cupyx.jit._internal_types import BuiltinFunc, Constant, Data

from budgeted_gs.device.base import DeviceArray, Kernel, kernel_arguments
from budgeted_gs.device.retarget import retarget
from budgeted_kernels import language
from budgeted_kernels.language import GPU_TEAM

# cupyx.jit looks callees up by their argument types, and its tuple type compares but does not hash.
Tuple.__hash__ = lambda self: hash(str(self))


class CudaDevice:
    is_gpu = True
    workers = 1
    xp: Any = cupy

    def __init__(self) -> None:
        if not cupy.cuda.runtime.driverGetVersion():
            raise RuntimeError("no driver is installed")
        self.name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.get_device_id())["name"].decode()

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        if count > 0:
            blocks = count if "teams" in kernel.__code__.co_names else -(-count // GPU_TEAM)
            self.run(compile_for_gpu(kernel), int(blocks), kernel_arguments((count, *arguments)))

    def run(self, compiled: Any, blocks: int, arguments: tuple[Any, ...]) -> None:
        compiled((blocks,), (GPU_TEAM,), arguments)

    def team_rows(self, count: int) -> int:
        return count

    def allocate(self, size: int) -> DeviceArray:
        return self.xp.empty(size, np.uint8)

    def upload(self, array: np.ndarray) -> DeviceArray:
        return self.xp.asarray(np.ascontiguousarray(array))

    def download(self, array: DeviceArray) -> np.ndarray:
        return array.get()

    def download_into(self, array: DeviceArray, out: np.ndarray) -> None:
        if out.flags.c_contiguous:
            array.get(out=out)
        else:
            out[...] = array.get()

    def free_memory(self) -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + self.cached_memory()

    def cached_memory(self) -> int:
        return cupy.get_default_memory_pool().free_bytes()

    def trim(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()


class _Expression(BuiltinFunc):
    def __init__(self, template: str, result: str) -> None:
        self._template, self._result = template, Scalar(np.dtype(result))

    def call(self, env: Any, *arguments: Any) -> Any:
        return Data(f"({self._template.format(*(Data.init(a, env).code for a in arguments))})", self._result)


class _Loop(BuiltinFunc):
    def __init__(self, first: str, stride: str) -> None:
        self._first, self._stride = (Data(f"(int)({code})", Scalar(np.int32)) for code in (first, stride))

    def call(self, env: Any, count: Any) -> Any:
        loop = jit.range.call(env, self._first, count, self._stride)
        loop.step_is_positive = True
        return loop


class _SharedFloats(BuiltinFunc):
    def call(self, env: Any, count: Any) -> Any:
        return jit.shared_memory.call(env, Constant(np.float32), count, alignment=Constant(16))


class _Tally(BuiltinFunc):
    def call(self, env: Any, table: Any, *place_and_amount: Any) -> Any:
        row, column, amount = (Data.init(a, env).code for a in place_and_amount)
        cell = f"{table.code}._indexing(STD::make_pair({row}, {column}))"
        return Data(f"atomicAdd(&{cell}, ({table.ctype.child_type})({amount}))", table.ctype.child_type)


class _AsElement(BuiltinFunc):
    def call(self, env: Any, array: Any, value: Any) -> Any:
        return Data(f"({array.ctype.child_type})({Data.init(value, env).code})", array.ctype.child_type)


_BUILTINS = {
    language.as_element: _AsElement(),
    language.each: _Loop("blockIdx.x * blockDim.x + threadIdx.x", "gridDim.x * blockDim.x"),
    language.teams: _Loop("blockIdx.x", "gridDim.x"),
    language.members: _Loop("threadIdx.x", str(GPU_TEAM)),
    language.strips: _Loop("threadIdx.x", str(GPU_TEAM)),
    language.strip_width: _Expression("1", "int32"),
    language.strip_sum: _Expression("{}", "float32"),
    language.mask_bits: _Expression("(int)({})", "int32"),
    language.trailing_zeros: _Expression("__ffs({}) - 1", "int32"),
    language.without_lowest: _Expression("{0} & (int)((unsigned)({0}) - 1u)", "int32"),
    language.warp_votes: _Expression("(int)__ballot_sync(0xFFFFFFFFu, {})", "int32"),
    language.count_ones: _Expression("__popc({})", "int32"),
    language.member: _Expression("(int)threadIdx.x", "int32"),
    language.team_size: _Expression(str(GPU_TEAM), "int32"),
    language.team_sync: jit.syncthreads,
    language.team_count: _Expression("__syncthreads_count({})", "int32"),
    language.shared_floats: _SharedFloats(),
    language.worker: _Expression("0", "int32"),
    language.team_row: _Expression("(int)blockIdx.x", "int32"),
    language.tally: _Tally(),
    language.magnitude: _Expression("fabsf({})", "float32"),
    language.sqrt: _Expression("sqrtf({})", "float32"),
    language.exp2: _Expression("exp2f({})", "float32"),
    language.log2: _Expression("log2f({})", "float32"),
    language.floor: _Expression("floorf({})", "float32"),
    language.float_bits: _Expression("__float_as_int({})", "int32"),
    language.bits_float: _Expression("__int_as_float({})", "float32"),
}


@cache
def compile_for_gpu(function: Any, callee: bool = False) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
        return jit.rawkernel(device=callee)(retarget(function, _BUILTINS, lambda f: compile_for_gpu(f, True)))
