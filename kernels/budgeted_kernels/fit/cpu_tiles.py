"""The CPU's loop nests for fitting whole frames.

Drawing notes the blocks that each splat visits, and the way back replays them. Every visit has its own row of sums, so
threads share nothing and the result does not depend on their number.
"""

from budgeted_kernels.cpu_bins import INDEX_MASK, sort_by_depth
from budgeted_kernels.cpu_tiles import (
    ALPHAS,
    BATCH,
    BLOCK_FLOATS,
    BLOCKS,
    STOP,
    blend_queue,
    block_pixels,
    find_batch,
    living_blocks,
    prefetch_splat,
    prefetch_tile,
    queue_batch,
    scattered,
    start_tile,
    still_alive,
    store_block,
    write_tile,
)
from budgeted_kernels.datatypes import Array, Array2, Array3, Int, Long, Real, Work, Writable, Writable2, Writable3
from budgeted_kernels.fit.blending import GRADIENT_SUMS, GradientSums, WeightSums, along, pixel_at, retrace
from budgeted_kernels.language import (
    STRIP,
    count_ones,
    each,
    f32,
    i32,
    load,
    minimum,
    store,
    strip_of,
    strip_sum,
    trailing_zeros,
    worker,
)
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table, Written

# On the way back, these strips of a block's state hold the gradient.
RED, GREEN, BLUE, ALPHA = STRIP, 2 * STRIP, 3 * STRIP, 4 * STRIP
BEHIND = STOP


def sum_weights(state: Array[Real], first: Int, end: Int, sums: WeightSums[Written]) -> None:
    total = squares = strip_of(0.0)
    for k in range(first, end):
        weight = load(state, ALPHAS + k * STRIP)
        total, squares = total + weight, squares + weight * weight
    sums.weight, sums.squared_weight = strip_sum(total), strip_sum(squares)


def draw_tile(
    state: Writable[Real],
    projected: Table[Projected],
    ordered: Array[Long],
    notes: Writable[Long],
    splats: Writable[Long],
    masks: Writable[Long],
    weights: Table[WeightSums[Written]],
    visit: Int,
) -> Int:
    """Returns the end of the tile's visits."""
    first, alive, unchecked, queue = 0, living_blocks(state), 0, notes[BATCH:]
    while first < len(ordered) and alive != 0:
        batch = ordered[first : first + find_batch(state, projected, ordered, first, alive, notes)]
        queued, summed = queue_batch(state, projected, batch, notes, queue), 0
        blend_queue(state, projected, queue[:queued], False, 0, len(weights) > 0)
        for k in range(len(batch)):
            splats[visit], masks[visit] = batch[k] & INDEX_MASK, notes[k]
            if len(weights):
                sum_weights(state, summed, summed + count_ones(notes[k]), weights[visit])
            visit, summed = visit + (notes[k] != 0), summed + count_ones(notes[k])
        first, (alive, unchecked) = first + len(batch), still_alive(state, alive, unchecked + queued)
    return visit


def draw_tiles(
    work: Work,
    projected: Table[Projected],
    area: Array[Int],
    starts: Array[Long],
    pairs: Writable[Long],
    spares: Writable2[Long],
    buckets: Writable2[Long],
    states: Writable2[Real],
    no_stop: Array2[Real],
    masks: Writable[Long],
    ends: Writable[Long],
    weights: Table[WeightSums[Written]],
    rgba: Writable3[Real],
    depth: Writable2[Real],
) -> None:
    """Leaves a tile's visits from `starts` to `ends`: splats in `pairs`, blocks in `masks`, and any `weights`."""
    state, notes = states[worker(work)], buckets[worker(work)]
    for item in each(work):
        tile = scattered(item, len(ends))
        left, top = start_tile(state, area, tile, no_stop)
        ordered = spares[worker(work), : starts[tile + 1] - starts[tile]]
        sort_by_depth(pairs[starts[tile] : starts[tile + 1]], ordered, notes)
        prefetch_tile(rgba, left, top)
        prefetch_tile(depth, left, top)
        ends[tile] = draw_tile(state, projected, ordered, notes, pairs, masks, weights, starts[tile])
        write_tile(state, 0, 1.0, rgba, depth, left, top)


def retrace_splat(state: Writable[Real], splat: Projected, blocks: Int, k: Int, sums: GradientSums[Written]) -> None:
    """The splat's alphas start at the queue's `k`th."""
    x, y, rgb = splat.x, splat.y, splat.rgb
    red = green = blue = pushed = by_x = by_y = by_xx = by_xy = by_yy = strip_of(0.0)
    while blocks != 0:
        block = trailing_zeros(blocks)
        blocks &= blocks - 1
        xs, ys = block_pixels(state, block)
        at, dx, dy = block * BLOCK_FLOATS, xs - x, ys - y
        g = load(state, at + RED), load(state, at + GREEN), load(state, at + BLUE), load(state, at + ALPHA)
        alpha, k = load(state, ALPHAS + k * STRIP), k + 1
        weight, push, transmittance, behind = retrace(load(state, at), load(state, at + BEHIND), g, alpha, rgb)
        store(state, at, transmittance)
        store(state, at + BEHIND, behind)
        red, green, blue = red + weight * g[0], green + weight * g[1], blue + weight * g[2]
        px, py = push * dx, push * dy
        pushed, by_x, by_y = pushed + push, by_x + px, by_y + py
        by_xx, by_xy, by_yy = by_xx + px * dx, by_xy + px * dy, by_yy + py * dy
    sums.colour, sums.push = (strip_sum(red), strip_sum(green), strip_sum(blue)), strip_sum(pushed)
    sums.first_moments = strip_sum(by_x), strip_sum(by_y)
    sums.second_moments = strip_sum(by_xx), strip_sum(by_xy), strip_sum(by_yy)


def retrace_tiles(
    work: Work,
    projected: Table[Projected],
    area: Array[Int],
    starts: Array[Long],
    ends: Array[Long],
    splats: Array[Long],
    masks: Array[Long],
    buckets: Writable2[Long],
    states: Writable2[Real],
    no_stop: Array2[Real],
    rgba: Array3[Real],
    gradient: Array3[Real],
    sums: Table[GradientSums[Written]],
) -> None:
    state, notes = states[worker(work)], buckets[worker(work)]
    for item in each(work):
        tile = scattered(item, len(ends))
        left, top = start_tile(state, area, tile, no_stop)
        prefetch_tile(gradient, left, top)
        prefetch_tile(rgba, left, top)
        for block in range(BLOCKS):
            xs, ys = block_pixels(state, block)
            row, column = i32(minimum(ys, f32(area[3] - 1))), i32(minimum(xs, f32(area[2] - 1)))
            g, at = pixel_at(gradient, row, column), block * BLOCK_FLOATS
            store_block(state, at, (load(state, at), g[0], g[1], g[2], g[3]))
            store(state, at + BEHIND, along(g, pixel_at(rgba, row, column)))
        for first in range(starts[tile], ends[tile], BATCH):
            end = min(first + BATCH, ends[tile])
            queue_batch(state, projected, splats[first:end], masks[first:end], notes)
            queued = 0
            for visit in range(first, end):
                prefetch_splat(projected, splats, visit)
                retrace_splat(state, projected[splats[visit]], masks[visit], queued, sums[visit])
                queued += count_ones(masks[visit])


def total_visits(
    work: Work,
    starts: Array[Long],
    ends: Array[Long],
    splats: Array[Long],
    sums: Array2[Real],
    pieces: Int,
    totals: Writable2[Real],
) -> None:
    """Each item adds up the visits of its own slice of the splats. Rows are `GradientSums` or `WeightSums`."""
    for piece in each(work):
        first, end = len(totals) * piece // pieces, len(totals) * (piece + 1) // pieces
        for tile in range(len(ends)):
            for visit in range(starts[tile], ends[tile]):
                s = splats[visit]
                if s >= first and s < end:
                    for field in range(GRADIENT_SUMS):  # a fixed count unrolls
                        if field < totals.shape[1]:
                            totals[s & INDEX_MASK, field] += sums[visit & INDEX_MASK, field]
