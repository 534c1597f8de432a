"""A kernel as WGSL that needs no optional feature: no subgroups, no 8-, 16- or 64-bit types, and no float atomics.

Binding 0 is a table of words: the count of items, the bits of infinity, and then each scalar, or each array's first
element and extents. The arrays that the kernel uses follow, each in one binding or more.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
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
    kind_of_dtype,
    records_of,
)
from budgeted_gs.device.translation.walking import Call
from budgeted_gs.device.translation.writer import Writer
from budgeted_kernels import gpu_teams, language

TABLE_BYTES = 256
_INT, _FLOAT = Kind.INT, Kind.FLOAT
_TYPES = {Kind.BOOL: "bool", _INT: "i32", _FLOAT: "f32"}
_MAIN = f"""@group(0) @binding(0) var<uniform> table: array<vec4<i32>, {TABLE_BYTES // 16}>;
@compute @workgroup_size({language.GPU_TEAM})
fn main(
  @builtin(local_invocation_index) member: u32,
  @builtin(workgroup_id) team: vec3u,
  @builtin(num_workgroups) teams: vec3u,
) {{"""


@dataclass(frozen=True)
class Shader:
    used: list[int]  # the numbers of the arguments that are bound
    written: list[int]
    _writer: "_WgslWriter"
    _arrays: dict[int, tuple[Memory, int]]

    def source(self, writable: Collection[int], piece_bytes: int) -> str:
        """An array that shares its buffer with a written one must be `writable` too."""
        writer, parts, binding = self._writer, [], 1
        for number in self.used:
            memory, pieces = self._arrays[number]
            for piece in range(pieces):
                access, cell = "read_write" if number in writable else "read", writer.cell_type(memory)
                parts.append(
                    f"@group(0) @binding({binding}) var<storage, {access}> {memory.name}_{piece}: array<{cell}>;"
                )
                binding += 1
            parts.append(writer.accessors(memory, pieces, piece_bytes // 4))
        for memory in writer.shared.values():
            parts.append(f"var<workgroup> {memory.name}_0: array<{writer.cell_type(memory)}, {memory.shape[0]}>;")
            parts.append(writer.accessors(memory, 1, 0))
        return "\n".join([*parts, _MAIN, *writer.lines, "}\n"])

    @property
    def shared_bytes(self) -> int:
        return sum(4 * memory.shape[0] for memory in self._writer.shared.values())


def wgsl_shader(kernel: Kernel, signature: Signature) -> Shader:
    writer, arguments, arrays, words = _WgslWriter(), list[Value](), {}, map(_word, range(2, TABLE_BYTES // 4))
    for number, (kind, record) in enumerate(zip(signature, records_of(kernel, signature), strict=True)):
        if isinstance(kind, ArrayType):
            first, *shape = (next(words) for _ in range(1 + kind.rank))
            arguments.append(Memory(f"a{number}", kind.dtype, tuple(shape), first, record=record))
            arrays[number] = arguments[-1], kind.pieces
        else:
            word = next(words)
            arguments.append(word if kind is np.int32 else Scalar(f"bitcast<f32>({word.code})", _FLOAT, True))
    Call(writer, kernel).write([writer.work, *arguments])
    used, written = ([number for number in arrays if f"a{number}" in names] for names in (writer.used, writer.written))
    return Shader(used, written, writer, arrays)


def _word(place: int) -> Scalar:
    return Scalar(f"table[{place // 4}][{place % 4}]", _INT, True)


class _WgslWriter(Writer):
    types = _TYPES

    def __init__(self) -> None:
        super().__init__(_word(0), *(Scalar(f"i32({name})", _INT, True) for name in ("member", "team.x", "teams.x")))
        self.used: set[str] = set()
        self._atomic: set[str] = set()
        # Subgroups are anything from 4 to 128 wide, or missing, so a warp here is only a part of its team.
        self.stand_ins |= {
            language.team_count: gpu_teams.count_through_memory,
            gpu_teams.warp_scan: gpu_teams.scan_through_memory,
            gpu_teams.warp_peers: gpu_teams.peers_through_memory,
            language.warp_read: gpu_teams.read_through_memory,
        }
        word = self.word
        self.words |= {
            language.team_sync: word("storageBarrier(); workgroupBarrier();", None),
            language.warp_sync: word("workgroupBarrier();", None),
            language.put_row: lambda table, row, new: None,
            language.trailing_zeros: word("firstTrailingBit({})", _INT, _INT),
            language.count_ones: word("countOneBits({})", _INT, _INT),
            language.magnitude: word("abs({})", _FLOAT, _FLOAT),
            language.sqrt: word("sqrt({})", _FLOAT, _FLOAT),
            language.exp2: word("exp2({})", _FLOAT, _FLOAT),
            language.times_exp2: word("exp2({}) * {}", _FLOAT, _FLOAT, _FLOAT),
            language.log2: word("log2({})", _FLOAT, _FLOAT),
            language.floor: word("floor({})", _FLOAT, _FLOAT),
            language.float_bits: word("bitcast<i32>({})", _INT, _FLOAT),
            language.bits_float: word("bitcast<f32>({})", _FLOAT, _INT),
        }

    def literal(self, value: Any, kind: Kind) -> str:
        if kind == _FLOAT and math.isinf(value):  # a shader may not spell it out
            return f"({'-' * (value < 0)}bitcast<f32>({_word(1).code}))"
        if kind == _FLOAT:
            return f"f32({float(value)!r})"
        return str(bool(value)).lower() if kind == Kind.BOOL else f"{_TYPES[kind]}({(value + 2**31) % 2**32 - 2**31})"

    def converted(self, code: str, kind: Kind) -> str:
        return f"{_TYPES[kind]}({code})"

    def infix(self, symbol: str, a: str, b: str, kind: Kind) -> str:
        if symbol in ("<<", ">>"):
            return f"({a} {symbol} u32({b}))"
        return f"({a} {'!=' if (symbol, kind) == ('^', Kind.BOOL) else symbol} {b})"

    def selected(self, condition: str, chosen: str, otherwise: str) -> str:
        return f"select({otherwise}, {chosen}, {condition})"

    def declaration(self, name: str, kind: Kind, code: str | None) -> str:
        return f"var {name}: {_TYPES[kind]};" if code is None else f"let {name} = {code};"

    def own(self, dtype: type, count: int) -> Memory:
        memory = Memory(self.new_name("own"), np.dtype(dtype), (count,))
        self.lines.append(f"var {memory.name}: array<{_TYPES[memory.kind]}, {count}>;")
        return memory

    def reading(self, memory: Memory, place: str) -> str:
        self.used.add(memory.name)
        return f"{memory.name}[{place}]" if memory.name.startswith("own") else f"get_{memory.name}({place})"

    def writing(self, memory: Memory, place: str, value: str, atomic_operation: str | None = None) -> str:
        self.used.add(memory.name)
        if memory.name.startswith("own"):
            return f"{memory.name}[{place}] = {value};"
        if atomic_operation or memory.dtype.itemsize < 4:  # other threads may be writing the rest of the word
            self._atomic.add(memory.name)
        return f"{(atomic_operation or 'set').lower()}_{memory.name}({place}, {value});"

    def cell_type(self, memory: Memory) -> str:
        return "atomic<i32>" if memory.name in self._atomic else "f32" if memory.kind == _FLOAT else "i32"

    def accessors(self, memory: Memory, pieces: int, piece_words: int) -> str:
        """The functions that `reading` and `writing` call. In their bodies, CELL is the word that holds the element."""
        name, kind, bits = memory.name, _TYPES[kind_of_dtype(memory.dtype)], 8 * memory.dtype.itemsize
        is_atomic = name in self._atomic
        word = "atomicLoad(&CELL)" if is_atomic else "CELL"
        if bits < 32:
            field = f"extractBits({'' if memory.dtype.kind == 'i' else 'u32'}({word}), shift, {bits}u)"
            mask = f"(i32({2**bits - 1}) << shift)"
            changes = {"set": f"atomicAnd(&CELL, ~{mask}); atomicOr(&CELL, (i32(value) << shift) & {mask});"}
            bodies = {"get": f"return {kind}({field});"}
        elif not is_atomic:
            bodies, changes = {"get": "return CELL;"}, {"set": "CELL = value;"}
        else:
            bodies = {"get": f"return bitcast<{kind}>({word});"}
            changes = {"set": "atomicStore(&CELL, bitcast<i32>(value));", "add": _ADD_FLOAT}
            if kind == "i32":
                changes |= {"add": "atomicAdd(&CELL, value);", "or": "atomicOr(&CELL, value);"}
        functions, each = [], 32 // bits
        for action, body in (bodies | changes if name in self.written else bodies).items():
            heading = (
                f"get_{name}(index: i32) -> {kind}"
                if action == "get"
                else f"{action}_{name}(index: i32, value: {kind})"
            )
            start = f"let at = u32(index) / {each}u; let shift = u32(index) % {each}u * {bits}u;"
            cases = [body.replace("CELL", f"{name}_{piece}[at - {piece * piece_words}u]") for piece in range(pieces)]
            tests = [
                f"if (at < {(piece + 1) * piece_words}u) {{ {cases[piece]} }} else " for piece in range(pieces - 1)
            ]
            functions.append(f"fn {heading} {{ {start} {''.join(tests)}{{ {cases[-1]} }} }}")
        return "\n".join(functions)


_ADD_FLOAT = """var old = atomicLoad(&CELL);
loop {
  let swap = atomicCompareExchangeWeak(&CELL, old, bitcast<i32>(bitcast<f32>(old) + value));
  if (swap.exchanged) { break; }
  old = swap.old_value;
}"""
