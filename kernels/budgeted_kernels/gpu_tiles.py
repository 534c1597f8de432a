"""Listing splats, in depth order, by the 16-pixel tiles that they touch."""

from budgeted_kernels.blending import (
    depth_key,
    tile_columns,
    tile_rows,
)
from budgeted_kernels.language import (
    LARGEST_INT,
    Array,
    Int,
    Work,
    each,
    held_row,
    i32,
)
from budgeted_kernels.projection import PROJECTED_FIELDS

TILE_SHIFT = 4
TILE = 1 << TILE_SHIFT


def count_tiles(
    work: Work, projected: Array, x: Int, y: Int, width: Int, height: Int, counts: Array, keys: Array, order: Array
) -> None:
    """Also readies the sort by depth, whose keys are unsigned."""
    area = x, y, width, height
    for s in each(work):
        splat, count = held_row(projected, s, PROJECTED_FIELDS), 0
        first_row, end_row = tile_rows(splat, s, area, TILE_SHIFT)
        for row in range(first_row, end_row):
            first, end = tile_columns(splat, s, area, TILE_SHIFT, row)
            count += end - first
        counts[s], keys[s], order[s] = count, ~(depth_key(splat, s) ^ LARGEST_INT) if count > 0 else 0, s


def order_counts(work: Work, counts: Array, order: Array, ordered: Array) -> None:
    for k in each(work):
        ordered[k] = counts[order[k]]


def list_tiles(
    work: Work,
    projected: Array,
    x: Int,
    y: Int,
    width: Int,
    height: Int,
    order: Array,
    ends: Array,
    tiles: Array,
    splats: Array,
) -> None:
    """`order` sorts the splats by depth, and `ends` is the running total of their tile counts in that order.

    Pairs that there is no room for are left out.
    """
    area, columns = (x, y, width, height), (width + TILE - 1) >> TILE_SHIFT
    for k in each(work):
        s, at, stop = order[k], ends[k - 1] if k > 0 else 0, min(ends[k], i32(tiles.shape[0]))
        if at < stop:
            splat = held_row(projected, s, PROJECTED_FIELDS)
            first_row, end_row = tile_rows(splat, s, area, TILE_SHIFT)
            for row in range(first_row, end_row):
                first, end = tile_columns(splat, s, area, TILE_SHIFT, row)
                for column in range(first, end):
                    if at < stop:  # the compiler may round this kernel's spans differently from `count_tiles`
                        tiles[at], splats[at] = row * columns + column, s
                        at += 1
            for unused in range(at, stop):
                tiles[unused], splats[unused] = columns * ((height + TILE - 1) >> TILE_SHIFT), s


def find_tile_starts(work: Work, tiles: Array, counted: Array, starts: Array) -> None:
    """For each tile, and one past the last, its first place in the sorted `tiles`."""
    for tile in each(work):
        first, end = 0, min(counted[0], i32(tiles.shape[0]))
        while first < end:
            middle = first + ((end - first) >> 1)
            if i32(tiles[middle]) < tile:
                first = middle + 1
            else:
                end = middle
        starts[tile] = first
