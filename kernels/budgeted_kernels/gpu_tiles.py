"""Listing splats, in depth order, by the 16-pixel tiles that they touch."""

from budgeted_kernels.blending import Area, cell_range, depth_key, tile_columns, tile_rows
from budgeted_kernels.datatypes import Array, Int, SortKey, Work, Writable
from budgeted_kernels.language import LARGEST_INT, count_ones, each, held_row, i32, trailing_zeros, without_lowest
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table

TILE_SHIFT = 4
TILE = 1 << TILE_SHIFT


def patch_of(splat: Projected, area: Area) -> Int:
    """A splat's tiles in one word, so that listing them seldom has to read the splat again.

    If they lie within 4x4: the tile at that square's corner, above a bit for each. Otherwise minus their count.
    """
    first_row, end_row = tile_rows(splat, area, TILE_SHIFT)
    left = cell_range(splat.x - splat.radius_x, splat.x, area[0], area[2], TILE_SHIFT)[0]
    corner = first_row * ((area[2] + TILE - 1) >> TILE_SHIFT) + left
    count, bits, fits = 0, 0, end_row - first_row <= 4 and corner < 0x8000
    for row in range(first_row, end_row):
        first, end = tile_columns(splat, area, TILE_SHIFT, row)
        if first < end:
            count, fits = count + end - first, fits and first >= left and end <= left + 4
            if fits:
                bits |= ((1 << (end - first)) - 1) << (4 * (row - first_row) + first - left)
    return i32((corner << 16) | bits if fits and count > 0 else -count)


def find_patches(
    work: Work,
    projected: Table[Projected],
    x: Int,
    y: Int,
    width: Int,
    height: Int,
    patches: Writable[Int],
    keys: Writable[Int],
    order: Writable[Int],
) -> None:
    """Also readies the sort by depth, whose keys are unsigned."""
    for s in each(work):
        splat = held_row(projected, s)
        patch = patch_of(splat, (x, y, width, height))
        patches[s], keys[s], order[s] = patch, ~(depth_key(splat) ^ LARGEST_INT) if patch != 0 else 0, s


def order_patches(
    work: Work, patches: Array[Int], order: Array[Int], ordered: Writable[Int], counts: Writable[Int]
) -> None:
    for k in each(work):
        patch = patches[order[k]]
        ordered[k], counts[k] = patch, count_ones(patch & 0xFFFF) if patch > 0 else -patch


def list_tiles(
    work: Work,
    projected: Table[Projected],
    x: Int,
    y: Int,
    width: Int,
    height: Int,
    order: Array[Int],
    patches: Array[Int],
    ends: Array[Int],
    tiles: Writable[SortKey],
    splats: Writable[Int],
) -> None:
    """`order` sorts the splats by depth. `patches`, and `ends`, the running total of their tiles, are in that order.

    Pairs that there is no room for are left out.
    """
    area, columns = (x, y, width, height), (width + TILE - 1) >> TILE_SHIFT
    for k in each(work):
        s, at, stop = order[k], ends[k - 1] if k > 0 else 0, min(ends[k], i32(tiles.shape[0]))
        patch = patches[k]
        if patch > 0:
            bits = patch & 0xFFFF
            for place in range(at, stop):
                bit, bits = trailing_zeros(bits), without_lowest(bits)
                tiles[place], splats[place] = (patch >> 16) + (bit >> 2) * columns + (bit & 3), s
        elif at < stop:
            splat = held_row(projected, s)
            first_row, end_row = tile_rows(splat, area, TILE_SHIFT)
            for row in range(first_row, end_row):
                first, end = tile_columns(splat, area, TILE_SHIFT, row)
                for column in range(first, end):
                    if at < stop:  # the compiler may round this kernel's spans differently from `patch_of`
                        tiles[at], splats[at] = row * columns + column, s
                        at += 1
            for unused in range(at, stop):
                tiles[unused], splats[unused] = columns * ((height + TILE - 1) >> TILE_SHIFT), s


def find_tile_starts(work: Work, tiles: Array[SortKey], counted: Array[Int], starts: Writable[Int]) -> None:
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
