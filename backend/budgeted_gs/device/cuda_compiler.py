"""The kernel language in CUDA C, through `cupyx.jit`. This is the only file that uses its private classes."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from cupy._core import core
from cupyx import jit
from cupyx.jit import _compile
from cupyx.jit._cuda_types import ArrayBase, CArray, Ptr, Scalar, Tuple, void
from cupyx.jit._internal_types import BuiltinFunc, Constant, Data

from budgeted_gs.device.base import Kernel
from budgeted_gs.device.cuda import Signature
from budgeted_gs.device.retarget import retarget
from budgeted_kernels import gpu_teams, language
from budgeted_kernels.language import GPU_TEAM

# cupyx.jit looks callees up by their argument types, and its tuple type compares but does not hash.
Tuple.__hash__ = lambda self: hash(str(self))

_OPTIONS = "--prec-div=false", "--prec-sqrt=false"  # two last bits, for a few instructions in place of a subroutine


def cuda_types(signature: Signature) -> tuple[Any, ...]:
    return tuple(CArray(*kind) if isinstance(kind, tuple) else Scalar(kind) for kind in signature)


def transpile(kernel: Kernel, signature: Signature) -> tuple[str, tuple[str, ...]]:
    """CUDA C, and NVRTC's options for it."""
    result = _compile.transpile(_retarget(kernel), ['extern "C"', "__global__"], "cuda", cuda_types(signature), void)
    return result.code, result.options + _OPTIONS


def load_kernel(kernel: Kernel, signature: Signature) -> Any:
    """A function of (grid, block, arguments)."""
    return core.compile_with_cache(*transpile(kernel, signature)).get_function(kernel.__name__)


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


class _Unrolled(BuiltinFunc):
    def call(self, env: Any, count: Any) -> Any:
        return jit.range.call(env, count, unroll=Constant(True))


class _Shared(BuiltinFunc):
    def __init__(self, dtype: type) -> None:
        self._dtype = dtype

    def call(self, env: Any, count: Any) -> Any:
        return jit.shared_memory.call(env, Constant(self._dtype), count, alignment=Constant(16))


class _OwnArray(ArrayBase):
    def __init__(self, dtype: type, size: int) -> None:
        super().__init__(Scalar(dtype), 1)
        self._size = size

    def declvar(self, name: str, init: Any) -> str:
        return f"{self.child_type} {name}[{self._size}]"


def _declare_own(env: Any, dtype: type, size: int) -> str:
    name = env.get_fresh_variable_name(prefix="_own")
    env.decls[name] = env.locals[name] = Data(name, _OwnArray(dtype, size))
    return name


class _OwnInts(BuiltinFunc):
    def call(self, env: Any, count: Any) -> Any:
        return Data(_declare_own(env, np.int32, count.obj), Ptr(Scalar(np.int32)))


# cupyx.jit turns `table[row, column]` into a call of `_indexing`.
_HELD = """
template <int Count> struct Held {
  static_assert(Count % 4 == 0, "floats move four at a time");
  float *fields;
  int first;
  __device__ __forceinline__ float &operator[](int index) const { return fields[index - first]; }
  template <typename Place> __device__ __forceinline__ float &_indexing(const Place &place) const {
    return fields[STD::get<1>(place)];
  }
  __device__ __forceinline__ Held read(const float *from) const {
    #pragma unroll
    for (int k = 0; k < Count; k += 4) {
      const float4 quad = __ldg(reinterpret_cast<const float4 *>(from + k));
      fields[k] = quad.x, fields[k + 1] = quad.y, fields[k + 2] = quad.z, fields[k + 3] = quad.w;
    }
    return *this;
  }
  __device__ __forceinline__ Held clear() const {
    #pragma unroll
    for (int k = 0; k < Count; ++k) fields[k] = 0;
    return *this;
  }
  __device__ __forceinline__ int write(float *to) const {
    #pragma unroll
    for (int k = 0; k < Count; k += 4)
      __stwb(reinterpret_cast<float4 *>(to + k), float4{fields[k], fields[k + 1], fields[k + 2], fields[k + 3]});
    return 0;
  }
};
"""


@cache  # types are compared by identity
class _HeldType(ArrayBase):
    def __init__(self, count: int, rank: int) -> None:
        super().__init__(Scalar(np.float32), rank)
        self._count = count

    def __str__(self) -> str:
        return f"Held<{self._count}>"


class _Held(BuiltinFunc):
    """Of a word whose last argument is a count of floats. `first` and `filling` are templates of the others."""

    def __init__(self, rank: int, first: str, filling: str) -> None:
        self._rank, self._first, self._filling = rank, first, filling

    def call(self, env: Any, *arguments: Any) -> Any:
        env.generated.add_code(_HELD)
        count, codes = arguments[-1].obj, [Data.init(a, env).code for a in arguments]
        kind, own = _HeldType(count, self._rank), _declare_own(env, np.float32, count)
        return Data(f"({kind}{{&{own}[0], {self._first.format(*codes)}}}).{self._filling.format(*codes)}", kind)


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
    language.each_strip: _Loop("blockIdx.x * blockDim.x + threadIdx.x", "gridDim.x * blockDim.x"),
    language.teams: _Loop("blockIdx.x", "gridDim.x"),
    language.members: _Loop("threadIdx.x", str(GPU_TEAM)),
    language.strips: _Loop("threadIdx.x", str(GPU_TEAM)),
    language.strip_width: _Expression("1", "int32"),
    language.strip_sum: _Expression("{}", "float32"),
    language.mask_bits: _Expression("(int)({})", "int32"),
    language.trailing_zeros: _Expression("__ffs({}) - 1", "int32"),
    language.without_lowest: _Expression("{0} & (int)((unsigned)({0}) - 1u)", "int32"),
    language.warp_votes: _Expression("(int)__ballot_sync(0xFFFFFFFFu, {})", "int32"),
    language.warp_read: _Expression("__shfl_sync(0xFFFFFFFFu, {}, {})", "int32"),
    language.warp_sync: _Expression("__syncwarp(), 0", "int32"),
    language.count_ones: _Expression("__popc({})", "int32"),
    language.member: _Expression("(int)threadIdx.x", "int32"),
    language.team_size: _Expression(str(GPU_TEAM), "int32"),
    language.team_sync: jit.syncthreads,
    language.team_count: _Expression("__syncthreads_count({})", "int32"),
    language.shared_floats: _Shared(np.float32),
    language.shared_ints: _Shared(np.int32),
    language.count_in: _Expression("atomicAdd(&{}[{}], 1)", "int32"),
    language.own_ints: _OwnInts(),
    language.unrolled: _Unrolled(),
    language.held_row: _Held(2, "0", "read(&{}._indexing(STD::make_pair({}, 0)))"),
    language.held_run: _Held(1, "(int)({1})", "read(&{}[{}])"),
    language.new_row: _Held(2, "0", "clear()"),
    language.put_row: _Expression("{2}.write(&{0}._indexing(STD::make_pair({1}, 0)))", "int32"),
    language.prefetch: _Expression("0", "int32"),
    language.worker: _Expression("0", "int32"),
    language.team_row: _Expression("(int)blockIdx.x", "int32"),
    language.tally: _Tally(),
    language.magnitude: _Expression("fabsf({})", "float32"),
    language.sqrt: _Expression("sqrtf({})", "float32"),
    language.exp2: _Expression("exp2f({})", "float32"),
    language.times_exp2: _Expression("exp2f({}) * {}", "float32"),
    language.log2: _Expression("log2f({})", "float32"),
    language.floor: _Expression("floorf({})", "float32"),
    language.float_bits: _Expression("__float_as_int({})", "int32"),
    language.bits_float: _Expression("__int_as_float({})", "float32"),
}


def _retarget(function: Any) -> Any:
    return retarget(function, _BUILTINS, _compile_callee)


@cache
def _compile_callee(function: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
        return jit.rawkernel(device=True)(_retarget(function))


_BUILTINS[language.team_scan] = _compile_callee(gpu_teams.scan_by_warps)
_BUILTINS[language.team_sum] = _compile_callee(gpu_teams.sum_by_warps)
