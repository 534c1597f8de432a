"""Building a page of the `merge` tree: in rounds, every two nodes that are each other's cheapest partner merge.

A level's n inputs are rows 0..n of `moments`, in curve order, `PAGE` to a page. The nodes that page p makes are rows
`n + p * PAGE` onwards.
"""

from budgeted_kernels.datatypes import Array, Int, Real, Work, Writable, Writable2
from budgeted_kernels.harmonics import SH_DC
from budgeted_kernels.language import (
    INFINITY,
    STRIP,
    bits_float,
    clamp,
    f32,
    float_bits,
    i32,
    items_from,
    load,
    maximum,
    member,
    members,
    minimum,
    store,
    strip_of,
    strips,
    team_row,
    team_scan,
    team_size,
    team_sync,
    teams,
    where,
)
from budgeted_kernels.moments import (
    Gaussian,
    Moments,
    RulesRow,
    Viewing,
    exposure,
    merge_error,
    merge_pair,
    pair_frame,
    switch_size,
)
from budgeted_kernels.records import Table, Written

PAGE = 4096
FAN_OUT = 16  # a page leaves one root for this many inputs, and so this many pages share an upper page
WINDOW = 48  # partners are sought at most this far to each side along the curve
PAIRS_PRICED = 10 * PAGE  # in a round, so the search widens as nodes get fewer and each counts for more
NEIGHBOURS = 8  # to each side, that a node's contrast is judged by
CLOSING = 8.0  # turns mass over a mean squared distance into about an optical depth

# A team's scratch is planes of floats, with room on both sides for strips to overhang.
MARGIN = WINDOW + STRIP
PLANE = PAGE + 2 * MARGIN + STRIP
MASSES = Moments.masses.start  # the first planes mirror the columns of `Moments`, as far as its masses
COLOUR = Moments.masses.stop
CONTRASTS = COLOUR + 3
PARTNER = CONTRASTS + 1
COSTS = PARTNER + 1  # one plane for each distance along the curve
SCRATCH_FLOATS = (COSTS + WINDOW) * PLANE
JITTER_FLOATS = PLANE + 7 * WINDOW

# A team's lists: the nodes not yet merged, then this round's pairs.
PAIRS = PAGE
LIST_INTS = 2 * PAGE


def plane(planes: Array[Real], field: Int, i: Int) -> Real:
    return load(planes, field * PLANE + MARGIN + i)


def gaussian_strip(planes: Array[Real], i: Int) -> Gaussian:
    return (
        (plane(planes, 0, i), plane(planes, 1, i), plane(planes, 2, i)),
        (
            plane(planes, 3, i),
            plane(planes, 4, i),
            plane(planes, 5, i),
            plane(planes, 6, i),
            plane(planes, 7, i),
            plane(planes, 8, i),
        ),
        (plane(planes, 9, i), plane(planes, 10, i), plane(planes, 11, i)),
    )


def squared_distance(planes: Array[Real], field: Int, i: Int, j: Int) -> Real:
    """Between the positions, or the colours, of two strips."""
    x, y = plane(planes, field, i) - plane(planes, field, j), plane(planes, field + 1, i) - plane(planes, field + 1, j)
    z = plane(planes, field + 2, i) - plane(planes, field + 2, j)
    return x * x + y * y + z * z


def contrast_of(planes: Array[Real], i: Int, rules: RulesRow) -> Real:
    """For a strip. Where neighbours of one colour close behind a splat, moving it about changes little. Where they
    leave gaps, anything may show through."""
    mass, texture, spread = strip_of(1e-30), strip_of(0.0), strip_of(1e-30)
    for j in range(i - NEIGHBOURS, i + NEIGHBOURS + 1):
        weight = plane(planes, MASSES, j)
        mass, texture = mass + weight, texture + weight * squared_distance(planes, COLOUR, i, j)
        spread += weight * squared_distance(planes, 0, i, j)
    openness = clamp(1.0 / (1.0 + CLOSING * mass / (spread / mass)), 0.0, 1.0)
    textured = rules.texture_contrast * minimum(texture / mass, 3.0)
    return rules.plain_contrast + textured + rules.open_contrast * openness * openness


def fill_planes(
    moments: Table[Moments[Written]], lists: Array[Int], count: Int, rules: RulesRow, planes: Writable[Real]
) -> None:
    for i in members(count):
        for field in range(COLOUR):
            planes[field * PLANE + MARGIN + i] = moments[lists[i]].columns[field]
        for field in range(3):
            planes[(COLOUR + field) * PLANE + MARGIN + i] = moments[lists[i]].sh[field] * SH_DC
    for k in members(NEIGHBOURS):
        for field in range(CONTRASTS):
            planes[field * PLANE + MARGIN - 1 - k], planes[field * PLANE + MARGIN + count + k] = 0.0, 0.0
    team_sync()
    for i in strips(count):
        store(planes, CONTRASTS * PLANE + MARGIN + i, contrast_of(planes, i, rules))
    team_sync()
    for i in members(count):
        moments[lists[i]].contrast = planes[CONTRASTS * PLANE + MARGIN + i]


def geometric_mix(a: Real, b: Real, share: Real) -> Real:
    """Strip-wise, and within a tenth: the bits of a positive float are nearly its logarithm."""
    return bits_float(i32(float_bits(a) + i32(share * f32(float_bits(b) - float_bits(a)))))


def price_pairs(count: Int, window: Int, jitter: Array[Real], rules: RulesRow, planes: Writable[Real]) -> None:
    for i in strips(count):
        for step in range(1, window + 1):
            contrasts = plane(planes, CONTRASTS, i), plane(planes, CONTRASTS, i + step)
            a, b = gaussian_strip(planes, i), gaussian_strip(planes, i + step)
            error = merge_error(a, b, squared_distance(planes, COLOUR, i, i + step), contrasts, rules)
            cost = geometric_mix(clamp(error, 1e-30, 1e30), minimum(pair_frame(a, b)[1], 1e30), rules.nearness)
            # Without jitter, equal costs would let only one pair merge in each round.
            store(planes, (COSTS + step - 1) * PLANE + MARGIN + i, cost * load(jitter, i + 7 * step))
    team_sync()
    for step in members(window):
        for k in range(step + 1):  # pairs that hang over either end
            planes[(COSTS + step) * PLANE + MARGIN - 1 - k] = INFINITY
            planes[(COSTS + step) * PLANE + MARGIN + count - 1 - k] = INFINITY
    team_sync()


def choose_partners(count: Int, window: Int, planes: Writable[Real]) -> None:
    """Ties go to the nearer partner, then the earlier, so the cheapest pair of all is always mutual."""
    for i in strips(count):
        best = plane(planes, COSTS, i - 1)
        offset = where(best < INFINITY, -1.0, 0.0)
        for step in range(1, window + 1):
            before, after = plane(planes, COSTS + step - 1, i - step), plane(planes, COSTS + step - 1, i)
            offset, best = where(before < best, -f32(step), offset), where(before < best, before, best)
            offset, best = where(after < best, f32(step), offset), where(after < best, after, best)
        store(planes, PARTNER * PLANE + MARGIN + i, offset)
    team_sync()


def list_mutual_pairs(planes: Array[Real], lists: Writable[Int], count: Int, most: Int, next_node: Int) -> Int:
    """Returns how many. Each merged node takes the place of the earlier of its two in the active list."""
    kept, pairs = i32(0), i32(0)
    for start in range(0, count, team_size()):
        i = start + member()
        offset = i32(planes[PARTNER * PLANE + MARGIN + i]) if i < count else i32(0)
        is_first = offset > 0 and i32(planes[PARTNER * PLANE + MARGIN + i + offset]) == -offset
        earlier, found = team_scan(i32(is_first))
        pair = pairs + earlier
        if is_first and pair < most:
            lists[PAIRS + 2 * pair], lists[PAIRS + 2 * pair + 1] = lists[i], lists[i + offset]
            lists[i], lists[i + offset] = next_node + pair, -1
        team_sync()
        node = lists[i] if i < count else i32(-1)
        earlier, left = team_scan(i32(node >= 0))
        if node >= 0:
            lists[kept + earlier] = node
        kept, pairs = i32(kept + left), i32(pairs + found)
    team_sync()
    return i32(min(pairs, most))


def merge_viewings(first: Viewing, second: Viewing, share: Real, into: Viewing[Written]) -> None:
    into.importance = first.importance + share * (second.importance - first.importance)
    into.dilation = first.dilation + share * (second.dilation - first.dilation)


def merge_pairs(
    moments: Table[Moments[Written]],
    viewings: Table[Viewing[Written]],
    lists: Array[Int],
    pairs: Int,
    next_node: Int,
    exposed: Real,
    rules: RulesRow,
    planes: Writable[Real],
    parents: Writable[Int],
) -> None:
    """Switch sizes are the costly part, so they are found a strip at a time, in a plane that the round is done with."""
    for k in members(pairs):
        first, second = lists[PAIRS + 2 * k], lists[PAIRS + 2 * k + 1]
        planes[COSTS * PLANE + k], share = merge_pair(moments[first], moments[second], moments[next_node + k], rules)
        if len(viewings) > 0:
            merge_viewings(viewings[first], viewings[second], share, viewings[next_node + k])
        parents[first], parents[second] = next_node + k, next_node + k
    for start in strips(pairs):
        at, colour_distances = PAIRS + 2 * items_from(start, pairs), load(planes, COSTS * PLANE + start)
        sizes = switch_size(moments[lists[at]], moments[lists[at + 1]], colour_distances, exposed, rules)
        store(planes, COSTS * PLANE + start, sizes)
    for k in members(pairs):
        moments[next_node + k].size = planes[COSTS * PLANE + k]


def merge_pages(
    work: Work,
    moments: Table[Moments[Written]],
    viewings: Table[Viewing[Written]],
    inputs: Int,
    root_counts: Array[Int],
    wrap_roots: Int,
    jitter: Array[Real],
    rules: RulesRow,
    all_planes: Writable2[Real],
    all_lists: Writable2[Int],
    parents: Writable[Int],
    roots: Writable[Int],
) -> None:
    """With `wrap_roots`, an input that ends as a root gets a copy of itself as a parent, so that it stays in this page
    and the page below finds it there. `viewings` has a row for each of `moments`, or none."""
    planes, lists = all_planes[team_row(work)], all_lists[team_row(work)]
    for page in teams(work):
        count, next_node = i32(min(PAGE, inputs - page * PAGE)), i32(inputs + page * PAGE)
        exposed = exposure(moments, page * PAGE, count)
        for i in members(count):
            lists[i] = page * PAGE + i
        team_sync()
        while count > root_counts[page]:
            fill_planes(moments, lists, count, rules, planes)
            window = i32(min(PAIRS_PRICED // count, WINDOW))
            price_pairs(count, window, jitter, rules, planes)
            choose_partners(count, window, planes)
            pairs = list_mutual_pairs(planes, lists, count, count - root_counts[page], next_node)
            merge_pairs(moments, viewings, lists, pairs, next_node, exposed, rules, planes, parents)
            count, next_node = i32(count - pairs), i32(next_node + pairs)
            team_sync()
        for i in members(count):
            root = lists[i]
            if wrap_roots != 0 and root < inputs:
                for field in range(i32(len(moments[root].columns))):
                    moments[next_node + i].columns[field] = moments[root].columns[field]
                moments[next_node + i].size = maximum(moments[root].size, 1e-9)
                parents[root] = next_node + i
                root = i32(next_node + i)
            roots[page * (PAGE // FAN_OUT) + i] = root
        team_sync()
