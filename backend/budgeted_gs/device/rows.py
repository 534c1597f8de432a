"""Tables of records as Numba types. A row is a pointer, so a field costs one load at a constant offset."""

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from budgeted_gs.device.strips import FLOATS, INTS, LONG, StripType, gather, index_at, scatter
from budgeted_kernels.datatypes import Real
from budgeted_kernels.language import STRIP
from budgeted_kernels.records import Columns, Field, Fields, Record


class _Reference(types.Type):
    """Refers to part of an array. If it `is_strip`, it refers to the same columns in each of a strip of rows."""

    def __init__(self, record: type[Record], is_strip: bool = False) -> None:
        super().__init__(f"{type(self).__name__}({record.__module__}.{record.__qualname__}, {is_strip})")
        self.record, self.is_strip = record, is_strip
        self.strip: StripType = FLOATS if record.ELEMENT is Real else INTS
        self.value: Any = self.strip if is_strip else self.strip.scalar

    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Array) else None


class TableType(_Reference):
    pass


class RowType(_Reference):
    pass


class _RunType(_Reference):
    pass


class _ReferenceModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        members = [("start", types.CPointer(kind.strip.scalar)), ("length", types.intp), ("pitch", types.intp)]
        super().__init__(manager, kind, [*members, *[("rows", INTS)] * kind.is_strip])


for _kind in TableType, RowType, _RunType:
    register_model(_kind)(_ReferenceModel)


def parts_of(context: Any, builder: Any, kind: _Reference, value: Any = None) -> Any:
    return cgutils.create_struct_proxy(kind)(context, builder, value)


@lower_cast(types.Array, _Reference)
def _from_array(context: Any, builder: Any, source: Any, kind: _Reference, value: Any) -> Any:
    array, parts = context.make_array(source)(context, builder, value), parts_of(context, builder, kind)
    shape = cgutils.unpack_tuple(builder, array.shape)
    parts.start, parts.length, parts.pitch = array.data, shape[0], shape[-1]
    return parts._getvalue()


class _Cells:
    """Reads and writes the columns of a row or a run."""

    def __init__(self, context: Any, builder: Any, kind: _Reference, value: Any) -> None:
        self._builder, self._kind, self.parts = builder, kind, parts_of(context, builder, kind, value)

    def load(self, column: Any) -> Any:
        if self._kind.is_strip:
            return gather(self._builder, self._kind.strip.element, self._addresses(column))
        return self._builder.load(self._builder.gep(self.parts.start, [column]))

    def store(self, column: Any, value: Any) -> None:
        if self._kind.is_strip:
            scatter(self._builder, value, self._addresses(column))
        else:
            self._builder.store(value, self._builder.gep(self.parts.start, [column]))

    def _addresses(self, column: Any) -> Iterator[ir.Value]:
        """The column is added last, so that fields share the rest."""
        builder, start, pitch, rows = self._builder, self.parts.start, self.parts.pitch, self.parts.rows
        for place in range(STRIP):
            yield builder.gep(builder.gep(start, [builder.mul(index_at(builder, rows, place), pitch)]), [column])


@type_callable(len)
def _type_length(typing: Any) -> Any:
    return lambda whole: types.intp if isinstance(whole, TableType | _RunType) else None


@lower_builtin(len, _Reference)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return parts_of(context, builder, signature.args[0], values[0]).length


@type_callable(operator.getitem)
def _type_item(typing: Any) -> Any:
    def typer(whole: Any, index: Any) -> Any:
        if isinstance(whole, TableType) and INTS.accepts(index):
            return RowType(whole.record, index == INTS)(whole, INTS if index == INTS else types.intp)
        if isinstance(whole, _RunType) and isinstance(index, types.Integer):
            return whole.value(whole, types.intp)
        return None

    return typer


@lower_builtin(operator.getitem, TableType, types.intp)
@lower_builtin(operator.getitem, TableType, INTS)
def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = parts_of(context, builder, signature.args[0], values[0])
    row = parts_of(context, builder, signature.return_type)
    row.length = row.pitch = table.pitch
    if signature.return_type.is_strip:
        row.start, row.rows = table.start, values[1]
    else:
        row.start = builder.gep(table.start, [builder.mul(values[1], table.pitch)])
    return row._getvalue()


@lower_builtin(operator.getitem, _RunType, types.intp)
def _read_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _Cells(context, builder, signature.args[0], values[0]).load(values[1])


@type_callable(operator.setitem)
def _type_item_store(typing: Any) -> Any:
    def typer(run: Any, index: Any, value: Any) -> Any:
        is_fit = isinstance(run, _RunType) and isinstance(index, types.Integer)
        return types.void(run, types.intp, run.value) if is_fit else None

    return typer


@lower_builtin(operator.setitem, _RunType, types.intp, types.Any)
def _write_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    _Cells(context, builder, signature.args[0], values[0]).store(values[1], values[2])


def _field_type(row: RowType, field: Columns) -> Any:
    if isinstance(field, Field):
        return row.value
    return types.UniTuple(row.value, field.count) if isinstance(field, Fields) else _RunType(row.record, row.is_strip)


@infer_getattr
class _RowAttributes(AttributeTemplate):
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:  # type: ignore[override]
        return _field_type(row, row.record.FIELDS[name]) if name in row.record.FIELDS else None


@lower_getattr_generic(RowType)
def _read_field(context: Any, builder: Any, row: RowType, value: Any, name: str) -> Any:
    field, cells = row.record.FIELDS[name], _Cells(context, builder, row, value)
    if isinstance(field, Field):
        return cells.load(LONG(field.first))
    if isinstance(field, Fields):
        loaded = [cells.load(LONG(column)) for column in range(field.first, field.span.stop)]
        return context.make_tuple(builder, _field_type(row, field), loaded)
    run = cells.parts  # a run has a row's model
    run.start = builder.gep(run.start, [LONG(field.first)])
    run.length = builder.sub(run.length, LONG(field.first)) if field.count is None else LONG(field.count)
    return run._getvalue()


@lower_setattr_generic(RowType)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    field, cells = signature.args[0].record.FIELDS[name], _Cells(context, builder, signature.args[0], values[0])
    numbers = cgutils.unpack_tuple(builder, values[1]) if isinstance(field, Fields) else values[1:]
    for column, number in enumerate(numbers, field.first):
        cells.store(LONG(column), number)
