"""The types of the numbers and arrays that kernels take.

An array's type gives its element, its number of dimensions, and whether the kernel may write to it: `Array2[Int]` is a
2-D array of int32 that is only read. mypy holds a kernel's body to these types, and the compilers hold a launch to
them. What arrives is a plain array of NumPy, CuPy or wgpu, so the classes here are never instantiated.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, ClassVar, Generic, Self, TypeVar, overload

import numpy as np

# Each of these three also stands for a strip of its kind: see `language`.
Real = float  # float32
Int = int  # int32
Mask = bool

# Elements that are stored in other ways, each with the dtypes that it allows.
Long = Annotated[int, np.int64]
Byte = Annotated[int, np.uint8]
SortKey = Annotated[int, np.int16, np.int32]
Channel = Annotated[float, np.float32, np.uint8]  # of a pixel

Pair = tuple[Real, Real]
Vector = tuple[Real, Real, Real]
Quaternion = tuple[Real, Real, Real, Real]  # wxyz
Symmetric = tuple[Real, Real, Real, Real, Real, Real]  # a 3x3 matrix: xx, xy, xz, yy, yz, zz

Work = tuple[Int, Int, Int]  # this thread's part of a launch, which only the functions of `language` look into

Element = TypeVar("Element")


class AnyRank(ABC, Generic[Element]):
    ndim: ClassVar[int]
    shape: tuple[Int, ...]
    strides: tuple[Int, ...]
    itemsize: Int

    @abstractmethod
    def __len__(self) -> Int: ...


class Array(AnyRank[Element]):
    ndim = 1

    @overload
    @abstractmethod
    def __getitem__(self, index: Int) -> Element: ...

    @overload
    @abstractmethod
    def __getitem__(self, index: slice) -> Self: ...

    @abstractmethod
    def __getitem__(self, index: Int | slice) -> Element | Self: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Element]: ...


class Writable(Array[Element]):
    @abstractmethod
    def __setitem__(self, index: Int, value: Element) -> None: ...


class Array2(AnyRank[Element]):
    ndim = 2

    @abstractmethod
    def __getitem__(self, index: tuple[Int, Int]) -> Element: ...


class Writable2(Array2[Element]):
    @overload
    @abstractmethod
    def __getitem__(self, index: tuple[Int, Int]) -> Element: ...

    @overload
    @abstractmethod
    def __getitem__(self, index: Int | tuple[Int, slice]) -> Writable[Element]: ...

    @abstractmethod
    def __getitem__(self, index: Int | tuple[Int, Int | slice]) -> Element | Writable[Element]: ...

    @abstractmethod
    def __setitem__(self, index: tuple[Int, Int], value: Element) -> None: ...


class Array3(AnyRank[Element]):
    ndim = 3

    @abstractmethod
    def __getitem__(self, index: tuple[Int, Int, Int]) -> Element: ...


class Writable3(Array3[Element]):
    @abstractmethod
    def __setitem__(self, index: tuple[Int, Int, Int], value: Element) -> None: ...
