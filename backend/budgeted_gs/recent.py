"""A small cache of values that are dear to make."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The `count` values that were used last."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value = self._values[key] = self._values.pop(key) if key in self._values else make()
        if len(self._values) > self._count:
            del self._values[next(iter(self._values))]
        return value

    def values(self) -> Iterable[Value]:
        return self._values.values()
