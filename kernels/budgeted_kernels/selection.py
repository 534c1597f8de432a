"""The pixel-footprint scheduler.

A node's priority is its switch size over the size of a pixel there, times its visibility, and never more than its
parent's, which is its ceiling. A cut is the nodes with priority <= threshold < ceiling: the paper's t = c d / f.
Along any path from the root, priorities only fall, so a cut holds exactly one node above each original splat.

Candidates are the prefixes of the pages that a view needs, numbered `CHUNK` to a chunk.
"""

from budgeted_kernels.culling import (
    BLEND_START,
    CROPS,
    GROUP_DISTANCE,
    OCCLUSION_SCALE,
    OUTSIDE_GAIN,
    STRETCH,
    frustum_gap,
    is_cropped,
    size_gain,
    visibility,
)
from budgeted_kernels.language import (
    INFINITY,
    Array,
    Int,
    Real,
    Work,
    each,
    float_bits,
    i32,
    maximum,
    member,
    minimum,
    tally,
    team_size,
    team_sync,
    teams,
    worker,
)
from budgeted_kernels.moments import EXTENT
from budgeted_kernels.nodes import (
    CHUNK,
    IN_UPPER_PAGE,
    NO_PARENT,
    PARENT_SCALE_X,
    SIZE_REACH,
    high,
    low,
    node_largest_scale,
    node_position,
    unbounded,
)
from budgeted_kernels.projection import FAR, NEAR, to_camera

# A row of `pages`.
VIEW = 0
FIRST = 1  # its first candidate
COUNT = 2
UPPER = 3  # the row of its upper page, or -1

# Cuts are counted at these thresholds: 0, then 512 an octave from 2^-14 to 2^18.
BIN_SHIFT = 14
FIRST_BIN = (127 - 14) << 9
BINS = 32 << 9
GROUP = 32  # candidates that one thread lists


def parent_candidate(pages: Array, page: Int, place: Int, parent: Int) -> Int:
    """-1 if the parent is not a candidate. A parent must come first, so no file can make a loop."""
    if parent < place:
        return i32(pages[page, FIRST] + parent)
    upper = pages[page, UPPER]
    if parent >= IN_UPPER_PAGE and upper >= 0:
        if parent - IN_UPPER_PAGE < pages[upper, COUNT]:
            return i32(pages[upper, FIRST] + parent - IN_UPPER_PAGE)
    return i32(-1)


def judge_node(
    chunks: Array,
    slots: Array,
    node: Int,
    parent: Int,
    views: Array,
    v: Int,
    crops: Array,
    pyramid: Array,
    levels: Array,
    least: Real,
) -> tuple[Real, bool]:
    """The node's own priority, exact wherever it is above `least`, and whether drawing it would show anything."""
    slot, lane = slots[node >> 8], node & 255
    px, py, pz = node_position(chunks, slot, lane)
    x, y, z = to_camera(views, v, px, py, pz)
    word, gap, gain = chunks[slot, SIZE_REACH, lane], frustum_gap(views, v, x, y, z), 1.0
    if gap > unbounded(high(word)) * views[v, STRETCH]:
        gain = views[v, OUTSIDE_GAIN]
        if gain == 0.0:
            return 0.0, False
    shows = not is_cropped(crops, i32(views[v, CROPS]), i32(views[v, CROPS + 1]), px, py, pz)
    if gap > 0.0 and views[v, OUTSIDE_GAIN] == 0.0:
        radius = EXTENT * node_largest_scale(chunks, slot, lane) * views[v, STRETCH]
        shows = shows and gap < radius and z > views[v, NEAR] and z < views[v, FAR]
    if low(word) == 0:
        return 0.0, shows
    if views[v, GROUP_DISTANCE] > 0.0 and parent >= 0:
        px, py, pz = node_position(chunks, slots[parent >> 8], parent & 255)
        x, y, z = to_camera(views, v, px, py, pz)
    priority = maximum(unbounded(low(word)) * size_gain(views, v, x, y, z) * gain, 1e-30)
    if priority > least and views[v, OCCLUSION_SCALE] > 0.0:
        radius = node_largest_scale(chunks, slot, lane) * views[v, STRETCH]
        priority *= visibility(views, v, pyramid, levels, x, y, z, radius)
    return minimum(priority, 1e30), shows


def rank_pages(
    work: Work,
    first_page: Int,
    pages: Array,
    slots: Array,
    chunks: Array,
    views: Array,
    crops: Array,
    pyramid: Array,
    levels: Array,
    least: Real,
    priorities: Array,
    ceilings: Array,
) -> None:
    """Upper pages must have been ranked. A node that cannot be drawn at any threshold from `least` up gets a ceiling of 0."""
    for item in teams(work):
        page = first_page + item
        first, count, v = pages[page, FIRST], pages[page, COUNT], pages[page, VIEW]
        for batch in range(0, (count + CHUNK - 1) & -CHUNK, team_size()):
            place = batch + member()
            node, parent, ceiling, priority, shows = first + place, i32(-1), 0.0, 0.0, False
            if place < count:
                code = low(chunks[slots[node >> 8], PARENT_SCALE_X, node & 255])
                parent = parent_candidate(pages, page, place, code)
                if code == NO_PARENT or parent >= first + batch:
                    ceiling = INFINITY
                elif parent >= 0:
                    ceiling = priorities[parent]
                if ceiling > least:
                    priority, shows = judge_node(chunks, slots, node, parent, views, v, crops, pyramid, levels, least)
            priorities[node] = minimum(priority, ceiling)
            team_sync()
            # On a GPU, ancestors in the same batch were judged just now. Any that has finished only lowers its value.
            while parent >= first + batch:
                ceiling = minimum(ceiling, priorities[parent])
                code = low(chunks[slots[parent >> 8], PARENT_SCALE_X, parent & 255])
                parent = parent_candidate(pages, page, parent - first, code)
            priorities[node] = minimum(priority, ceiling)
            ceilings[node] = ceiling if shows and priority < ceiling and ceiling > least else 0.0
            team_sync()


def is_drawn(priority: Real, ceiling: Real, blend_start: Real, threshold: Real) -> bool:
    return ceiling > threshold and priority * blend_start <= threshold


def blend_weight(priority: Real, ceiling: Real, blend_start: Real, threshold: Real) -> Real:
    """The weights along any path from the root sum to one."""
    if threshold <= 0.0 or blend_start >= 1.0:
        return 1.0
    steepness = blend_start / (threshold * (1.0 - blend_start))
    return minimum((ceiling - threshold) * steepness, 1.0) - maximum((priority - threshold) * steepness, 0.0)


def thresholds_under(x: Real) -> Int:
    """How many of the listed thresholds are less than a positive x."""
    return max(min(((float_bits(x) - 1) >> BIN_SHIFT) - FIRST_BIN + 1, BINS), 1)


def count_by_threshold(
    work: Work, first_group: Int, chunk_views: Array, views: Array, priorities: Array, ceilings: Array, changes: Array
) -> None:
    """A worker's two rows of `changes` are for original and for merged nodes. Summed from the end down to column
    j + 1, they give the size of the cut at threshold j."""
    for item in each(work):
        start = (first_group + item) * GROUP
        blend_start = views[chunk_views[start >> 8], BLEND_START]
        for node in range(start, start + GROUP):
            if ceilings[node] > 0.0:
                row = 2 * worker(work) + (1 if priorities[node] > 0.0 else 0)
                tally(changes, row, thresholds_under(ceilings[node]), 1)
                if priorities[node] > 0.0:
                    tally(changes, row, thresholds_under(priorities[node] * blend_start), -1)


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
        start, at = (first_group + item) * GROUP, 0
        blend_start, listing = views[chunk_views[start >> 8], BLEND_START], cut.shape[0] > 0
        if listing and item > 0:
            at = ends[item - 1]
        for node in range(start, start + GROUP):
            drawn = is_drawn(priorities[node], ceilings[node], blend_start, threshold)
            if listing and drawn:
                cut[at] = node
            at += 1 if drawn else 0
        if not listing:
            ends[item] = at
