"""The GPU's loop nest: splats in depth order are listed by tile, then a block of threads blends each 16-pixel tile."""

from budgeted_kernels.blending import (
    composite,
    depth_key,
    falloff_terms,
    finished,
    splat_alpha,
    tile_columns,
    tile_rows,
    write_pixel,
)
from budgeted_kernels.gpu_teams import WARPS
from budgeted_kernels.language import (
    GPU_TEAM,
    INFINITY,
    LARGEST_INT,
    Array,
    Int,
    Real,
    Work,
    each,
    f32,
    held_row,
    i32,
    member,
    shared_floats,
    shared_ints,
    team_count,
    team_sync,
    teams,
    trailing_zeros,
    warp_votes,
    without_lowest,
)
from budgeted_kernels.projection import DEPTH, OPACITY, PROJECTED_FIELDS, RGB, X, Y

TILE_SHIFT = 4
TILE = 1 << TILE_SHIFT
STAGED = 12  # floats for each splat in shared memory; a multiple of four, for wide loads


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


def touched_warps(projected: Array, s: Int, area: Array, tile_row: Int, tile_column: Int) -> Int:
    """A bit for each 8x4 block of the tile, two to a row."""
    first_row, end_row = tile_rows(projected, s, area, 2)
    touched, left = 0, 4 * tile_column
    for row in range(max(first_row, 4 * tile_row), min(end_row, 4 * tile_row + 4)):
        first, end = tile_columns(projected, s, area, 2, row)
        halves = i32(max(first, left) < min(end, left + 2)) + 2 * i32(max(first, left + 2) < min(end, left + 4))
        touched |= halves << (2 * (row & 3))
    return touched


def blend_tiles(
    work: Work,
    projected: Array,
    x: Int,
    y: Int,
    width: Int,
    height: Int,
    starts: Array,
    splats: Array,
    enough: Real,
    stop_depth: Array,
    occlusion: Int,
    white: Real,
    rgba: Array,
    depth: Array,
) -> None:
    """Each warp covers 8x4 pixels, and visits only the staged splats that touch them."""
    staged = shared_floats(GPU_TEAM * STAGED)
    wanted = shared_ints(WARPS * WARPS)  # for each warp, a bit for each staged splat
    area, columns = (x, y, width, height), (width + TILE - 1) >> TILE_SHIFT
    for tile in teams(work):
        row = (tile // columns) * TILE + ((member() >> 6) << 2) + ((member() >> 3) & 3)
        column = (tile % columns) * TILE + ((member() >> 2) & 8) + (member() & 7)
        inside = row < height and column < width
        px, py, stop = f32(x + column) + 0.5, f32(y + row) + 0.5, INFINITY
        if inside and stop_depth.shape[0] > 0:
            stop = stop_depth[row, column]
        pixel = (1.0 if inside else -1.0, 0.0, 0.0, 0.0, 0.0)
        end = starts[tile + 1]
        for batch in range(starts[tile], end, GPU_TEAM):
            if team_count(pixel[0] > enough) == 0:
                break
            touched = 0
            if batch + member() < end:
                s, at = splats[batch + member()], member() * STAGED
                splat = held_row(projected, s, PROJECTED_FIELDS)
                staged[at], staged[at + 1], staged[at + 2] = falloff_terms(splat, s)
                staged[at + 3], staged[at + 4], staged[at + 5] = splat[s, OPACITY], splat[s, X], splat[s, Y]
                staged[at + 8], staged[at + 9] = splat[s, RGB], splat[s, RGB + 1]
                staged[at + 10], staged[at + 11] = splat[s, RGB + 2], splat[s, DEPTH]
                touched = touched_warps(splat, s, area, tile // columns, tile % columns)
            for warp in range(WARPS):
                votes = warp_votes((touched >> warp) & 1)
                if member() & 31 == 0:
                    wanted[warp * WARPS + (member() >> 5)] = votes
            team_sync()
            for group in range(WARPS):
                bits = wanted[(member() >> 5) * WARPS + group]
                while bits != 0 and pixel[0] > enough:
                    k = (group * 32 + trailing_zeros(bits)) * STAGED
                    bits = without_lowest(bits)
                    terms = staged[k], staged[k + 1], staged[k + 2]
                    alpha = splat_alpha(terms, staged[k + 3], px - staged[k + 4], py - staged[k + 5])
                    if alpha > 0.0 and staged[k + 11] < stop:
                        rgb = staged[k + 8], staged[k + 9], staged[k + 10]
                        pixel = composite(pixel, alpha, rgb, staged[k + 11], occlusion)
        if inside:
            write_pixel(finished(pixel, occlusion, white), rgba, depth, row, column)
        team_sync()
