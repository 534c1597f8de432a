"""How kernels read and write strips under Numba, as LLVM intrinsics. None spends anything on negative indices."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from budgeted_gs.device.rows import TableType, parts_of
from budgeted_gs.device.simd import call, on_floats
from budgeted_gs.device.strips import FLOAT, FLOATS, INT, INTS, LONG, StripType, gather, index_at, scatter, widen
from budgeted_kernels import language
from budgeted_kernels.language import STRIP

_INLINED: dict[str, Any] = {"jit_options": {"forceinline": True, "_nrt": False}, "strict": False}


class _Array:
    """The first argument of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = context.make_array(signature.args[0])(context, builder, values[0])
        self._builder, self.start, self._shape = builder, parts.data, cgutils.unpack_tuple(builder, parts.shape)

    def address(self, *indices: Any) -> Any:
        return self._builder.gep(self.start, [self._offset(indices)])

    def strip_address(self, element: Any, *indices: Any) -> Any:
        return self._builder.bitcast(self.address(*indices), ir.VectorType(element, STRIP).as_pointer())

    def addresses(self, indices: Sequence[Any]) -> Iterator[Any]:
        """One for each place of the strips among the indices. Scalars are added last, so that fields share the rest."""
        builder = self._builder
        shared = self._offset(LONG(0) if _is_strip(index) else index for index in indices)
        for place in range(STRIP):
            own = (index_at(builder, index, place) if _is_strip(index) else LONG(0) for index in indices)
            yield builder.gep(self.address(*own), [shared])

    def gather(self, element: Any, indices: Sequence[Any]) -> Any:
        return gather(self._builder, element, self.addresses(indices))

    def _offset(self, indices: Iterable[Any]) -> Any:
        offset = LONG(0)
        for extent, index in zip(self._shape, indices, strict=True):
            offset = self._builder.add(self._builder.mul(offset, extent), index)
        return offset


def _is_strip(value: Any) -> bool:
    return isinstance(value.type, ir.VectorType)


def _strip_indexed(array: Any, index: Any) -> StripType | None:
    if isinstance(array, types.Array) and INTS in getattr(index, "types", [index]):
        return {types.float32: FLOATS, types.int32: INTS}[array.dtype]
    return None


def _indices(builder: Any, index: Any) -> list[Any]:
    parts = [index] if _is_strip(index) else cgutils.unpack_tuple(builder, index)
    return [part if _is_strip(part) else builder.sext(part, LONG) for part in parts]


@intrinsic
def _load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_Array(context, builder, signature, values).strip_address(FLOAT, values[1]), align=4)

    return FLOATS(array, types.intp), emit


@intrinsic
def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _Array(context, builder, signature, values).strip_address(FLOAT, values[1])
        # Unfenced, LLVM stores a choice of new and old values under a mask, which is very slow on AMD's AVX2.
        builder.store(on_floats(builder, "arithmetic.fence", widen(builder, values[2])), address, align=4)

    return (types.void(array, types.intp, value), emit) if FLOATS.accepts(value) else None


@intrinsic
def _gather(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = _Array(context, builder, signature, values)
        return source.gather(signature.return_type.element, _indices(builder, values[1]))

    kind = _strip_indexed(array, index)
    return kind and (kind(array, index), emit)


@intrinsic
def _scatter(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, strip = _Array(context, builder, signature, values), widen(builder, values[2])
        scatter(builder, strip, target.addresses(_indices(builder, values[1])))

    return types.void(array, index, value), emit


@overload(operator.getitem, **_INLINED)
def _read_at_strip(array: Any, index: Any) -> Any:
    read: Any = _gather
    return _strip_indexed(array, index) and (lambda array, index: read(array, index))


@overload(operator.setitem, **_INLINED)
def _write_at_strip(array: Any, index: Any, value: Any) -> Any:
    write: Any = _scatter
    return _strip_indexed(array, index) and (lambda array, index, value: write(array, index, value))


@intrinsic
def _word_at(typing: Any, chunks: Any, slot: Any, word: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = _Array(context, builder, signature, values)
        if slot == INTS:
            return source.gather(INT, values[1:])
        if lane == INTS:
            return builder.load(source.strip_address(INT, *values[1:3], index_at(builder, values[3], 0)), align=4)
        return builder.load(source.address(*values[1:]))

    indices = (INTS if index == INTS else types.intp for index in (slot, word, lane))
    return (INTS if lane == INTS else types.int32)(chunks, *indices), emit


@intrinsic
def _spread_out(typing: Any, strip: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, values[0].type)
        builder.store(values[0], memory)
        return builder.bitcast(memory, strip.element.as_pointer())

    return types.CPointer(strip.scalar)(strip), emit


@intrinsic
def _pick(typing: Any, strip: Any, place: Any) -> Any:
    if isinstance(strip, StripType):
        return strip.scalar(strip, types.int32), lambda context, builder, _, values: builder.extract_element(*values)
    return strip.dtype(strip, types.intp), lambda c, builder, _, values: builder.load(
        builder.gep(values[0], values[1:])
    )


@intrinsic
def _prefetch(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if isinstance(array, TableType):
            start = parts_of(context, builder, array, values[0]).start
        else:
            start = _Array(context, builder, signature, values).start
        element = builder.gep(start, values[1:])
        arguments = builder.bitcast(element, cgutils.voidptr_t), INT(0), INT(3), INT(1)  # to read, into every cache
        call(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    return types.void(array, types.intp), emit


INTRINSICS = {
    language.load: _load,
    language.store: _store,
    language.word_at: _word_at,
    language.spread_out: _spread_out,
    language.pick: _pick,
    language.prefetch: _prefetch,
}
