"""The kernel language's arithmetic for Numba, as LLVM intrinsics."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from budgeted_gs.device.strips import BOOLS, FAST_MATH, FLOAT, FLOATS, INT, INTS, LONG, StripType, stripwise, widen
from budgeted_kernels import language
from budgeted_kernels.language import STRIP

# Fits on 0..1, highest power first: of 2^x, and of log2(1 + x) / x.
_EXP2_POLYNOMIAL = (0.013426684, 0.052242474, 0.24128021, 0.69304484, 1.0)
_LOG2_POLYNOMIAL = (0.015127427, -0.078156636, 0.19238309, -0.32461518, 0.47311298, -0.72051546, 1.442664)


def _like(value: Any, element: Any, number: float | None = None) -> Any:
    """The type, or a constant, with `value`'s shape and the given element type."""
    wide = isinstance(value.type, ir.VectorType)
    kind = ir.VectorType(element, STRIP) if wide else element
    return kind if number is None else ir.Constant(kind, [element(number)] * STRIP if wide else number)


def call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def on_floats(builder: Any, name: str, x: Any) -> Any:
    return call(builder, f"llvm.{name}.{f'v{STRIP}' if isinstance(x.type, ir.VectorType) else ''}f32", x.type, x)


def _polynomial(builder: Any, coefficients: tuple[float, ...], x: Any, factor: Any = None) -> Any:
    total, *others = (builder.fmul(_like(x, FLOAT, c), factor or _like(x, FLOAT, 1.0)) for c in coefficients)
    for coefficient in others:
        total = builder.fadd(builder.fmul(total, x, flags=FAST_MATH), coefficient, flags=FAST_MATH)
    return total


def _exp2(builder: Any, x: Any, factor: Any = None) -> Any:
    lowest = _like(x, FLOAT, -100.0)  # far from denormals, which are slow
    x = builder.select(builder.fcmp_ordered(">", x, lowest), x, lowest)
    whole = on_floats(builder, "floor", x)
    power = _polynomial(builder, _EXP2_POLYNOMIAL, builder.fsub(x, whole), factor)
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


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x, y: stripwise(FLOATS, [FLOATS, FLOATS], [x, y], emit))


def _extreme(symbol: str) -> Any:
    return _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(symbol, x, y), x, y))


def _conversion(source: Any, result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: (result(source), lambda context, builder, _, values: emit(builder, values[0])))


def _cast(result: StripType, source: StripType, convert: Callable[..., Any]) -> Any:
    def define(typing: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if x == source:
                return convert(builder, values[0], _like(values[0], result.element))
            return context.cast(builder, values[0], x, signature.return_type)

        return (result if isinstance(x, StripType) else result.scalar)(x), emit

    return intrinsic(define)


@intrinsic
def _where(typing: Any, mask: Any, x: Any, y: Any) -> Any:
    kind = FLOATS if FLOATS.accepts(x) else INTS
    return stripwise(kind, [BOOLS, kind, kind], [mask, x, y], ir.IRBuilder.select)


def _sum(builder: Any, strip: Any) -> Any:
    return call(builder, f"llvm.vector.reduce.fadd.v{STRIP}f32", FLOAT, FLOAT(-0.0), strip, fastmath=("reassoc",))


def _counting_from(builder: Any, first: Any) -> Any:
    return builder.add(widen(builder, first), ir.Constant(ir.VectorType(INT, STRIP), list(map(INT, range(STRIP)))))


INTRINSICS = {
    language.f32: _cast(FLOATS, INTS, ir.IRBuilder.sitofp),
    language.i32: _cast(INTS, FLOATS, ir.IRBuilder.fptosi),
    language.where: _where,
    language.minimum: _extreme("<"),
    language.maximum: _extreme(">"),
    language.magnitude: _unary(FLOATS, FLOATS, lambda b, x: on_floats(b, "fabs", x)),
    language.sqrt: _unary(FLOATS, FLOATS, lambda b, x: on_floats(b, "sqrt", x)),
    language.floor: _unary(FLOATS, FLOATS, lambda b, x: on_floats(b, "floor", x)),
    language.log2: _unary(FLOATS, FLOATS, _log2),
    language.exp2: _unary(FLOATS, FLOATS, _exp2),
    language.times_exp2: _binary(_exp2),
    language.float_bits: _unary(FLOATS, INTS, lambda b, x: b.bitcast(x, _like(x, INT))),
    language.bits_float: _unary(INTS, FLOATS, lambda b, x: b.bitcast(x, _like(x, FLOAT))),
    language.strip_of: _conversion(types.float32, FLOATS, widen),
    language.strip_from: _conversion(types.int32, INTS, _counting_from),
    language.strip_sum: _conversion(FLOATS, types.float32, _sum),
    language.mask_bits: _conversion(BOOLS, types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(STRIP)), LONG)),
    language.count_ones: _conversion(types.int64, types.int64, ir.IRBuilder.ctpop),
    language.trailing_zeros: _conversion(types.int64, types.int64, lambda b, x: b.cttz(x, ir.IntType(1)(1))),
}
