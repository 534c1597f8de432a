"""The CPU's loop nest: each 32-pixel tile is sorted and blended while it is in the cache.

A tile is 64 blocks of 4x4 pixels. A block is one strip, and a set of blocks is one 64-bit mask, so a splat visits only
blocks that it touches and whose rays are still going. Masks, alphas and colours are found in three short loops, not in
one long one, because a processor overlaps the rounds of a loop only as far as they fit in its queues.
"""

from budgeted_kernels.blending import (
    Pixel,
    attenuate,
    cell_range,
    composite,
    falloff_terms,
    finished,
    slant_of,
    span_between,
    splat_alpha,
    write_pixel,
)
from budgeted_kernels.cpu_bins import INDEX_MASK, TILE, TILE_SHIFT, sort_by_depth, tiles_across
from budgeted_kernels.datatypes import (
    AnyRank,
    Array,
    Array2,
    Channel,
    Int,
    Long,
    Mask,
    Real,
    Work,
    Writable,
    Writable2,
    Writable3,
)
from budgeted_kernels.language import (
    INFINITY,
    STRIP,
    bits_float,
    each,
    f32,
    float_bits,
    i32,
    i64,
    load,
    mask_bits,
    pick,
    prefetch,
    spread_out,
    store,
    strip_from,
    trailing_zeros,
    where,
    worker,
)
from budgeted_kernels.projection import PROJECTED_FIELDS, Projected
from budgeted_kernels.records import Table

TILE_PIXELS = TILE * TILE
BLOCKS = TILE_PIXELS // STRIP

# A worker's tile state: for each block, one strip of each of these.
TRANSMITTANCE = 0
STOP = 5 * STRIP
BLOCK_FLOATS = 6 * STRIP
PIXEL_X = BLOCKS * BLOCK_FLOATS  # then a strip for each column of blocks,
PIXEL_Y = PIXEL_X + 8 * STRIP  # and for each row
ROWS = PIXEL_Y + 8 * STRIP  # a batch's numbers, and then its masks: a strip for each row of blocks
ALPHAS = ROWS + 8 * STRIP  # a strip for each visit in the queue
BATCH = STRIP  # splats that go through the three loops together
STATE_FLOATS = ALPHAS + BATCH * BLOCKS * STRIP

CACHE_LINE = 64
CHECK_EVERY = 512  # visits between looks for blocks whose rays have all ended


def pixel_of(place: Int) -> tuple[Int, Int, Int]:
    """For the tile's pixel `place`: its row and column in the tile, and where its state starts."""
    row, column = place >> TILE_SHIFT, place & (TILE - 1)
    return row, column, ((row >> 2) * 8 + (column >> 2)) * BLOCK_FLOATS + (row & 3) * 4 + (column & 3)


def start_tile(state: Writable[Real], area: Array[Int], tile: Int, stop_depth: Array2[Real]) -> tuple[Int, Int]:
    """Returns the tile's left and top in the area."""
    left, top = (tile % tiles_across(area)) * TILE, (tile // tiles_across(area)) * TILE
    lanes, x, y = strip_from(0), area[0] + left, area[1] + top
    for k in range(8):
        store(state, PIXEL_X + k * STRIP, f32((lanes & 3) + (x + 4 * k)) + 0.5)
        store(state, PIXEL_Y + k * STRIP, f32((lanes >> 2) + (y + 4 * k)) + 0.5)
    for block in range(BLOCKS):
        at, (xs, ys) = block * BLOCK_FLOATS, block_pixels(state, block)
        inside = (xs < f32(area[0] + area[2])) & (ys < f32(area[1] + area[3]))
        store_block(state, at, (where(inside, 1.0, -1.0), 0.0, 0.0, 0.0, 0.0))
        store(state, at + STOP, INFINITY)
    if len(stop_depth):
        for place in range(TILE_PIXELS):
            row, column, at = pixel_of(place)
            state[at + STOP] = stop_depth[min(top + row, area[3] - 1), min(left + column, area[2] - 1)]
    return left, top


def block_pixels(state: Array[Real], block: Int) -> tuple[Real, Real]:
    return load(state, PIXEL_X + (block & 7) * STRIP), load(state, PIXEL_Y + (block >> 3) * STRIP)


def living_blocks(state: Array[Real]) -> Int:
    alive = 0
    for block in range(BLOCKS):
        alive |= i64(mask_bits(load(state, block * BLOCK_FLOATS) > 0.0) != 0) << block
    return alive


def prefetch_splat(projected: Table[Projected], splats: Array[Long], k: Int) -> None:
    """The one that comes a batch after the `k`th."""
    start = (splats[min(k + BATCH, len(splats) - 1) & INDEX_MASK] & INDEX_MASK) * PROJECTED_FIELDS
    prefetch(projected, start)
    prefetch(projected, start + PROJECTED_FIELDS - 1)


def touched_blocks(state: Writable[Real], splat: Projected) -> tuple[Int, Int]:
    """For a strip of splats, the upper and the lower half of each one's mask."""
    x, radius_x, slant = splat.x - (state[PIXEL_X] - 0.5), splat.radius_x, slant_of(splat)
    above, unit = state[PIXEL_Y] - splat.y, 1.0 / splat.radius_y
    for row in range(8):
        top, bottom = (above + f32(4 * row)) * unit, (above + f32(4 * row + 3)) * unit
        left, right = span_between(slant, top, bottom)
        first, end = cell_range(x + radius_x * left, x + radius_x * right, 0, TILE, 2)
        blocks = where((top <= 1.0) & (bottom >= -1.0), (1 << end) - (1 << first), 0)
        store(state, ROWS + row * STRIP, bits_float(blocks))
    return four_rows(state, ROWS), four_rows(state, ROWS + 4 * STRIP)


def four_rows(state: Array[Real], at: Int) -> Int:
    bits = float_bits(load(state, at))
    for row in range(1, 4):
        bits += float_bits(load(state, at + row * STRIP)) << (8 * row)
    return bits


def load_block(state: Array[Real], at: Int) -> Pixel:
    r, g, b = load(state, at + STRIP), load(state, at + 2 * STRIP), load(state, at + 3 * STRIP)
    return load(state, at + TRANSMITTANCE), r, g, b, load(state, at + 4 * STRIP)


def store_block(state: Writable[Real], at: Int, pixel: Pixel) -> None:
    store(state, at + TRANSMITTANCE, pixel[0])
    store(state, at + STRIP, pixel[1])
    store(state, at + 2 * STRIP, pixel[2])
    store(state, at + 3 * STRIP, pixel[3])
    store(state, at + 4 * STRIP, pixel[4])


def find_batch(
    state: Writable[Real],
    projected: Table[Projected],
    splats: Array[Long],
    first: Int,
    alive: Int,
    masks: Writable[Long],
) -> Int:
    """Notes the blocks of the next `BATCH` splats, or of all that are left, and returns how many those are."""
    count = min(BATCH, len(splats) - first)
    for k in range(BATCH):
        prefetch_splat(projected, splats, first + k)
        state[ROWS + k] = bits_float(i32(splats[(first + min(k, count - 1)) & INDEX_MASK]))
    upper, lower = touched_blocks(state, projected[float_bits(load(state, ROWS))])
    uppers, lowers = spread_out(upper), spread_out(lower)
    for k in range(BATCH):
        masks[k] = ((i64(pick(lowers, k)) << 32) | (pick(uppers, k) & INDEX_MASK)) & alive
    return count


def queue_batch(
    state: Writable[Real], projected: Table[Projected], splats: Array[Long], masks: Array[Long], queue: Writable[Long]
) -> Int:
    """Finds the alphas of each visit to a block, and returns the count. A visit is a splat above a block's state."""
    queued = 0
    for k in range(len(splats)):
        s, blocks = splats[k] & INDEX_MASK, masks[k]
        splat = projected[s]
        x, y, opacity, terms = splat.x, splat.y, splat.opacity, falloff_terms(splat)
        while blocks != 0:
            block = trailing_zeros(blocks)
            blocks &= blocks - 1
            xs, ys = block_pixels(state, block)
            store(state, ALPHAS + queued * STRIP, splat_alpha(terms, opacity, xs - x, ys - y))
            queue[queued & INDEX_MASK] = (s << 32) | (block * BLOCK_FLOATS)
            queued += 1
    return queued


def blend_queue(
    state: Writable[Real], projected: Table[Projected], queue: Array[Long], stops: Mask, occlusion: Int, weighs: Mask
) -> None:
    """If it `weighs`, each visit's blending weights take the place of its alphas."""
    for k in range(len(queue)):
        splat, at = projected[(queue[k] >> 32) & INDEX_MASK], queue[k] & INDEX_MASK
        alpha, depth = load(state, ALPHAS + k * STRIP), splat.depth
        if stops:
            alpha = where(depth < load(state, at + STOP), alpha, 0.0)
        pixel, rgb = load_block(state, at), splat.rgb
        store_block(state, at, composite(pixel, alpha, rgb, depth, occlusion))
        if weighs:
            store(state, ALPHAS + k * STRIP, attenuate(pixel[0], alpha)[0])


def still_alive(state: Array[Real], alive: Int, unchecked: Int) -> tuple[Int, Int]:
    """The blocks to go on with, and the visits since they were last looked at."""
    return (living_blocks(state), 0) if unchecked >= CHECK_EVERY else (alive, unchecked)


def blend_tile(
    state: Writable[Real],
    projected: Table[Projected],
    splats: Array[Long],
    notes: Writable[Long],
    stops: Mask,
    occlusion: Int,
) -> None:
    first, alive, unchecked, queue = 0, living_blocks(state), 0, notes[BATCH:]
    while first < len(splats) and alive != 0:
        end = first + find_batch(state, projected, splats, first, alive, notes)
        queued = queue_batch(state, projected, splats[first:end], notes, queue)
        # Compiled apart: a loop that might do either would round its colours differently, and be slower.
        if occlusion != 0:
            blend_queue(state, projected, queue[:queued], stops, 1, False)
        elif stops:
            blend_queue(state, projected, queue[:queued], True, 0, False)
        else:
            blend_queue(state, projected, queue[:queued], False, 0, False)
        first, (alive, unchecked) = end, still_alive(state, alive, unchecked + queued)


def prefetch_tile(image: AnyRank[Real], left: Int, top: Int) -> None:
    width, channels = image.shape[1], image.strides[1] // image.itemsize
    for start in range(top * width + left, (top + TILE) * width, width):
        for place in range(start * channels, (start + TILE) * channels + 1, CACHE_LINE // image.itemsize):
            prefetch(image, place)


def write_tile(
    state: Writable[Real],
    occlusion: Int,
    white: Real,
    channels: Writable3[Channel],
    plane: Writable2[Real],
    left: Int,
    top: Int,
) -> None:
    for at in range(0, BLOCKS * BLOCK_FLOATS, BLOCK_FLOATS):
        store_block(state, at, finished(load_block(state, at), occlusion, white))
    for row in range(min(TILE, plane.shape[0] - top)):
        for column in range(min(TILE, plane.shape[1] - left)):
            at = pixel_of(row * TILE + column)[2]
            pixel = state[at], state[at + STRIP], state[at + 2 * STRIP], state[at + 3 * STRIP], state[at + 4 * STRIP]
            write_pixel(pixel, channels, plane, (top + row) & INDEX_MASK, (left + column) & INDEX_MASK)


def blend_tiles(
    work: Work,
    projected: Table[Projected],
    area: Array[Int],
    starts: Array[Long],
    pairs: Writable[Long],
    spares: Writable2[Long],
    buckets: Writable2[Long],
    states: Writable2[Real],
    stop_depth: Array2[Real],
    occlusion: Int,
    white: Real,
    channels: Writable3[Channel],
    plane: Writable2[Real],
) -> None:
    """Tiles are taken in a scattered order, so that every piece of the launch gets light and heavy ones.

    `blending.finished` says what `channels` and `plane` receive.
    """
    state, notes = states[worker(work)], buckets[worker(work)]
    for item in each(work):
        tile = scattered(item, len(starts) - 1)
        left, top = start_tile(state, area, tile, stop_depth)
        ordered = spares[worker(work), : starts[tile + 1] - starts[tile]]
        sort_by_depth(pairs[starts[tile] : starts[tile + 1]], ordered, notes)
        prefetch_tile(channels, left, top)
        prefetch_tile(plane, left, top)
        blend_tile(state, projected, ordered, notes, len(stop_depth) > 0, occlusion)
        write_tile(state, occlusion, white, channels, plane, left, top)


def scattered(item: Int, count: Int) -> Int:
    """A permutation of `range(count)`: the multiplier is a prime above any tile count."""
    return item * 2097169 % count
