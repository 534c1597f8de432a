"""Records: names for the columns of a table.

    class Particle(Record[Access]):
        position = Fields[Vector]()
        mass = Field[Real]()

A parameter of type `Table[Particle]` takes a plain 2-D array, and one of type `Particle` takes a single row. A kernel
reads `particles[i].mass`, and may assign to it if the type is `Table[Particle[Written]]`. A row refers to the table's
memory and is not a copy. A record's fields are all `Real` or all `Int`.

On the class, a field gives its columns, so the host uses the same names: `table[:, Particle.position] = positions`.
`Particle(row)` wraps a NumPy row, to call a kernel's function as plain Python.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, get_args, overload

from budgeted_kernels.datatypes import Array, Int, Real, Writable


class Read:
    """What may be done to a record, unless its type says otherwise."""


class Written(Read):
    """Marks a record that a kernel may also write to."""


if TYPE_CHECKING:
    import typing_extensions

    Access = typing_extensions.TypeVar("Access", covariant=True, default=Read)
else:
    Access = TypeVar("Access", covariant=True)  # Python 3.11 has no defaults

Value = TypeVar("Value")


class Columns:
    """The place of a field in its row. `count` is None if it takes all the columns that are left."""

    first: int = 0
    count: int | None = 1
    element: type = Real

    @property
    def span(self) -> slice:
        return slice(self.first, None if self.count is None else self.first + self.count)


class Field(Columns, Generic[Value]):
    """One number."""

    def __set_name__(self, record: type, name: str) -> None:
        (self.element,) = get_args(vars(self)["__orig_class__"])

    @overload
    def __get__(self, record: None, owner: type) -> int: ...

    @overload
    def __get__(self, record: "Record", owner: type) -> Value: ...

    def __get__(self, record: "Record | None", owner: type) -> Any:
        return self.first if record is None else record._row[self.first]

    def __set__(self, record: "Record[Written]", value: Value) -> None:
        record._row[self.first] = value


class Fields(Columns, Generic[Value]):
    """A tuple of numbers, which is read and written whole."""

    def __set_name__(self, record: type, name: str) -> None:
        elements = get_args(*get_args(vars(self)["__orig_class__"]))
        self.element, self.count = elements[0], len(elements)

    @overload
    def __get__(self, record: None, owner: type) -> slice: ...

    @overload
    def __get__(self, record: "Record", owner: type) -> Value: ...

    def __get__(self, record: "Record | None", owner: type) -> Any:
        return self.span if record is None else tuple(record._row[self.span])

    def __set__(self, record: "Record[Written]", value: Value) -> None:
        record._row[self.span] = value


class Run(Columns):
    """A small array of floats, for a kernel to index by a variable. With no `count`, it is the rest of the row."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count

    @overload
    def __get__(self, record: None, owner: type) -> slice: ...

    @overload
    def __get__(self, record: "Record[Written]", owner: type) -> Writable[Real]: ...

    @overload
    def __get__(self, record: "Record", owner: type) -> Array[Real]: ...

    def __get__(self, record: "Record | None", owner: type) -> Any:
        return self.span if record is None else record._row[self.span]


class Record(Generic[Access]):
    """A subclass lays out its fields in the order in which it declares them."""

    columns = Run()  # the whole row, for loops that treat all fields alike

    FIELDS: ClassVar[dict[str, Columns]] = {"columns": columns}
    NAMES: ClassVar[tuple[str, ...]]  # of the declared fields, in order
    ELEMENT: ClassVar[type]
    WIDTH: ClassVar[int] = 0  # in columns, not counting a `Run` that takes the rest of the row

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Columns)}
        for field in own.values():
            field.first, cls.WIDTH = cls.WIDTH, cls.WIDTH + (field.count or 0)
        (cls.ELEMENT,) = {field.element for field in own.values()}
        cls.FIELDS, cls.NAMES = cls.FIELDS | own, tuple(own)

    def __init__(self, row: Any) -> None:
        self._row = row


Row = TypeVar("Row", bound=Record, covariant=True)


class Table(ABC, Generic[Row]):
    """A 2-D array with a record in each row. Indexed by a strip, it gives a row whose fields are strips."""

    @abstractmethod
    def __len__(self) -> Int: ...

    @abstractmethod
    def __getitem__(self, row: Int) -> Row: ...
