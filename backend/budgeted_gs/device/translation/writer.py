"""Writing statements and scalar expressions, in what CUDA C and WGSL have in common."""

import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from budgeted_gs.device.translation.values import Kind, Memory, Scalar, Value, is_constant, kind_of
from budgeted_kernels import gpu_teams, language
from budgeted_kernels.records import Columns, Field, Fields

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **_COMPARISONS,
    **_BITWISE,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


class Writer(ABC):
    """A target language. `words` gives the meaning there of each function of `budgeted_kernels.language`."""

    types: Mapping[Kind, str]

    def __init__(self, count: Value, member: Scalar, team: Scalar, teams: Scalar) -> None:
        self.lines: list[str] = []
        self.written: set[str] = set()  # the names of arrays
        self.shared: dict[Hashable, Memory] = {}
        self.site: Hashable = None  # of the call in hand, in the kernel's source
        self.work, self._numbers = count, itertools.count()
        size = language.GPU_TEAM
        first, stride = self.operate("+", self.operate("*", team, size), member), self.operate("*", teams, size)
        # A function here that is itself in the kernel language is translated in the word's place.
        self.stand_ins: dict[Any, Any] = {
            language.team_scan: gpu_teams.scan_by_warps,
            language.team_sum: gpu_teams.sum_by_warps,
        }
        self.words: dict[Any, Callable[..., Value]] = {
            range: lambda *bounds: slice(0, *bounds, 1) if len(bounds) == 1 else slice(*(*bounds, 1)[:3]),
            len: lambda array: array.shape[0],
            min: lambda a, b: self._extreme(min, a, b),
            max: lambda a, b: self._extreme(max, a, b),
            int: lambda x: self.cast(x, Kind.INT),
            np.int32: lambda x: self.cast(x, Kind.INT),
            np.int64: lambda x: Scalar(self.code(x, Kind.LONG), Kind.LONG),
            np.float32: lambda x: self.cast(x, Kind.FLOAT),
            language.each: lambda work: slice(first, work, stride),
            language.each_strip: lambda work: slice(first, work, stride),
            language.teams: lambda work: slice(team, work, teams),
            language.members: lambda count: slice(member, count, size),
            language.strips: lambda count: slice(member, count, size),
            language.unrolled: range,
            language.strip_width: lambda: 1,
            language.member: lambda: member,
            language.team_size: lambda: size,
            language.worker: lambda work: 0,
            language.team_row: lambda work: team,
            language.prefetch: lambda array, place: None,
            language.shared_floats: lambda count: self._shared(np.float32, count),
            language.shared_ints: lambda count: self._shared(np.int32, count),
            language.own_ints: lambda count: self.own(np.int32, count),
            language.tally: lambda table, row, column, amount: self._atomically("Add", table, (row, column), amount),
            language.count_in: lambda shared, index: self._atomically("Add", shared, (index,), 1),
            language.mark_in: lambda shared, index, bits: self._atomically("Or", shared, (index,), bits),
        }

    @abstractmethod
    def literal(self, value: Any, kind: Kind) -> str: ...

    @abstractmethod
    def converted(self, code: str, kind: Kind) -> str: ...

    @abstractmethod
    def infix(self, symbol: str, a: str, b: str, kind: Kind) -> str: ...

    @abstractmethod
    def selected(self, condition: str, chosen: str, otherwise: str) -> str: ...

    @abstractmethod
    def declaration(self, name: str, kind: Kind, code: str | None) -> str:
        """Of a variable, or with `code` of a name for its value."""

    @abstractmethod
    def own(self, dtype: type, count: int) -> Memory:
        """Declares an array of this thread's."""

    @abstractmethod
    def reading(self, memory: Memory, place: str) -> str: ...

    @abstractmethod
    def writing(self, memory: Memory, place: str, value: str, atomic_operation: str | None = None) -> str: ...

    def checked(self, index: Value, extent: Value) -> Value:
        return index

    def word(self, template: str, result: Kind | None, *kinds: Kind) -> Callable[..., Value]:
        """A word that is one expression, or with no `result` one statement."""

        def use(*arguments: Value) -> Value:
            code = template.format(*map(self.code, arguments, kinds))
            return self.lines.append(code) if result is None else self.fixed(Scalar(code, result))

        return use

    def new_name(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def code(self, value: Value, kind: Kind) -> str:
        if is_constant(value):
            return self.literal(value, kind)
        return value.code if value.kind == kind else self.converted(value.code, kind)

    def cast(self, value: Value, kind: Kind) -> Value:
        if is_constant(value) and kind != Kind.LONG:
            return {Kind.BOOL: bool, Kind.INT: int, Kind.FLOAT: float}[kind](value)
        return value if kind_of(value) == kind else Scalar(self.code(value, kind), kind)

    def fixed(self, value: Value) -> Value:
        """The value as it is now, under a name of its own."""
        if isinstance(value, tuple):
            return tuple(map(self.fixed, value))
        if not isinstance(value, Scalar) or value.is_fixed:
            return value
        self.lines.append(self.declaration(name := self.new_name("t"), value.kind, value.code))
        return Scalar(name, value.kind, True)

    def operate(self, symbol: str, a: Value, b: Value) -> Value:
        if is_constant(a) and is_constant(b):
            return _OPERATORS[symbol](a, b)
        if symbol in ("//", "%"):
            return self._divided(symbol, self.fixed(a), self.fixed(b))
        least = Kind.FLOAT if symbol == "/" else Kind.BOOL if symbol in _BITWISE else Kind.INT
        kind = max(kind_of(a), kind_of(b), least)
        code = self.infix(symbol, self.code(a, kind), self.code(b, kind), kind)
        return Scalar(code, Kind.BOOL if symbol in _COMPARISONS else kind)

    def negate(self, symbol: str, value: Value) -> Value:
        """By `-`, `~` or `!`."""
        if is_constant(value):
            return not value if symbol == "!" else -value if symbol == "-" else ~value
        kind = Kind.BOOL if symbol == "!" else max(value.kind, Kind.INT)
        return Scalar(f"({symbol}{self.code(value, kind)})", kind)

    def select(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        if isinstance(chosen, tuple):
            return tuple(self.select(condition, *pair) for pair in zip(chosen, otherwise, strict=True))
        kind = max(kind_of(chosen), kind_of(otherwise))
        codes = self.code(condition, Kind.BOOL), self.code(chosen, kind), self.code(otherwise, kind)
        return Scalar(self.selected(*codes), kind)

    def load(self, memory: Memory, indices: tuple[Value, ...]) -> Value:
        """An element, or with too few indices a part."""
        place = self.place(memory, indices)
        if len(indices) < len(memory.shape):
            return replace(memory, shape=memory.shape[len(indices) :], offset=self.fixed(place))
        return self.fixed(Scalar(self.reading(memory, self.code(place, kind_of(place))), memory.kind))

    def store(self, memory: Memory, indices: tuple[Value, ...], value: Value, atomically: str | None = None) -> None:
        place = self.place(memory, indices)
        self.written.add(memory.name)
        codes = self.code(place, kind_of(place)), self.code(value, memory.kind)
        self.lines.append(self.writing(memory, *codes, atomically))

    def load_field(self, row: Memory, field: Columns) -> Value:
        if isinstance(field, Field):
            return self.load(row, (field.first,))
        if isinstance(field, Fields):
            return tuple(self.load(row, (column,)) for column in range(field.first, field.span.stop))
        count = field.count or self.operate("-", row.shape[0], field.first)
        return replace(row, shape=(count,), offset=self.operate("+", row.offset, field.first), record=None)

    def store_field(self, row: Memory, field: Columns, value: Value) -> None:
        for column, number in enumerate(value if isinstance(field, Fields) else [value], field.first):
            self.store(row, (column,), number)

    def place(self, memory: Memory, indices: tuple[Value, ...]) -> Value:
        if memory.origin:
            indices = (*indices[:-1], self.operate("-", indices[-1], memory.origin))
        terms, kind = [], max(kind_of(memory.offset), Kind.INT)
        for axis, index in enumerate(indices):
            index = self.cast(self.checked(index, memory.shape[axis]), max(kind, kind_of(index)))
            terms.append(reduce(lambda a, b: self.operate("*", a, b), memory.shape[axis + 1 :], index))
        return reduce(lambda a, b: self.operate("+", a, b), terms, memory.offset)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.lines.append(f"{opening} {{")
        yield
        self.lines.append("}")

    @contextmanager
    def aside(self) -> Iterator[list[str]]:
        """Collects the statements that are written, for the caller to place."""
        outer, self.lines = self.lines, []
        yield self.lines
        self.lines = outer

    def _divided(self, symbol: str, a: Value, b: Value) -> Value:
        """Rounds down, as Python does. The divisor is positive."""
        if is_constant(b) and b.bit_count() == 1:
            return self.operate(">>", a, b.bit_length() - 1) if symbol == "//" else self.operate("&", a, b - 1)
        kind = max(kind_of(a), kind_of(b))
        divisor = self.code(self._extreme(max, b, 1), kind)
        truncated = self.fixed(Scalar(self.infix("/", self.code(a, kind), divisor, kind), kind))
        quotient = self.operate("-", truncated, self.operate(">", self.operate("*", truncated, b), a))
        return quotient if symbol == "//" else self.operate("-", a, self.operate("*", quotient, b))

    def _extreme(self, function: Any, a: Value, b: Value) -> Value:
        if is_constant(a) and is_constant(b):
            return function(a, b)
        kind = max(kind_of(a), kind_of(b), Kind.INT)
        return Scalar(f"{function.__name__}({self.code(a, kind)}, {self.code(b, kind)})", kind)

    def _shared(self, dtype: type, count: int) -> Memory:
        """One for each place in the source, however often its function is called."""
        return self.shared.setdefault(self.site, Memory(self.new_name("shared"), np.dtype(dtype), (count,)))

    def _atomically(self, operation: str, memory: Memory, indices: tuple[Value, ...], amount: Value) -> None:
        self.store(memory, indices, amount, operation)
