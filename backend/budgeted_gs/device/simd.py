"""The kernel language's builtins for Numba, with strips as LLVM vectors.

Explicit vectors keep the hot loops vectorised whatever LLVM's cost model thinks. LLVM maps a strip to one AVX-512
register, two AVX2 ones or four NEON ones.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from budgeted_kernels import language
from budgeted_kernels.language import STRIP

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "nsz")
# Minimax fit of 2^x on 0..1, highest power first.
_EXP2_POLYNOMIAL = (0.013426684, 0.052242474, 0.24128021, 0.69304484, 1.0)


class StripType(types.Type):
    def __init__(self, bits: int) -> None:
        super().__init__(f"strip{bits}")
        self.bits = bits


@register_model(StripType)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, strip: StripType) -> None:
        super().__init__(manager, strip, ir.VectorType(_FLOAT if strip.bits == 32 else ir.IntType(1), STRIP))


FLOATS, BOOLS = StripType(32), StripType(1)


def _widen(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, STRIP), ir.Undefined)
    first = builder.insert_element(blank, value, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, STRIP), None))


def _aligned(builder: Any, values: Any) -> list[Any]:
    """Widens scalars if any of the values is a strip."""
    if any(isinstance(value.type, ir.VectorType) for value in values):
        return [_widen(builder, value) for value in values]
    return list(values)


def _like(value: Any, element: Any, number: float | None = None) -> Any:
    """The type, or a constant, with `value`'s shape and the given element type."""
    wide = isinstance(value.type, ir.VectorType)
    kind = ir.VectorType(element, STRIP) if wide else element
    return kind if number is None else ir.Constant(kind, [element(number)] * STRIP if wide else number)


def _llvm(builder: Any, name: str, value: Any) -> Any:
    suffix = f"v{STRIP}f32" if isinstance(value.type, ir.VectorType) else "f32"
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), [value])


def _define_operator(function: Any, operand: StripType, result: StripType, emit: Callable[..., Any]) -> None:
    scalar = types.float32 if operand == FLOATS else types.boolean
    pairs = (operand, operand), (operand, scalar), (scalar, operand)
    type_callable(function)(lambda context: lambda a, b: result if (a, b) in pairs else None)
    for pair in pairs:
        lower_builtin(function, *pair)(lambda context, builder, _, values: emit(builder, *_aligned(builder, values)))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define_operator(_function, FLOATS, FLOATS, lambda b, x, y, op=_instruction: getattr(b, op)(x, y, flags=_FLAGS))
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _define_operator(_function, FLOATS, BOOLS, lambda b, x, y, op=_symbol: b.fcmp_ordered(op, x, y))
_define_operator(operator.and_, BOOLS, BOOLS, lambda b, x, y: b.and_(x, y))
type_callable(operator.neg)(lambda context: lambda a: FLOATS if a == FLOATS else None)
lower_builtin(operator.neg, FLOATS)(lambda context, builder, _, values: builder.fneg(values[0]))


def _stripwise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an intrinsic. Any other float type is a typing error, which keeps float64 out."""
    if not all(operand in (FLOATS, BOOLS, types.float32, types.boolean) for operand in operands):
        return None
    result = FLOATS if any(isinstance(operand, StripType) for operand in operands) else types.float32
    return result(*operands), lambda context, builder, _, values: emit(builder, *_aligned(builder, values))


def _emit_exp2(builder: Any, x: Any) -> Any:
    lowest = _like(x, _FLOAT, -100.0)  # far from denormals, which are slow
    x = builder.select(builder.fcmp_ordered(">", x, lowest), x, lowest)
    whole = _llvm(builder, "floor", x)
    fraction = builder.fsub(x, whole)
    power = _like(x, _FLOAT, _EXP2_POLYNOMIAL[0])
    for coefficient in _EXP2_POLYNOMIAL[1:]:
        power = builder.fadd(builder.fmul(power, fraction, flags=_FLAGS), _like(x, _FLOAT, coefficient), flags=_FLAGS)
    exponent = builder.shl(builder.fptosi(whole, _like(x, _INT)), _like(x, _INT, 23))
    return builder.bitcast(builder.add(builder.bitcast(power, exponent.type), exponent), x.type)


def _emit_sum(builder: Any, strip: Any) -> Any:
    signature = ir.FunctionType(_FLOAT, [_FLOAT, strip.type])
    reduce = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.fadd.v{STRIP}f32")
    return builder.call(reduce, [_FLOAT(-0.0), strip], fastmath=("reassoc",))


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: _stripwise(emit, x))


def _extreme(symbol: str) -> Any:
    return intrinsic(
        lambda typing, x, y: _stripwise(lambda b, p, q: b.select(b.fcmp_ordered(symbol, p, q), p, q), x, y)
    )


def _strip_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), ir.VectorType(_FLOAT, STRIP).as_pointer())


@intrinsic
def _load(typing: Any, array: Any, index: Any) -> Any:
    return FLOATS(array, types.intp), lambda c, b, s, v: b.load(_strip_pointer(c, b, s, v), align=4)


@intrinsic
def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(_widen(builder, values[2]), _strip_pointer(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, value), emit) if value in (FLOATS, types.float32) else None


@intrinsic
def _prefetch(typing: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array = context.make_array(table)(context, builder, values[0])
        start = builder.gep(array.data, [builder.mul(values[1], builder.extract_value(array.shape, 1))])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [builder.bitcast(start, cgutils.voidptr_t), _INT(0), _INT(3), _INT(1)])

    return types.void(table, types.intp), emit


def _conversion(source: Any, result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: (result(source), lambda context, builder, _, values: emit(builder, values[0])))


INTRINSICS = {
    language.load: _load,
    language.store: _store,
    language.prefetch: _prefetch,
    language.where: intrinsic(lambda typing, mask, x, y: _stripwise(ir.IRBuilder.select, mask, x, y)),
    language.minimum: _extreme("<"),
    language.maximum: _extreme(">"),
    language.magnitude: _unary(lambda b, x: _llvm(b, "fabs", x)),
    language.sqrt: _unary(lambda b, x: _llvm(b, "sqrt", x)),
    language.floor: _unary(lambda b, x: _llvm(b, "floor", x)),
    language.log2: _unary(lambda b, x: _llvm(b, "log2", x)),
    language.exp2: _unary(_emit_exp2),
    language.float_bits: _conversion(types.float32, types.int32, lambda b, x: b.bitcast(x, _INT)),
    language.bits_float: _conversion(types.int32, types.float32, lambda b, x: b.bitcast(x, _FLOAT)),
    language.strip_of: _conversion(types.float32, FLOATS, _widen),
    language.strip_sum: _conversion(FLOATS, types.float32, _emit_sum),
    language.mask_bits: _conversion(
        BOOLS, types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(STRIP)), ir.IntType(64))
    ),
    language.trailing_zeros: _conversion(types.int64, types.int64, lambda b, x: b.cttz(x, ir.IntType(1)(1))),
}
