"""The kernel language's builtins for Numba, as LLVM intrinsics."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from budgeted_gs.device.strips import BOOLS, FAST_MATH, FLOAT, FLOATS, INT, INTS, StripType, stripwise, widen
from budgeted_kernels import language
from budgeted_kernels.language import STRIP

_LONG = ir.IntType(64)
# Fits on 0..1, highest power first: of 2^x, and of log2(1 + x) / x.
_EXP2_POLYNOMIAL = (0.013426684, 0.052242474, 0.24128021, 0.69304484, 1.0)
_LOG2_POLYNOMIAL = (0.015127427, -0.078156636, 0.19238309, -0.32461518, 0.47311298, -0.72051546, 1.442664)


def _like(value: Any, element: Any, number: float | None = None) -> Any:
    """The type, or a constant, with `value`'s shape and the given element type."""
    wide = isinstance(value.type, ir.VectorType)
    kind = ir.VectorType(element, STRIP) if wide else element
    return kind if number is None else ir.Constant(kind, [element(number)] * STRIP if wide else number)


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def _llvm(builder: Any, name: str, x: Any) -> Any:
    return _call(builder, f"llvm.{name}.{f'v{STRIP}' if isinstance(x.type, ir.VectorType) else ''}f32", x.type, x)


def _polynomial(builder: Any, coefficients: tuple[float, ...], x: Any) -> Any:
    total = _like(x, FLOAT, coefficients[0])
    for coefficient in coefficients[1:]:
        total = builder.fadd(builder.fmul(total, x, flags=FAST_MATH), _like(x, FLOAT, coefficient), flags=FAST_MATH)
    return total


def _exp2(builder: Any, x: Any) -> Any:
    lowest = _like(x, FLOAT, -100.0)  # far from denormals, which are slow
    x = builder.select(builder.fcmp_ordered(">", x, lowest), x, lowest)
    whole = _llvm(builder, "floor", x)
    power = _polynomial(builder, _EXP2_POLYNOMIAL, builder.fsub(x, whole))
    exponent = builder.shl(builder.fptosi(whole, _like(x, INT)), _like(x, INT, 23))
    return builder.bitcast(builder.add(builder.bitcast(power, exponent.type), exponent), x.type)


def _log2(builder: Any, x: Any) -> Any:
    bits = builder.sub(builder.bitcast(x, _like(x, INT)), _like(x, INT, 127 << 23))
    whole = builder.sitofp(builder.ashr(bits, _like(x, INT, 23)), x.type)
    mantissa = builder.sitofp(builder.and_(bits, _like(x, INT, 0x7FFFFF)), x.type)
    fraction = builder.fmul(mantissa, _like(x, FLOAT, 2.0**-23))
    return builder.fadd(builder.fmul(_polynomial(builder, _LOG2_POLYNOMIAL, fraction), fraction), whole)


def _unary(kind: StripType, result: StripType, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: stripwise(result, [kind], [x], emit))


def _extreme(symbol: str) -> Any:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        return builder.select(builder.fcmp_ordered(symbol, x, y), x, y)

    return intrinsic(lambda typing, x, y: stripwise(FLOATS, [FLOATS, FLOATS], [x, y], emit))


def _conversion(source: Any, result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: (result(source), lambda context, builder, _, values: emit(builder, values[0])))


def _address(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    """Of an element, or of the start of a row. Unlike Numba's own indexing, it spends nothing on negative indices."""
    parts, offset = context.make_array(array_type)(context, builder, array), _LONG(0)
    for axis, extent in enumerate(cgutils.unpack_tuple(builder, parts.shape)):
        offset = builder.add(builder.mul(offset, extent), indices[axis] if axis < len(indices) else _LONG(0))
    return builder.gep(parts.data, [offset])


def _strip_at(builder: Any, address: Any, element: Any) -> Any:
    return builder.bitcast(address, ir.VectorType(element, STRIP).as_pointer())


@intrinsic
def _where(typing: Any, mask: Any, x: Any, y: Any) -> Any:
    kind = FLOATS if FLOATS.accepts(x) else INTS
    return stripwise(kind, [BOOLS, kind, kind], [mask, x, y], ir.IRBuilder.select)


@intrinsic
def _load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_strip_at(builder, _address(context, builder, array, *values), FLOAT), align=4)

    return FLOATS(array, types.intp), emit


@intrinsic
def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(widen(builder, values[2]), _strip_at(builder, address, FLOAT), align=4)

    return (types.void(array, types.intp, value), emit) if FLOATS.accepts(value) else None


@intrinsic
def _gather(typing: Any, array: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        strip = ir.Constant(ir.VectorType(FLOAT, STRIP), ir.Undefined)
        for place in map(INT, range(STRIP)):
            index = builder.zext(builder.extract_element(values[1], place), _LONG)
            strip = builder.insert_element(
                strip, builder.load(_address(context, builder, array, values[0], index)), place
            )
        return strip

    return FLOATS(array, INTS), emit


@intrinsic
def _word_at(typing: Any, chunks: Any, slot: Any, word: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if lane != INTS:
            return builder.load(_address(context, builder, chunks, *values))
        first = builder.zext(builder.extract_element(values[3], INT(0)), _LONG)
        return builder.load(_strip_at(builder, _address(context, builder, chunks, *values[:3], first), INT), align=4)

    return INTS(chunks, types.intp, types.intp, INTS) if lane == INTS else types.int32(chunks, *[types.intp] * 3), emit


@intrinsic
def _pick(typing: Any, strip: Any, place: Any) -> Any:
    return strip.scalar(strip, types.int32), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def _prefetch(typing: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(_address(context, builder, table, *values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, INT(0), INT(3), INT(1))

    return types.void(table, types.intp), emit


def _sum(builder: Any, strip: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fadd.v{STRIP}f32", FLOAT, FLOAT(-0.0), strip, fastmath=("reassoc",))


def _counting_from(builder: Any, first: Any) -> Any:
    return builder.add(widen(builder, first), ir.Constant(ir.VectorType(INT, STRIP), list(map(INT, range(STRIP)))))


INTRINSICS = {
    language.load: _load,
    language.store: _store,
    language.gather: _gather,
    language.word_at: _word_at,
    language.pick: _pick,
    language.prefetch: _prefetch,
    language.where: _where,
    language.minimum: _extreme("<"),
    language.maximum: _extreme(">"),
    language.magnitude: _unary(FLOATS, FLOATS, lambda b, x: _llvm(b, "fabs", x)),
    language.sqrt: _unary(FLOATS, FLOATS, lambda b, x: _llvm(b, "sqrt", x)),
    language.floor: _unary(FLOATS, FLOATS, lambda b, x: _llvm(b, "floor", x)),
    language.log2: _unary(FLOATS, FLOATS, _log2),
    language.exp2: _unary(FLOATS, FLOATS, _exp2),
    language.float_bits: _unary(FLOATS, INTS, lambda b, x: b.bitcast(x, _like(x, INT))),
    language.bits_float: _unary(INTS, FLOATS, lambda b, x: b.bitcast(x, _like(x, FLOAT))),
    language.strip_of: _conversion(types.float32, FLOATS, widen),
    language.strip_from: _conversion(types.int32, INTS, _counting_from),
    language.strip_sum: _conversion(FLOATS, types.float32, _sum),
    language.mask_bits: _conversion(BOOLS, types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(STRIP)), _LONG)),
    language.count_ones: _conversion(types.int64, types.int64, ir.IRBuilder.ctpop),
    language.trailing_zeros: _conversion(types.int64, types.int64, lambda b, x: b.cttz(x, ir.IntType(1)(1))),
}
