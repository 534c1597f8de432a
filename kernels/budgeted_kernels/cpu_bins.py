"""Sorting splats into the CPU's 32-pixel tiles, and each tile by depth.

A pair is a depth key above a splat's number. Each item of a launch is a slice of the splats, with its own row of
`cursors`.
"""

from budgeted_kernels.blending import cell_range, depth_key, tile_columns, tile_rows
from budgeted_kernels.datatypes import Array, Int, Long, Work, Writable, Writable2
from budgeted_kernels.language import STRIP, each, i64, items_from, pick, spread_out, where
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table

TILE_SHIFT = 5
TILE = 1 << TILE_SHIFT
RADIX_BUCKETS = 3 << 11
INDEX_MASK = 0xFFFFFFFF  # on any index, it also spares Numba the test for a negative one

# A splat's spot is its depth key, above its first tile, above its shape. Most splats touch at most 2x2 tiles.
WIDE = 1
TALL = 2
LARGE = 4
UNSEEN = 5
SHAPE_BITS = 3


def tiles_across(area: Array[Int]) -> Int:
    return (area[2] + TILE - 1) >> TILE_SHIFT


def slice_of(piece: Int, cursors: Writable2[Long], count: Int) -> tuple[Int, Int]:
    return count * piece // len(cursors), count * (piece + 1) // len(cursors)


def tile_and_shape(splat: Projected, area: Array[Int]) -> Int:
    """Strip-wise."""
    x, y, radius_x, radius_y = splat.x, splat.y, splat.radius_x, splat.radius_y
    left, right = cell_range(x - radius_x, x + radius_x, area[0], area[2], TILE_SHIFT)
    top, bottom = cell_range(y - radius_y, y + radius_y, area[1], area[3], TILE_SHIFT)
    width, height = right - left, bottom - top
    shape = where((width > 2) | (height > 2), LARGE, (width - 1) * WIDE + (height - 1) * TALL)
    is_seen = (radius_x > 0.0) & (width > 0) & (height > 0)
    return where(is_seen, ((top * tiles_across(area) + left) << SHAPE_BITS) + shape, UNSEEN)


def add_pair(cursors: Writable[Long], tile: Int, pairs: Writable[Long], pair: Int, is_counting: bool) -> None:
    if not is_counting:
        pairs[cursors[tile & INDEX_MASK] & INDEX_MASK] = pair
    cursors[tile & INDEX_MASK] += 1


def add_pairs(
    projected: Table[Projected],
    area: Array[Int],
    s: Int,
    spot: Int,
    cursors: Writable[Long],
    pairs: Writable[Long],
    is_counting: bool,
) -> None:
    columns, pair = tiles_across(area), (spot & ~INDEX_MASK) | s
    corner, shape = (spot & INDEX_MASK) >> SHAPE_BITS, spot & 7
    if shape < LARGE:
        wide, below = shape & WIDE, corner + columns * (shape >> 1)
        add_pair(cursors, corner, pairs, pair, is_counting)
        if is_counting:  # with no branch to mispredict
            cursors[(corner + wide) & INDEX_MASK] += wide
            cursors[below & INDEX_MASK] += shape >> 1
            cursors[(below + wide) & INDEX_MASK] += wide & (shape >> 1)
        elif shape != 0:
            add_pair(cursors, below + wide, pairs, pair, False)
            if shape == WIDE + TALL:
                add_pair(cursors, corner + 1, pairs, pair, False)
                add_pair(cursors, below, pairs, pair, False)
    elif shape == LARGE:
        first_row, end_row = tile_rows(projected[s], area, TILE_SHIFT)
        for row in range(first_row, end_row):
            first, end = tile_columns(projected[s], area, TILE_SHIFT, row)
            for tile in range(row * columns + first, row * columns + end):
                add_pair(cursors, tile, pairs, pair, is_counting)


def count_pairs(
    work: Work, projected: Table[Projected], area: Array[Int], cursors: Writable2[Long], spots: Writable[Long]
) -> None:
    for piece in each(work):
        first, end = slice_of(piece, cursors, len(spots))
        for start in range(first, end, STRIP):
            places = spread_out(tile_and_shape(projected[items_from(start, end)], area))
            for s in range(start, min(start + STRIP, end)):
                spot = (i64(depth_key(projected[s])) << 32) | pick(places, s - start)
                spots[s & INDEX_MASK] = spot
                add_pairs(projected, area, s, spot, cursors[piece], spots, True)


def list_pairs(
    work: Work,
    projected: Table[Projected],
    area: Array[Int],
    cursors: Writable2[Long],
    spots: Array[Long],
    pairs: Writable[Long],
) -> None:
    for piece in each(work):
        first, end = slice_of(piece, cursors, len(spots))
        for s in range(first, end):
            add_pairs(projected, area, s, spots[s & INDEX_MASK], cursors[piece], pairs, False)


def sort_by_depth(pairs: Writable[Long], spare: Writable[Long], buckets: Writable[Long]) -> None:
    """A stable radix sort over just the bits in which the depths differ. The result is in `spare`."""
    count = len(pairs)
    if count <= 24:
        for i in range(count):
            j = i
            while j > 0 and spare[j - 1] > pairs[i]:
                spare[j] = spare[j - 1]
                j -= 1
            spare[j] = pairs[i]
        return
    nearest, farthest = pairs[0] >> 32, pairs[0] >> 32
    for pair in pairs:
        nearest, farthest = min(nearest, pair >> 32), max(farthest, pair >> 32)
    bits = 1
    while (farthest - nearest) >> (3 * bits):
        bits += 1
    digits = 1 << bits
    for digit in range(3 * digits):
        buckets[digit] = 0
    for pair in pairs:
        key = (pair >> 32) - nearest
        buckets[key & (digits - 1)] += 1
        buckets[digits + ((key >> bits) & (digits - 1))] += 1
        buckets[2 * digits + ((key >> (2 * bits)) & (digits - 1))] += 1
    source, target = pairs, spare
    for place in range(3):
        total = 0
        for digit in range(place * digits, (place + 1) * digits):
            total, buckets[digit] = total + buckets[digit], total
        for pair in source:
            digit = place * digits + ((((pair >> 32) - nearest) >> (place * bits)) & (digits - 1))
            target[buckets[digit] & INDEX_MASK] = pair
            buckets[digit] += 1
        source, target = target, source
