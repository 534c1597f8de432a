"""The priority of each node for a view.

It is the node's switch size over the size of a pixel there, times its visibility, and never more than its parent's
priority, which is its ceiling. Candidates are the prefixes of the pages that a view needs, numbered `CHUNK` to a chunk.
"""

from budgeted_kernels.culling import (
    CROPS,
    GROUP_DISTANCE,
    OCCLUSION_SCALE,
    OUTSIDE_GAIN,
    STRETCH,
    frustum_gap,
    is_cropped,
    size_gain,
)
from budgeted_kernels.language import (
    INFINITY,
    Array,
    Int,
    Real,
    Work,
    clamp,
    i32,
    load,
    mask_bits,
    maximum,
    member,
    minimum,
    pick,
    store,
    strip_from,
    strip_width,
    team_size,
    team_sync,
    teams,
    trailing_zeros,
    where,
    word_at,
)
from budgeted_kernels.moments import EXTENT
from budgeted_kernels.nodes import (
    CHUNK,
    IN_UPPER_PAGE,
    NO_PARENT,
    PARENT_SCALE_X,
    SCALE_Y_Z,
    SIZE_REACH,
    high,
    low,
    node_largest_scale,
    node_position,
    prefetch_words,
    unbounded,
)
from budgeted_kernels.occlusion import lookup_of, weigh_by_visibility
from budgeted_kernels.projection import FAR, NEAR, to_camera

# A row of `pages`.
VIEW = 0
FIRST = 1  # its first candidate
COUNT = 2
UPPER = 3  # the row of its upper page, or -1

AHEAD = 128  # candidates

Family = tuple[Int, Int, Int]  # a page's first candidate, then its upper page's first candidate and count


def parent_of(family: Family, node: Int, code: Int) -> Int:
    """Strip-wise. The node itself if its parent is no candidate. A parent must come first, so files cannot loop."""
    in_upper, place = code >= IN_UPPER_PAGE, code & 0x7FFF
    is_candidate = place < where(in_upper, family[2], node - family[0])
    return where(is_candidate, place + where(in_upper, family[1], family[0]), node)


def judge_strip(
    chunks: Array,
    slots: Array,
    start: Int,
    parent: Int,
    ceiling: Real,
    views: Array,
    v: Int,
    crops: Array,
    pyramid: Array,
    levels: Array,
    least: Real,
    priorities: Array,
    ceilings: Array,
) -> None:
    """Stores each node's own priority, exact wherever it is above `least`, and a ceiling of 0 if it shows nothing."""
    slot, lanes, keeps_outside = slots[start >> 8], strip_from(start & 255), views[v, OUTSIDE_GAIN] > 0.0
    px, py, pz = node_position(chunks, slot, lanes)
    x, y, z = to_camera(views, v, px, py, pz)
    word, gap = word_at(chunks, slot, SIZE_REACH, lanes), frustum_gap(views, v, x, y, z)
    radius = node_largest_scale(chunks, slot, lanes) * views[v, STRETCH]
    reaches = gap <= unbounded(high(word)) * views[v, STRETCH]
    shows = reaches & (gap < EXTENT * radius) & (z > views[v, NEAR]) & (z < views[v, FAR])
    size = where((low(word) > 0) & (ceiling > least), unbounded(low(word)), 0.0)
    size = where(reaches, size, minimum(size, 1e30) * views[v, OUTSIDE_GAIN])
    priority = where(size > 0.0, clamp(size * size_gain(views, v, x, y, z), 1e-30, 1e30), 0.0)
    store(priorities, start, priority)
    store(ceilings, start, where(shows | keeps_outside, ceiling, 0.0))

    if views[v, OCCLUSION_SCALE] > 0.0:
        bits = mask_bits(priority > least)
        if bits != 0:
            weigh_by_visibility(pyramid, lookup_of(views, v, levels, x, y, z, radius), bits, priorities, start)
    if views[v, GROUP_DISTANCE] > 0.0:
        for place in range(strip_width()):
            if pick(size, place) > 0.0:
                qx, qy, qz = node_position(chunks, slots[pick(parent, place) >> 8], pick(parent, place) & 255)
                qx, qy, qz = to_camera(views, v, qx, qy, qz)
                priorities[start + place] = clamp(pick(size, place) * size_gain(views, v, qx, qy, qz), 1e-30, 1e30)
    first_crop, end_crop = i32(views[v, CROPS]), i32(views[v, CROPS + 1])
    if end_crop > first_crop:
        for place in range(strip_width()):
            if is_cropped(crops, first_crop, end_crop, pick(px, place), pick(py, place), pick(pz, place)):
                ceilings[start + place] = 0.0


def ceiling_in_batch(chunks: Array, slots: Array, family: Family, batch: Int, node: Int, priorities: Array) -> Real:
    """The least priority among the ancestors that were judged together with the node."""
    ceiling, below = INFINITY, i32(node)
    while True:
        code = low(word_at(chunks, slots[below >> 8], PARENT_SCALE_X, below & 255))
        parent = i32(parent_of(family, below, code))
        if parent == below:
            return ceiling if code == NO_PARENT else 0.0
        ceiling, below = minimum(ceiling, priorities[parent]), parent
        if parent < batch:
            return ceiling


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
    """Upper pages must have been ranked. A node that no threshold from `least` up would draw gets a ceiling of 0."""
    for item in teams(work):
        page = first_page + item
        first, end, v = pages[page, FIRST], pages[page, FIRST] + pages[page, COUNT], pages[page, VIEW]
        upper = max(pages[page, UPPER], 0)
        family = first, pages[upper, FIRST], pages[upper, COUNT] if pages[page, UPPER] >= 0 else i32(0)
        for batch in range(first, (end + CHUNK - 1) & -CHUNK, team_size() * strip_width()):
            start = batch + member() * strip_width()
            node = strip_from(start)
            code = low(word_at(chunks, slots[start >> 8], PARENT_SCALE_X, node & 255))
            parent = parent_of(family, node, code)
            in_batch = (parent >= batch) & (parent != node) & (node < end)
            ceiling = where(in_batch | (code == NO_PARENT), INFINITY, 0.0)
            ceiling = where(node < end, where(parent < batch, priorities[parent], ceiling), 0.0)
            is_reached = mask_bits(ceiling > least) != 0  # most strips hang from parents that are not split
            prefetch_words(
                chunks, slots, start + AHEAD, 0 if is_reached else PARENT_SCALE_X, SCALE_Y_Z + i32(is_reached)
            )
            if is_reached:
                judge_strip(
                    chunks, slots, start, parent, ceiling, views, v, crops, pyramid, levels, least, priorities, ceilings
                )
            else:
                store(priorities, start, 0.0)
                store(ceilings, start, 0.0)
            team_sync()
            if is_reached:
                # An ancestor that has already finished here has only fallen to what its own ancestors allow.
                bits = mask_bits(in_batch)
                while bits != 0:
                    below = start + trailing_zeros(bits)
                    bits &= bits - 1
                    above = ceiling_in_batch(chunks, slots, family, batch, below, priorities)
                    priorities[below], ceilings[below] = (
                        minimum(priorities[below], above),
                        minimum(ceilings[below], above),
                    )
                priority, shown = minimum(load(priorities, start), ceiling), load(ceilings, start)
                store(priorities, start, priority)
                store(ceilings, start, where(maximum(priority, least) < shown, shown, 0.0))
            team_sync()
