"""A kernel as CUDA C. Its parameters are the count of items, then each scalar, or each array's address and extents."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from budgeted_gs.device.base import Kernel
from budgeted_gs.device.translation.values import (
    ArrayType,
    Kind,
    Memory,
    Scalar,
    Signature,
    Value,
    is_constant,
    kind_of,
    kind_of_dtype,
    records_of,
)
from budgeted_gs.device.translation.walking import Call
from budgeted_gs.device.translation.writer import Writer
from budgeted_kernels import language

OPTIONS = "--prec-div=false", "--prec-sqrt=false"  # two last bits, for a few instructions in place of a subroutine
ELEMENTS = {"?": "bool", "B": "unsigned char", "h": "short", "H": "unsigned short", "i": "int", "f": "float"}

# The tests' emulator gives these checks of its own.
_PRELUDE = """#ifndef INSIDE
#define INSIDE(index, extent) (index)
#define SHARED(type, name, count) __shared__ __align__(16) type name[count]
#define OWN(type, name, count) type name[count]
#endif
"""
_INT, _FLOAT = Kind.INT, Kind.FLOAT


def element_type(dtype: np.dtype) -> str:
    return "long long" if kind_of_dtype(dtype) == Kind.LONG else "int" if dtype == np.int32 else ELEMENTS[dtype.char]


def cuda_source(kernel: Kernel, signature: Signature) -> str:
    writer, arguments = _CudaWriter(), list[Value]()
    for number, (kind, record) in enumerate(zip(signature, records_of(kernel, signature), strict=True)):
        name = f"a{number}"
        if isinstance(kind, ArrayType):
            shape = tuple(Scalar(f"(int){name}_{axis}", _INT, True) for axis in range(kind.rank))
            offset = Scalar("0LL", Kind.LONG, True) if kind.pieces > 1 else 0
            arguments.append(Memory(name, kind.dtype, shape, offset, record=record))
        else:
            arguments.append(Scalar(name, kind_of_dtype(np.dtype(kind)), True))
    Call(writer, kernel).write([writer.work, *arguments])
    parameters = ["int count"]
    for argument in arguments:
        if isinstance(argument, Scalar):
            parameters.append(f"{writer.types[argument.kind]} {argument.code}")
        else:
            pointer = "{}*" if argument.name in writer.written else "const {}* __restrict__"
            parameters.append(f"{pointer.format(element_type(argument.dtype))} {argument.name}")
            parameters += [f"long long {argument.name}_{axis}" for axis in range(len(argument.shape))]
    shared = [f"SHARED({element_type(each.dtype)}, {each.name}, {each.shape[0]});" for each in writer.shared.values()]
    heading = f'extern "C" __global__ void {kernel.__name__}({", ".join(parameters)}) {{'
    return "\n".join([_PRELUDE, heading, *shared, *writer.lines, "}\n"])


class _CudaWriter(Writer):
    def __init__(self) -> None:
        self.types = {Kind.BOOL: "bool", _INT: "int", Kind.LONG: "long long", _FLOAT: "float"}
        names = "count", "(int)threadIdx.x", "(int)blockIdx.x", "(int)gridDim.x"
        super().__init__(*(Scalar(name, _INT, True) for name in names))
        word = self.word
        self.words |= {
            language.team_sync: word("__syncthreads();", None),
            language.warp_sync: word("__syncwarp();", None),
            language.team_count: word("__syncthreads_count({})", _INT, _INT),
            language.warp_votes: word("(int)__ballot_sync(0xFFFFFFFFu, {})", _INT, _INT),
            language.warp_read: word("__shfl_sync(0xFFFFFFFFu, {}, {})", _INT, _INT, _INT),
            language.trailing_zeros: word("__ffs({}) - 1", _INT, _INT),
            language.without_lowest: word("{0} & (int)((unsigned){0} - 1u)", _INT, _INT),
            language.count_ones: word("__popc({})", _INT, _INT),
            language.magnitude: word("fabsf({})", _FLOAT, _FLOAT),
            language.sqrt: word("sqrtf({})", _FLOAT, _FLOAT),
            language.exp2: word("exp2f({})", _FLOAT, _FLOAT),
            language.times_exp2: word("exp2f({}) * {}", _FLOAT, _FLOAT, _FLOAT),
            language.log2: word("log2f({})", _FLOAT, _FLOAT),
            language.floor: word("floorf({})", _FLOAT, _FLOAT),
            language.float_bits: word("__float_as_int({})", _INT, _FLOAT),
            language.bits_float: word("__int_as_float({})", _FLOAT, _INT),
            language.held_row: lambda table, row: replace(
                self._held(table, (row, 0), table.record.WIDTH), record=table.record
            ),
            language.held_run: lambda array, first, count: replace(self._held(array, (first,), count), origin=first),
            language.new_row: self._new_row,
            language.put_row: self._put_row,
        }

    def literal(self, value: Any, kind: Kind) -> str:
        if kind == _FLOAT:
            return (
                f"({float(value)!r}f)"
                if math.isfinite(value)
                else f"__int_as_float({np.float32(value).view(np.int32)})"
            )
        return f"(({self.types[kind]}){int(value)})"

    def converted(self, code: str, kind: Kind) -> str:
        return f"(({self.types[kind]}){code})"

    def infix(self, symbol: str, a: str, b: str, kind: Kind) -> str:
        return f"({a} {symbol} {b})"

    def selected(self, condition: str, chosen: str, otherwise: str) -> str:
        return f"({condition} ? {chosen} : {otherwise})"

    def declaration(self, name: str, kind: Kind, code: str | None) -> str:
        return f"{self.types[kind]} {name};" if code is None else f"const {self.types[kind]} {name} = {code};"

    def own(self, dtype: type, count: int) -> Memory:
        memory = Memory(self.new_name("own"), np.dtype(dtype), (count,))
        self.lines.append(f"OWN({element_type(memory.dtype)}, {memory.name}, {count});")
        return memory

    def reading(self, memory: Memory, place: str) -> str:
        return f"{memory.name}[{place}]"

    def writing(self, memory: Memory, place: str, value: str, atomic_operation: str | None = None) -> str:
        cell = self.reading(memory, place)
        return f"atomic{atomic_operation}(&{cell}, {value});" if atomic_operation else f"{cell} = {value};"

    def checked(self, index: Value, extent: Value) -> Value:
        if is_constant(index) and is_constant(extent) and 0 <= index < extent:
            return index
        kind = max(kind_of(index), _INT)
        return Scalar(f"INSIDE({self.code(index, kind)}, {self.code(extent, kind)})", kind)

    def _quads(self, array: Memory, indices: tuple[Value, ...], own: Memory) -> list[tuple[str, list[str]]]:
        """The address of each 16 bytes, with the four floats of `own` that go with them."""
        place, (*_, count) = self.fixed(self.place(array, indices)), own.shape
        first = f"&{array.name}[{self.code(place, kind_of(place))}]"
        return [(f"({first} + {k})", [f"{own.name}[{k + j}]" for j in range(4)]) for k in range(0, count, 4)]

    def _held(self, array: Memory, indices: tuple[Value, ...], count: int) -> Memory:
        own = self.own(np.float32, count)
        for address, floats in self._quads(array, indices, own):
            copies = " ".join(f"{each} = quad.{field};" for each, field in zip(floats, "xyzw", strict=True))
            self.lines.append(f"{{ const float4 quad = __ldg((const float4*){address}); {copies} }}")
        return own

    def _new_row(self, table: Memory, row: Value) -> Memory:
        assert table.record
        own = self.own(np.float32, table.record.WIDTH)
        self.lines += [f"{own.name}[{k}] = 0;" for k in range(table.record.WIDTH)]
        return replace(own, record=table.record)

    def _put_row(self, table: Memory, row: Value, new: Memory) -> None:
        self.written.add(table.name)
        for address, floats in self._quads(table, (row, 0), new):
            self.lines.append(f"__stwb((float4*){address}, float4{{{', '.join(floats)}}});")
