"""The CPU's loop nests for fitting. Drawing notes the blocks that each splat visits, and the way back replays them.

Every visit has its own row of sums, so threads share nothing and the result does not depend on their number.
"""

from budgeted_kernels.blending import attenuate, falloff_terms, splat_alpha
from budgeted_kernels.cpu_bins import INDEX_MASK, sort_by_depth
from budgeted_kernels.cpu_tiles import (
    BLOCK_FLOATS,
    STOP,
    TILE_PIXELS,
    block_pixels,
    living_blocks,
    pixel_of,
    prefetch_splat,
    scattered,
    start_tile,
    touched_blocks,
)
from budgeted_kernels.fit.blending import (
    COLOUR_GRADIENT,
    GRADIENT_SUMS,
    PUSH,
    PUSH_X,
    PUSH_XX,
    SQUARED_WEIGHT,
    WEIGHT,
    along,
    pixel_at,
    retrace,
)
from budgeted_kernels.language import (
    STRIP,
    Array,
    Int,
    Work,
    each,
    i64,
    load,
    magnitude,
    mask_bits,
    store,
    strip_of,
    strip_sum,
    trailing_zeros,
    worker,
)
from budgeted_kernels.projection import OPACITY, RGB, X, Y

# In a block's state, these strips hold colour on the way out and the gradient on the way back.
RED, GREEN, BLUE, ALPHA = STRIP, 2 * STRIP, 3 * STRIP, 4 * STRIP
BEHIND = STOP


def draw_splat(state: Array, projected: Array, s: Int, blocks: Int, weights: Array, visit: Int) -> Int:
    """Returns the mask of blocks whose last ray ended."""
    x, y, opacity, terms = projected[s, X], projected[s, Y], projected[s, OPACITY], falloff_terms(projected, s)
    r, g, b = projected[s, RGB], projected[s, RGB + 1], projected[s, RGB + 2]
    ended, total, squares = 0, strip_of(0.0), strip_of(0.0)
    while blocks != 0:
        block = trailing_zeros(blocks)
        blocks &= blocks - 1
        at, (xs, ys) = block * BLOCK_FLOATS, block_pixels(state, block)
        weight, transmittance = attenuate(load(state, at), splat_alpha(terms, opacity, xs - x, ys - y))
        store(state, at, transmittance)
        store(state, at + RED, load(state, at + RED) + weight * r)
        store(state, at + GREEN, load(state, at + GREEN) + weight * g)
        store(state, at + BLUE, load(state, at + BLUE) + weight * b)
        total, squares = total + weight, squares + weight * weight
        ended |= i64(mask_bits(transmittance > 0.0) == 0) << block
    if len(weights):
        weights[visit, WEIGHT], weights[visit, SQUARED_WEIGHT] = strip_sum(total), strip_sum(squares)
    return ended


def draw_tiles(
    work: Work,
    projected: Array,
    area: Array,
    starts: Array,
    pairs: Array,
    spares: Array,
    buckets: Array,
    states: Array,
    no_stop: Array,
    masks: Array,
    ends: Array,
    weights: Array,
    rgba: Array,
) -> None:
    """Leaves a tile's visits from `starts` to `ends`: splats in `pairs`, blocks in `masks`, and any `weights`."""
    state = states[worker(work)]
    for item in each(work):
        tile = scattered(item, len(ends))
        left, top = start_tile(state, area, tile, no_stop)
        alive, visit = living_blocks(state), starts[tile]
        ordered = spares[worker(work), : starts[tile + 1] - visit]
        sort_by_depth(pairs[visit : starts[tile + 1]], ordered, buckets[worker(work)])
        for k in range(len(ordered)):
            prefetch_splat(projected, ordered, k)
            s = ordered[k] & INDEX_MASK
            blocks = touched_blocks(state, projected, s) & alive
            if blocks != 0:
                alive &= ~draw_splat(state, projected, s, blocks, weights, visit)
                pairs[visit], masks[visit] = s, blocks
                visit += 1
                if alive == 0:
                    break
        ends[tile] = visit
        for place in range(TILE_PIXELS):
            row, column, at = pixel_of(place)
            if top + row < area[3] and left + column < area[2]:
                for channel in range(3):
                    rgba[top + row, left + column, channel] = state[at + RED + channel * STRIP]
                rgba[top + row, left + column, 3] = 1.0 - magnitude(state[at])


def retrace_splat(state: Array, projected: Array, s: Int, blocks: Int, sums: Array, visit: Int) -> None:
    x, y, opacity, terms = projected[s, X], projected[s, Y], projected[s, OPACITY], falloff_terms(projected, s)
    rgb = projected[s, RGB], projected[s, RGB + 1], projected[s, RGB + 2]
    red = green = blue = pushed = by_x = by_y = by_xx = by_xy = by_yy = strip_of(0.0)
    while blocks != 0:
        block = trailing_zeros(blocks)
        blocks &= blocks - 1
        xs, ys = block_pixels(state, block)
        at, dx, dy = block * BLOCK_FLOATS, xs - x, ys - y
        g = load(state, at + RED), load(state, at + GREEN), load(state, at + BLUE), load(state, at + ALPHA)
        alpha = splat_alpha(terms, opacity, dx, dy)
        weight, push, transmittance, behind = retrace(load(state, at), load(state, at + BEHIND), g, alpha, rgb)
        store(state, at, transmittance)
        store(state, at + BEHIND, behind)
        red, green, blue = red + weight * g[0], green + weight * g[1], blue + weight * g[2]
        px, py = push * dx, push * dy
        pushed, by_x, by_y = pushed + push, by_x + px, by_y + py
        by_xx, by_xy, by_yy = by_xx + px * dx, by_xy + px * dy, by_yy + py * dy
    sums[visit, COLOUR_GRADIENT], sums[visit, COLOUR_GRADIENT + 1] = strip_sum(red), strip_sum(green)
    sums[visit, COLOUR_GRADIENT + 2], sums[visit, PUSH] = strip_sum(blue), strip_sum(pushed)
    sums[visit, PUSH_X], sums[visit, PUSH_X + 1] = strip_sum(by_x), strip_sum(by_y)
    sums[visit, PUSH_XX], sums[visit, PUSH_XX + 1] = strip_sum(by_xx), strip_sum(by_xy)
    sums[visit, PUSH_XX + 2] = strip_sum(by_yy)


def retrace_tiles(
    work: Work,
    projected: Array,
    area: Array,
    starts: Array,
    ends: Array,
    splats: Array,
    masks: Array,
    states: Array,
    no_stop: Array,
    rgba: Array,
    gradient: Array,
    sums: Array,
) -> None:
    state = states[worker(work)]
    for item in each(work):
        tile = scattered(item, len(ends))
        left, top = start_tile(state, area, tile, no_stop)
        for place in range(TILE_PIXELS):
            row, column, at = pixel_of(place)
            if top + row < area[3] and left + column < area[2]:
                g = pixel_at(gradient, top + row, left + column)
                state[at + RED], state[at + GREEN], state[at + BLUE], state[at + ALPHA] = g
                state[at + BEHIND] = along(g, pixel_at(rgba, top + row, left + column))
        for visit in range(starts[tile], ends[tile]):
            prefetch_splat(projected, splats, visit)
            retrace_splat(state, projected, splats[visit], masks[visit], sums, visit)


def total_visits(
    work: Work, starts: Array, ends: Array, splats: Array, sums: Array, pieces: Int, totals: Array
) -> None:
    """Each item adds up the visits of its own slice of the splats."""
    for piece in each(work):
        first, end = len(totals) * piece // pieces, len(totals) * (piece + 1) // pieces
        for tile in range(len(ends)):
            for visit in range(starts[tile], ends[tile]):
                s = splats[visit]
                if s >= first and s < end:
                    for field in range(GRADIENT_SUMS):  # a fixed count unrolls
                        if field < totals.shape[1]:
                            totals[s & INDEX_MASK, field] += sums[visit & INDEX_MASK, field]
