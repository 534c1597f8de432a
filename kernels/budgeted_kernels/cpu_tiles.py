"""The CPU's loop nest: bin splats into 32-pixel tiles, then sort and blend each tile while it is in the cache.

A tile is 64 blocks of 4x4 pixels. A block is one strip, and a set of blocks is one 64-bit mask, so a splat visits only
blocks that it touches and whose rays are still going.
"""

from budgeted_kernels.blending import (
    Pixel,
    cell_range,
    composite,
    depth_key,
    falloff,
    falloff_terms,
    finished,
    splat_alpha,
    tile_columns,
    tile_rows,
    write_pixel,
)
from budgeted_kernels.language import (
    INFINITY,
    STRIP,
    Array,
    Int,
    Real,
    Work,
    each,
    f32,
    i64,
    load,
    log2,
    magnitude,
    mask_bits,
    prefetch,
    sqrt,
    store,
    trailing_zeros,
    where,
    worker,
)
from budgeted_kernels.projection import DEPTH, OPACITY, RADIUS_X, RADIUS_Y, RGB, X, Y

TILE_SHIFT = 5
TILE = 1 << TILE_SHIFT
TILE_PIXELS = TILE * TILE
BLOCKS = TILE_PIXELS // STRIP

# A worker's tile state: for each block, one strip of each of these.
TRANSMITTANCE = 0
PIXEL_X = 5 * STRIP
PIXEL_Y = 6 * STRIP
STOP = 7 * STRIP
BLOCK_FLOATS = 8 * STRIP
BLOCK_X = BLOCKS * BLOCK_FLOATS  # then the centres of all blocks
BLOCK_Y = BLOCK_X + BLOCKS
STATE_FLOATS = BLOCK_Y + BLOCKS

RADIX_BUCKETS = 3 << 11
INDEX_MASK = 0xFFFFFFFF
PREFETCH_AHEAD = 8


def bin_splats(work: Work, projected: Array, area: Array, cursors: Array, pairs: Array) -> None:
    """Each item is a slice of the splats with its own row of `cursors`. With no `pairs`, it only counts."""
    columns = (area[2] + TILE - 1) >> TILE_SHIFT
    for piece in each(work):
        for s in range(len(projected) * piece // len(cursors), len(projected) * (piece + 1) // len(cursors)):
            first_row, end_row = tile_rows(projected, s, area, TILE_SHIFT)
            for row in range(first_row, end_row):
                first, end = tile_columns(projected, s, area, TILE_SHIFT, row)
                for tile in range(row * columns + first, row * columns + end):
                    if len(pairs):
                        pairs[cursors[piece, tile]] = (i64(depth_key(projected, s)) << 32) | s
                    cursors[piece, tile] += 1


def sort_by_depth(pairs: Array, spare: Array, buckets: Array) -> None:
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


def pixel_of(place: Int) -> tuple[Int, Int, Int]:
    """For the tile's pixel `place`: its row and column in the tile, and where its state starts."""
    row, column = place >> TILE_SHIFT, place & (TILE - 1)
    return row, column, ((row >> 2) * 8 + (column >> 2)) * BLOCK_FLOATS + (row & 3) * 4 + (column & 3)


def start_tile(state: Array, area: Array, left: Int, top: Int, stop_depth: Array) -> Int:
    """Returns the mask of blocks inside the frame."""
    for k in range(STRIP):
        state[PIXEL_X + k], state[PIXEL_Y + k] = (
            f32(area[0] + left + (k & 3)) + 0.5,
            f32(area[1] + top + (k >> 2)) + 0.5,
        )
    xs, ys = load(state, PIXEL_X), load(state, PIXEL_Y)
    alive = 0
    for block in range(BLOCKS):
        at, right, down = block * BLOCK_FLOATS, f32(4 * (block & 7)), f32(4 * (block >> 3))
        inside = (xs + right < f32(area[0] + area[2])) & (ys + down < f32(area[1] + area[3]))
        store(state, at + TRANSMITTANCE, where(inside, 1.0, -1.0))
        for channel in range(1, 5):
            store(state, at + channel * STRIP, 0.0)
        store(state, at + PIXEL_X, xs + right)
        store(state, at + PIXEL_Y, ys + down)
        store(state, at + STOP, INFINITY)
        state[BLOCK_X + block], state[BLOCK_Y + block] = state[at + PIXEL_X] + 1.5, state[at + PIXEL_Y] + 1.5
        alive |= (mask_bits(inside) & 1) << block
    if len(stop_depth):
        for place in range(TILE_PIXELS):
            row, column, at = pixel_of(place)
            if top + row < area[3] and left + column < area[2]:
                state[at + STOP] = stop_depth[top + row, left + column]
    return alive


def touched_blocks(state: Array, projected: Array, s: Int, left: Int, top: Int, alive: Int) -> Int:
    """`left` and `top` are the tile's corner in the whole frame."""
    x, y, radius_x, radius_y = projected[s, X], projected[s, Y], projected[s, RADIUS_X], projected[s, RADIUS_Y]
    first_column, end_column = cell_range(x - radius_x, x + radius_x, left, TILE, 2)
    first_row, end_row = cell_range(y - radius_y, y + radius_y, top, TILE, 2)
    rows = ((1 << (4 * end_row)) << (4 * end_row)) - ((1 << (4 * first_row)) << (4 * first_row))
    blocks = alive & rows & (((1 << end_column) - (1 << first_column)) * 0x0101010101010101)
    if blocks != 0 and radius_x * radius_y > 20.0:
        # In the splat's own metric, a block is out if its centre is further than the splat's radius plus its own.
        terms = falloff_terms(projected, s)
        block_radius = 1.5 * sqrt(magnitude(terms[1]) - terms[0] - terms[2])
        reach = block_radius + sqrt(log2(projected[s, OPACITY] * 255.5))
        near = 0
        for k in range(0, BLOCKS, STRIP):
            power = falloff(terms, load(state, BLOCK_X + k) - x, load(state, BLOCK_Y + k) - y)
            near |= mask_bits(power >= -reach * reach) << k
        blocks &= near
    return blocks


def load_block(state: Array, at: Int) -> Pixel:
    r, g, b = load(state, at + STRIP), load(state, at + 2 * STRIP), load(state, at + 3 * STRIP)
    return load(state, at + TRANSMITTANCE), r, g, b, load(state, at + 4 * STRIP)


def store_block(state: Array, at: Int, pixel: Pixel) -> None:
    store(state, at + TRANSMITTANCE, pixel[0])
    store(state, at + STRIP, pixel[1])
    store(state, at + 2 * STRIP, pixel[2])
    store(state, at + 3 * STRIP, pixel[3])
    store(state, at + 4 * STRIP, pixel[4])


def blend_splat(state: Array, projected: Array, s: Int, blocks: Int, occlusion: Int) -> Int:
    """Returns the mask of blocks whose last ray ended."""
    x, y, opacity, depth = projected[s, X], projected[s, Y], projected[s, OPACITY], projected[s, DEPTH]
    terms, rgb = falloff_terms(projected, s), (projected[s, RGB], projected[s, RGB + 1], projected[s, RGB + 2])
    ended = 0
    while blocks != 0:
        block = trailing_zeros(blocks)
        blocks &= blocks - 1
        at = block * BLOCK_FLOATS
        alpha = splat_alpha(terms, opacity, load(state, at + PIXEL_X) - x, load(state, at + PIXEL_Y) - y)
        alpha = where(depth < load(state, at + STOP), alpha, 0.0)
        pixel = composite(load_block(state, at), alpha, rgb, depth, occlusion)
        store_block(state, at, pixel)
        ended |= i64(mask_bits(pixel[0] > 0.0) == 0) << block
    return ended


def blend_tiles(
    work: Work,
    projected: Array,
    area: Array,
    starts: Array,
    pairs: Array,
    spares: Array,
    buckets: Array,
    states: Array,
    stop_depth: Array,
    occlusion: Int,
    white: Real,
    rgba: Array,
    depth: Array,
) -> None:
    """Tiles are taken in a scattered order, so that every piece of the launch gets light and heavy ones."""
    columns, state = (area[2] + TILE - 1) >> TILE_SHIFT, states[worker(work)]
    for item in each(work):
        tile = scattered(item, len(starts) - 1)
        left, top = (tile % columns) * TILE, (tile // columns) * TILE
        alive = start_tile(state, area, left, top, stop_depth)
        ordered = spares[worker(work), : starts[tile + 1] - starts[tile]]
        sort_by_depth(pairs[starts[tile] : starts[tile + 1]], ordered, buckets[worker(work)])
        for k in range(len(ordered)):
            prefetch(projected, ordered[min(k + PREFETCH_AHEAD, len(ordered) - 1)] & INDEX_MASK)
            s = ordered[k] & INDEX_MASK
            blocks = touched_blocks(state, projected, s, area[0] + left, area[1] + top, alive)
            alive &= ~blend_splat(state, projected, s, blocks, occlusion)
            if alive == 0:
                break
        for at in range(0, BLOCKS * BLOCK_FLOATS, BLOCK_FLOATS):
            store_block(state, at, finished(load_block(state, at), occlusion, white))
        for row in range(min(TILE, area[3] - top)):
            for column in range(min(TILE, area[2] - left)):
                at = pixel_of(row * TILE + column)[2]
                pixel = (
                    state[at],
                    state[at + STRIP],
                    state[at + 2 * STRIP],
                    state[at + 3 * STRIP],
                    state[at + 4 * STRIP],
                )
                write_pixel(pixel, rgba, depth, top + row, left + column)


def scattered(item: Int, count: Int) -> Int:
    """A permutation of `range(count)`: the multiplier is a prime above any tile count."""
    return item * 2097169 % count
