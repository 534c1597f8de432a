"""The small language that kernels are written in.

A kernel is a plain function whose first parameter is `work`. A launch runs it over a count of items, such as splats or
tiles, shared among threads. `budgeted_gs.device` compiles it, and every function it calls, with Numba or by translating
it to CUDA C or WGSL, and swaps each function below for that target's own. The bodies here state the meaning, for one
thread on its own. `datatypes` and `records` give the types of a kernel's parameters.

Kernels in files named `cpu_*` run only on the CPU, and those in `gpu_*` only on a GPU.
To mean the same on every target, a kernel:

- allocates nothing, and takes only int or float scalars (which arrive as 32 bits) and C-contiguous arrays that do not
  overlap;
- casts with `f32` and `i32` before it mixes integers and floats. Float literals are float32;
- keeps integers inside int32, and never changes a variable's type;
- assigns only once to a name that stands for an array or a row, and never gives a table a negative index;
- avoids `math`, `abs`, `in`, chained comparisons, keyword arguments, `continue`, and `return` inside a loop.

A team is the threads that work on one item together: `GPU_TEAM` of them on a GPU, and just one on the CPU.

A strip is how one formula serves both a CPU's vector instructions and a GPU's threads. On the CPU it is `STRIP` numbers
at once, each in its own place, and on a GPU it is the thread's one number. Arithmetic, comparisons, `f32`, `i32` and
the functions marked "strip-wise" take strips as they do scalars. So does indexing, if no index is negative.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from budgeted_kernels.datatypes import AnyRank, Array, Array3, Element, Int, Mask, Real, Work, Writable, Writable2
from budgeted_kernels.records import Record, Row, Table, Written

f32 = cast(Callable[[float], Real], np.float32)
i32 = cast(Callable[[float], Int], np.int32)
i64 = cast(Callable[[int], Int], np.int64)

Number = TypeVar("Number", Int, Real)

STRIP = 16
GPU_TEAM = 256
INFINITY = float("inf")
LARGEST_INT = 0x7FFFFFFF


def each(work: Work) -> Iterable[Int]:
    """The items of a launch that fall to this thread."""
    return range(work[0], work[1])


def teams(work: Work) -> Iterable[Int]:
    """The items of a launch that fall to this team. All its members go through the same ones."""
    return range(work[0], work[1])


def members(count: Int) -> Iterable[Int]:
    """This thread's share of `range(count)` within its team."""
    return range(count)


def strips(count: Int) -> Iterable[Int]:
    """Like `members`, but only the start of each strip. The CPU's last may reach `STRIP - 1` elements past `count`."""
    return range(count)


def each_strip(work: Work) -> Iterable[Int]:
    """Like `each`, but only the first item of each strip. Use it with `items_from`."""
    return range(work[0], work[1], STRIP)


def strip_width() -> Int:
    """`STRIP` on the CPU, and 1 on a GPU."""
    return STRIP


def member() -> Int:
    """This thread's number within its team."""
    return 0


def team_size() -> Int:
    return 1


def team_sync() -> None:
    """Waits for the whole team, and makes its writes visible to it."""


def team_scan(count: Int) -> tuple[Int, Int]:
    """Waits for the team. Gives the sum of the earlier members' counts, and of all. Sums stop at `LARGEST_INT`."""
    return i32(0), i32(count)


def team_sum(x: Real) -> Real:
    """Waits for the team, and gives the sum of its members' values, always added in the same order."""
    return x


def worker(work: Work) -> Int:
    """A number below `Device.workers` that no other running CPU thread has. It is 0 on a GPU."""
    return work[2]


def team_row(work: Work) -> Int:
    """A number below `Device.team_rows(count)` that no other running team has, to pick its row of scratch memory."""
    return work[2]


def tally(table: Writable2[Number], row: Int, column: Int, amount: Number) -> None:
    """Adds to a table: atomically on a GPU, plainly on the CPU, where each `worker` must keep to its own rows."""
    table[row, column] += amount


def as_element(array: AnyRank[Element], x: Real) -> Element:
    """Lets a float be stored in an array of any type."""
    return x  # type: ignore[return-value]


def load(array: Array[Real], index: Int) -> Real:
    """A strip of consecutive elements, from `index` on."""
    return array[index]


def store(array: Writable[Real], index: Int, value: Real) -> None:
    """Writes a strip to consecutive elements, from `index` on."""
    array[index] = value


def strip_of(x: Real) -> Real:
    """A strip with `x` in every place."""
    return x


def strip_from(first: Int) -> Int:
    """A strip of consecutive integers."""
    return first


def spread_out(strip: Number) -> Number:
    """Copies a strip to memory once, for a loop to `pick` from. Otherwise every `pick` would make that copy.

    The copy lasts only until the calling function returns.
    """
    return strip


def pick(strip: Number, place: Int) -> Number:
    """The number in one place of a strip."""
    return strip


def word_at(chunks: Array3[Int], slot: Int, word: Int, lane: Int) -> Int:
    """One 32-bit word of the node in lane `lane` of the chunk in slot `slot`. `nodes` says what the words hold.

    `lane` may be a strip. Unless `slot` is one too, its lanes must be consecutive, and the CPU reads them in one load.
    """
    return chunks[slot, word, lane]


def where(condition: Mask, chosen: Number, otherwise: Number) -> Number:
    """Strip-wise."""
    return chosen if condition else otherwise


def minimum(a: Real, b: Real) -> Real:
    """Strip-wise. Gives `b` if either is NaN."""
    return a if a < b else b


def maximum(a: Real, b: Real) -> Real:
    """Strip-wise. Gives `b` if either is NaN."""
    return a if a > b else b


def magnitude(x: Real) -> Real:
    """Strip-wise."""
    return abs(x)


def sqrt(x: Real) -> Real:
    """Strip-wise."""
    return np.sqrt(x)


def exp2(x: Real) -> Real:
    """Strip-wise, good to 4e-6, for x below 128."""
    return np.exp2(x)


def times_exp2(x: Real, factor: Real) -> Real:
    """Strip-wise. `factor * exp2(x)`, for a factor from 2^-20 to 2^20.

    The CPU folds the factor into the coefficients of its polynomial, so a loop with a fixed factor saves a multiply.
    """
    return factor * np.exp2(x)


def log2(x: Real) -> Real:
    """Strip-wise, good to 1e-6, for positive x."""
    return np.log2(x)


def floor(x: Real) -> Real:
    return np.floor(x)


def float_bits(x: Real) -> Int:
    """Strip-wise. The float's 32 bits, read as an integer."""
    return i32(np.float32(x).view(np.int32).item())


def bits_float(bits: Int) -> Real:
    """Strip-wise. The inverse of `float_bits`."""
    return f32(np.int32(bits).view(np.float32).item())


def strip_sum(strip: Real) -> Real:
    """The sum of all its places."""
    return strip


def mask_bits(mask: Mask) -> Int:
    """A strip of bools as an integer, with place k in bit k. It is 0 if none is true."""
    return int(mask)


def prefetch(array: AnyRank[Any] | Table[Record], place: Int) -> None:
    """On the CPU, starts to bring an element into the cache. `place` counts through all rows, and may be too large."""


def trailing_zeros(bits: Int) -> Int:
    return (bits & -bits).bit_length() - 1


def without_lowest(bits: Int) -> Int:
    """Clears the lowest set bit. Unlike `bits & (bits - 1)` in C, it is defined when that is the sign bit."""
    return bits & (bits - 1)


def count_ones(bits: Int) -> Int:
    return bits.bit_count()


# On a GPU these move floats between memory and registers 16 bytes at a time, so addresses must be multiples of 16.
# Registers cannot be indexed at run time, so the indices into what they give must be known when it is compiled.
# On the CPU and in WGSL they are plain accesses.


def held_row(table: Table[Row], row: Int) -> Row:
    """To read a row of a table that the kernel does not write to."""
    return table[row]


def held_run(array: Array[Real], first: Int, count: int) -> Array[Real]:
    """To read `count` elements from `first` on, under the same indices as in the array itself."""
    return array


def new_row(table: Table[Row], row: Int) -> Row:
    """To write a whole row, which `put_row` must then store."""
    return table[row]


def put_row(table: Table[Record[Written]], row: Int, new: Record) -> None:
    pass


# The CPU only.


def angle(y: Real, x: Real) -> Real:
    return np.arctan2(y, x)


# The GPU only.


def shared_floats(count: int) -> Writable[Real]:
    """An uninitialised array in the fast memory that the team shares."""
    return cast(Writable[Real], np.empty(count, np.float32))


def shared_ints(count: int) -> Writable[Int]:
    return cast(Writable[Int], np.empty(count, np.int32))


def count_in(shared: Writable[Int], index: Int) -> None:
    """Adds 1 to an element of `shared_ints`, atomically."""
    shared[index] += 1


def mark_in(shared: Writable[Int], index: Int, bits: Int) -> None:
    """Sets bits in an element of `shared_ints`, atomically."""
    shared[index] |= bits


def own_ints(count: int) -> Writable[Int]:
    """An array in this thread's registers, so long as only `unrolled` loops index it."""
    return cast(Writable[Int], np.empty(count, np.int32))


def unrolled(count: int) -> Iterable[Int]:
    """A loop that is written out once for each value, which makes that value a constant."""
    return range(count)


def warp_votes(vote: Int) -> Int:
    """A bit for each of the warp's 32 threads, set if its vote is not 0. Only CUDA has it: see `gpu_teams`."""
    return vote


def warp_read(value: Int, lane: Int) -> Int:
    """The value that another thread of the warp gave. The whole team must call it, and `warp_sync` too."""
    return value


def warp_sync() -> None:
    """Waits for the warp, and makes its writes visible to it."""


def team_count(vote: Mask) -> Int:
    """Waits for the team, and gives how many of its members voted true."""
    return int(vote)


def items_from(first: Int, end: Int) -> Int:
    """A strip of consecutive items, in which the last one repeats if too few are left."""
    return where(strip_from(first) < end, strip_from(first), i32(end - 1))


def clamp(x: Real, low: Real, high: Real) -> Real:
    """Strip-wise. Gives `low` for NaN."""
    return minimum(maximum(x, low), high)


def dot(ax: Real, ay: Real, az: Real, bx: Real, by: Real, bz: Real) -> Real:
    return ax * bx + ay * by + az * bz


def length(x: Real, y: Real, z: Real) -> Real:
    return sqrt(x * x + y * y + z * z)
