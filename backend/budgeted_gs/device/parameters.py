"""What a kernel's annotations ask of the arrays that it is launched with."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from budgeted_gs.device.base import Kernel
from budgeted_kernels.datatypes import AnyRank, Int, Mask, Real
from budgeted_kernels.records import Record, Table

_DTYPES = {Real: np.float32, Int: np.int32, Mask: np.bool_}


class ArrayParameter(NamedTuple):
    dtypes: tuple[Any, ...]  # any will do if there are none
    rank: int
    record: type[Record] | None = None

    def __str__(self) -> str:
        elements = " or ".join(np.dtype(dtype).name for dtype in self.dtypes)
        return f"a {self.rank}-D array{elements and ' of '}{elements}"

    def takes(self, dtype: np.dtype, rank: int) -> bool:
        return rank == self.rank and (dtype in self.dtypes or not self.dtypes)


@cache
def array_parameters(kernel: Kernel) -> dict[str, ArrayParameter]:
    found = {name: _array_parameter(annotation) for name, annotation in inspect.get_annotations(kernel).items()}
    return {name: parameter for name, parameter in found.items() if parameter}


def checked_records(kernel: Kernel, arguments: Sequence[tuple[np.dtype, int] | None]) -> list[type[Record] | None]:
    """The record of each argument after `work`, given its dtype and rank, or None for a scalar.

    Compilers call it once for each signature, so launches pay nothing for the check.
    """
    names, parameters = kernel.__code__.co_varnames[1 : kernel.__code__.co_argcount], array_parameters(kernel)
    if len(arguments) != len(names):
        raise TypeError(f"{kernel.__name__} takes {len(names)} arguments, not {len(arguments)}")
    for name, given in zip(names, arguments, strict=True):
        if name in parameters and not (given and parameters[name].takes(*given)):
            found = ArrayParameter((given[0],), given[1]) if given else "a scalar"
            raise TypeError(f"{kernel.__name__}: `{name}` must be {parameters[name]}, not {found}")
    return [parameters[name].record if name in parameters else None for name in names]


def _array_parameter(annotation: Any) -> ArrayParameter | None:
    kind = _class_of(annotation)
    if issubclass(kind, Table | Record):
        record = _class_of(*get_args(annotation)) if kind is Table else kind
        return ArrayParameter((_DTYPES[record.ELEMENT],), 2 if kind is Table else 1, record)
    if issubclass(kind, AnyRank):
        (element,) = get_args(annotation)
        return ArrayParameter((_DTYPES[element],) if element in _DTYPES else get_args(element)[1:], kind.ndim)
    return None


def _class_of(annotation: Any) -> Any:
    kind = get_origin(annotation) or annotation
    return kind if isinstance(kind, type) else object
