"""Counting and listing a cut: the nodes that a view draws at a threshold.

A node is drawn if it is fine enough and its parent is not: `priority <= threshold < ceiling`, where the ceiling is the
parent's priority. That is the paper's t = c d / f. Along any path from the root, priorities only fall, so a cut holds
exactly one node above each original splat.

So that detail does not pop, a parent whose priority is just over the threshold is drawn too, and fades out as its
children fade in. The view's `blend_start` sets the width of that band.
"""

from budgeted_kernels.choosing import Tallies, thresholds_under
from budgeted_kernels.datatypes import Array, Int, Real, Work, Writable, Writable2
from budgeted_kernels.language import (
    count_ones,
    each,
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
    without_lowest,
    worker,
)
from budgeted_kernels.nodes import CHUNK
from budgeted_kernels.records import Table, Written
from budgeted_kernels.views import ViewRow

GROUP = 32  # candidates that one thread lists


def drawn_in_group(
    priorities: Array[Real], ceilings: Array[Real], start: Int, blend_start: Real, threshold: Real
) -> Int:
    """A bit for each of the `GROUP` candidates from `start` on, set if it is in the cut."""
    bits, own, parents = 0, held_run(priorities, start, GROUP), held_run(ceilings, start, GROUP)
    for k in range(0, GROUP, strip_width()):
        drawn = (load(parents, start + k) > threshold) & (load(own, start + k) * blend_start <= threshold)
        bits |= mask_bits(drawn) << k
    return bits


def blend_weight(priority: Real, ceiling: Real, blend_start: Real, threshold: Real) -> Real:
    """Strip-wise. The share of a node's opacity that is drawn. Along any path from the root, the shares sum to one."""
    if threshold <= 0.0 or blend_start >= 1.0:
        return strip_of(1.0)
    steepness = blend_start / (threshold * (1.0 - blend_start))
    return minimum((ceiling - threshold) * steepness, 1.0) - maximum((priority - threshold) * steepness, 0.0)


def ranked_nodes(tallies: Tallies) -> Int:
    """How many candidates have priorities. A launch may have more items, since the host only guesses its size."""
    return i32(tallies.chunks * CHUNK if tallies.fault == 0 else 0)


def count_by_threshold(
    work: Work,
    first_group: Int,
    chunk_views: Array[Int],
    views: Table[ViewRow],
    priorities: Array[Real],
    ceilings: Array[Real],
    tallies: Tallies,
    floor: Array[Real],
    counts: Writable2[Int],
) -> None:
    """Makes two histograms, from which `choosing.meet_budget` finds the cut's size at every listed threshold.

    As the threshold falls, a node enters the cut at its ceiling, and leaves it once it has faded out. Each worker has
    one row of `counts` for entries and the next for exits. Column j + 1 is for the listed threshold j, and the columns
    of thresholds under the floor are incomplete.
    """
    lowest, end = thresholds_under(floor[0]), ranked_nodes(tallies)
    for item in each(work):
        start = (first_group + item) * GROUP
        for node in range(start, min(start + GROUP, end), strip_width()):
            bits = mask_bits(load(ceilings, node) > 0.0)
            if bits != 0:
                enters = spread_out(thresholds_under(load(ceilings, node)))
                leaves = spread_out(
                    thresholds_under(load(priorities, node) * views[chunk_views[node >> 8]].blend_start)
                )
                while bits != 0:
                    place = trailing_zeros(bits)
                    bits = without_lowest(bits)
                    tally(counts, 2 * worker(work), pick(enters, place), 1)
                    # Exits under the floor are never read. A GPU skips the atomic add, and a CPU the branch.
                    if strip_width() > 1 or pick(leaves, place) > lowest:
                        tally(counts, 2 * worker(work) + 1, pick(leaves, place), 1)


def list_cut(
    work: Work,
    first_group: Int,
    chunk_views: Array[Int],
    views: Table[ViewRow],
    priorities: Array[Real],
    ceilings: Array[Real],
    tallies: Tallies[Written],
    threshold: Array[Real],
    ends: Writable[Int],
    cut: Writable[Int],
) -> None:
    """Lists the cut in two launches, with an item for each `GROUP` of candidates.

    The first has an empty `cut`, and counts each group's drawn nodes into `ends`. The second, once `ends` has been
    turned into running totals, writes the numbers of those nodes to `cut`, as far as it has room.
    """
    end = ranked_nodes(tallies)
    for item in each(work):
        start, bits = (first_group + item) * GROUP, 0
        if start < end and (cut.shape[0] == 0 or item == 0 or ends[item] > ends[item - 1]):
            blend_start = views[chunk_views[start >> 8]].blend_start
            bits = drawn_in_group(priorities, ceilings, start, blend_start, threshold[0])
        if cut.shape[0] == 0:
            ends[item] = count_ones(bits)
        else:
            if item == 0:
                tallies.splats = ends[i32(ends.shape[0]) - 1]
            for at in range(ends[item] - count_ones(bits), min(ends[item], i32(cut.shape[0]))):
                cut[at] = start + trailing_zeros(bits)
                bits = without_lowest(bits)
