"""Strips as a Numba type: LLVM vectors with Python's operators.

Explicit vectors keep the hot loops vectorised whatever LLVM's cost model thinks. LLVM maps a strip to one AVX-512
register, two AVX2 ones or four NEON ones.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from budgeted_kernels.language import STRIP

FLOAT, INT, LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FAST_MATH = ("contract", "nsz")


class StripType(types.Type):
    def __init__(self, scalar: Any, element: Any) -> None:
        super().__init__(f"strip({scalar})")
        self.scalar, self.element = scalar, element

    def accepts(self, operand: Any) -> bool:
        """float64 is refused, which keeps it out of kernels."""
        if self.scalar == types.int32 and isinstance(operand, types.Integer):
            return True
        return types.unliteral(operand) in (self, self.scalar)


@register_model(StripType)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, strip: StripType) -> None:
        super().__init__(manager, strip, ir.VectorType(strip.element, STRIP))


FLOATS, INTS, BOOLS = (
    StripType(types.float32, FLOAT),
    StripType(types.int32, INT),
    StripType(types.boolean, ir.IntType(1)),
)


def widen(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, STRIP), ir.Undefined)
    first = builder.insert_element(blank, value, INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT, STRIP), None))


def index_at(builder: Any, strip: Any, place: int) -> Any:
    return builder.zext(builder.extract_element(strip, INT(place)), LONG)


def gather(builder: Any, element: Any, addresses: Iterable[Any]) -> Any:
    strip = ir.Constant(ir.VectorType(element, STRIP), ir.Undefined)
    for place, address in enumerate(addresses):
        strip = builder.insert_element(strip, builder.load(address), INT(place))
    return strip


def scatter(builder: Any, strip: Any, addresses: Iterable[Any]) -> None:
    for place, address in enumerate(addresses):
        builder.store(builder.extract_element(strip, INT(place)), address)


def stripwise(
    result: StripType, kinds: Sequence[StripType], operands: Sequence[Any], emit: Callable[..., Any]
) -> tuple[Any, Callable[..., Any]] | None:
    """A signature and its code: on strips if any operand is one, else on scalars. None if the operands do not fit."""
    if not all(kind.accepts(operand) for kind, operand in zip(kinds, operands, strict=True)):
        return None
    wide = any(isinstance(operand, StripType) for operand in operands)
    taken = [kind if operand == kind else kind.scalar for kind, operand in zip(kinds, operands, strict=True)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(widen(builder, value) if wide else value for value in values))

    return (result if wide else result.scalar)(*taken), generate


def _define(function: Any, kind: StripType, result: StripType, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        found = kind in (a, b) and stripwise(result, (kind, kind), (a, b), emit)
        return found[0] if found else None

    type_callable(function)(lambda context: typer)
    for pair in (kind, kind), (kind, kind.scalar), (kind.scalar, kind):
        lower_builtin(function, *pair)(
            lambda c, builder, s, values: emit(builder, *(widen(builder, v) for v in values))
        )


def _define_arithmetic(name: str, kind: StripType, instruction: str, **options: Any) -> None:
    for function in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        _define(function, kind, kind, lambda builder, x, y: getattr(builder, instruction)(x, y, **options))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(_name, FLOATS, _instruction, flags=FAST_MATH)
for _name, _instruction in {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "and": "and_",
    "or": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "ashr",
}.items():
    _define_arithmetic(_name, INTS, _instruction)
for _name in "and", "or":
    _define_arithmetic(_name, BOOLS, f"{_name}_")
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), FLOATS, BOOLS, lambda b, x, y, op=_symbol: b.fcmp_ordered(op, x, y))
    _define(getattr(operator, _name), INTS, BOOLS, lambda b, x, y, op=_symbol: b.icmp_signed(op, x, y))
type_callable(operator.neg)(lambda context: lambda a: FLOATS if a == FLOATS else None)
lower_builtin(operator.neg, FLOATS)(lambda context, builder, _, values: builder.fneg(values[0]))
