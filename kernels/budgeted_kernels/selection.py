"""Cuts of ranked candidates: the nodes with priority <= threshold < ceiling, which is the paper's t = c d / f.

Along any path from the root, priorities only fall, so a cut holds exactly one node above each original splat.
"""

from budgeted_kernels.culling import BLEND_START
from budgeted_kernels.language import (
    Array,
    Int,
    Real,
    Work,
    clamp,
    count_ones,
    each,
    float_bits,
    held_run,
    i32,
    load,
    mask_bits,
    maximum,
    minimum,
    pick,
    spread_out,
    strip_of,
    strip_width,
    tally,
    trailing_zeros,
    where,
    without_lowest,
    worker,
)

# Cuts are counted at these thresholds: 0, then 512 an octave from 2^-14 to 2^18, then one that splits nothing.
BIN_SHIFT = 14
FIRST_BIN = (127 - 14) << 9
BINS = 32 << 9
FIRST_THRESHOLD = 2.0**-14 * (1 + 1 / 512)
LAST_FINITE = 2.0**18 * (1 - 1 / 1024)
LAST_THRESHOLD = 2e30
GROUP = 32  # candidates that one thread lists


def drawn_in_group(priorities: Array, ceilings: Array, start: Int, blend_start: Real, threshold: Real) -> Int:
    bits, own, parents = 0, held_run(priorities, start, GROUP), held_run(ceilings, start, GROUP)
    for k in range(0, GROUP, strip_width()):
        drawn = (load(parents, start + k) > threshold) & (load(own, start + k) * blend_start <= threshold)
        bits |= mask_bits(drawn) << k
    return bits


def blend_weight(priority: Real, ceiling: Real, blend_start: Real, threshold: Real) -> Real:
    """For strips. The weights along any path from the root sum to one."""
    if threshold <= 0.0 or blend_start >= 1.0:
        return strip_of(1.0)
    steepness = blend_start / (threshold * (1.0 - blend_start))
    return minimum((ceiling - threshold) * steepness, 1.0) - maximum((priority - threshold) * steepness, 0.0)


def thresholds_under(x: Real, skipped: Int) -> Int:
    """Strip-wise. How many of the listed thresholds, after the skipped ones, are less than x."""
    count = ((float_bits(clamp(x, FIRST_THRESHOLD, LAST_FINITE)) - 1) >> BIN_SHIFT) - FIRST_BIN + 1
    count = where(x > LAST_THRESHOLD, BINS, where(x > 0.0, count, 0)) - skipped
    return i32(where(count > 0, count, 0))


def count_by_threshold(
    work: Work, first_group: Int, chunk_views: Array, views: Array, priorities: Array, ceilings: Array, changes: Array
) -> None:
    """A worker's two rows of `changes` are for original and for merged nodes. Summed from the end down to column
    j + 1, they give the size of the cut at threshold j of the last so many. Column 0 is never read."""
    skipped = BINS + 1 - i32(changes.shape[1])
    for item in each(work):
        start = (first_group + item) * GROUP
        blend_start = views[chunk_views[start >> 8], BLEND_START]
        for node in range(start, start + GROUP, strip_width()):
            bits = mask_bits(load(ceilings, node) > 0.0)
            if bits != 0:
                ends = spread_out(thresholds_under(load(ceilings, node), skipped))
                firsts = spread_out(thresholds_under(load(priorities, node) * blend_start, skipped))
                while bits != 0:
                    place = trailing_zeros(bits)
                    bits = without_lowest(bits)
                    merged = i32(priorities[node + place] > 0.0)
                    tally(changes, 2 * worker(work) + merged, pick(ends, place), 1)
                    if strip_width() > 1 or pick(firsts, place) > 0:  # a branch costs a CPU more, an atomic a GPU
                        tally(changes, 2 * worker(work) + merged, pick(firsts, place), -1)


def list_cut(
    work: Work,
    first_group: Int,
    chunk_views: Array,
    views: Array,
    priorities: Array,
    ceilings: Array,
    threshold: Real,
    ends: Array,
    cut: Array,
) -> None:
    """With an empty `cut`, counts each group into `ends`. Given their running total, it lists the nodes."""
    for item in each(work):
        start = (first_group + item) * GROUP
        blend_start = views[chunk_views[start >> 8], BLEND_START]
        if cut.shape[0] == 0:
            ends[item] = count_ones(drawn_in_group(priorities, ceilings, start, blend_start, threshold))
        elif item == 0 or ends[item] > ends[item - 1]:
            bits = drawn_in_group(priorities, ceilings, start, blend_start, threshold)
            for at in range(ends[item] - count_ones(bits), ends[item]):
                cut[at] = start + trailing_zeros(bits)
                bits = without_lowest(bits)
