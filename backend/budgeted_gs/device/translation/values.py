"""What a name in a kernel can stand for while the kernel is translated, beside Python's own constants and tuples."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from budgeted_gs.device.base import Kernel
from budgeted_gs.device.parameters import checked_records
from budgeted_kernels.records import Record

Value = Any


class Kind(IntEnum):
    """An operation on two kinds gives the later one."""

    BOOL = 0
    INT = 1
    LONG = 2
    FLOAT = 3


@dataclass(frozen=True)
class Scalar:
    code: str
    kind: Kind
    is_fixed: bool = False  # `code` is a name whose value never changes


@dataclass(frozen=True)
class Memory:
    """An array, or a part of one."""

    name: str
    dtype: np.dtype
    shape: tuple[Value, ...]
    offset: Value = 0
    origin: Value = 0  # the index of the last axis at which it starts
    record: type[Record] | None = None  # names the columns of its last axis

    @property
    def kind(self) -> Kind:
        return kind_of_dtype(self.dtype)


class ArrayType(NamedTuple):
    dtype: np.dtype
    rank: int
    pieces: int  # that it takes to reach all of it: of 2^31 elements in CUDA, and of one binding in WGSL


Signature = tuple[ArrayType | type[np.int32] | type[np.float32], ...]


def records_of(kernel: Kernel, signature: Signature) -> list[type[Record] | None]:
    """Raises if the signature contradicts the kernel's annotations."""
    return checked_records(kernel, [(one.dtype, one.rank) if isinstance(one, ArrayType) else None for one in signature])


def kind_of_dtype(dtype: np.dtype) -> Kind:
    return {"b": Kind.BOOL, "f": Kind.FLOAT}.get(dtype.kind, Kind.LONG if dtype.itemsize == 8 else Kind.INT)


def kind_of(value: Value) -> Kind:
    if isinstance(value, Scalar):
        return value.kind
    return {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT}[type(value)]


def is_constant(value: Value) -> bool:
    return isinstance(value, bool | int | float)
