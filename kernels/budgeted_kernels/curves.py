"""Space-filling curves, which turn nearness in space into nearness in a list."""

from budgeted_kernels.datatypes import Array, Array2, Int, Long, Real, Work, Writable
from budgeted_kernels.language import clamp, each, i32, i64, log2, magnitude

BITS = 21  # for each axis
CELLS = 2097152.0


def cell(x: Real, centre: Real, half_side: Real, squeeze: Int) -> Int:
    """With `squeeze`, the cube takes the middle half of the grid and all that lies outside it shares the rest."""
    u = (x - centre) / half_side
    if squeeze != 0:
        if magnitude(u) > 1.0:
            outside = log2(magnitude(u))
            u = (1.0 + outside / (outside + 2.0)) * u / magnitude(u)
        u *= 0.5
    return i32(clamp((u + 1.0) * (0.5 * CELLS), 0.0, CELLS - 1.0))


def interleaved(x: Int, y: Int, z: Int, bit: Int) -> Int:
    return (((x >> bit) & 1) << 2) | (((y >> bit) & 1) << 1) | ((z >> bit) & 1)


def curve_keys(
    work: Work, rows: Array2[Real], cube: Array[Real], steps: Array[Int], squeeze: Int, keys: Writable[Long]
) -> None:
    """`rows` start with a position; `cube` is a centre and half a side.

    `steps[8 * state + octant]` is `8 * next state + digit`, which describes a Hilbert curve or Morton's.
    """
    for i in each(work):
        x = cell(rows[i, 0], cube[0], cube[3], squeeze)
        y = cell(rows[i, 1], cube[1], cube[3], squeeze)
        z = cell(rows[i, 2], cube[2], cube[3], squeeze)
        key, step = i64(0), i32(0)
        for level in range(BITS):
            step = i32(steps[(step & ~7) | interleaved(x, y, z, BITS - 1 - level)])
            key = (key << 3) | i64(step & 7)
        keys[i] = key
