"""Culling whole pages from a tree's index. The host does it, because it decides what is read from disk."""

from budgeted_kernels.culling import OUTSIDE_GAIN, SIDE_REACH, SIDES, STRETCH, side_gap, size_gain
from budgeted_kernels.language import Array, Int, Real, Work, clamp, each, i32, i64, magnitude, maximum
from budgeted_kernels.nodes import unbounded
from budgeted_kernels.projection import AXES, FAR, NEAR, to_camera


def box_spread(views: Array, v: Int, axis: Int, slope: Real, half: tuple[Real, Real, Real]) -> Real:
    """Half the range, over a box, of camera coordinate `axis` less `slope` times z."""
    row = AXES + 3 * axis
    return (
        magnitude(views[v, row] - slope * views[v, AXES + 6]) * half[0]
        + magnitude(views[v, row + 1] - slope * views[v, AXES + 7]) * half[1]
        + magnitude(views[v, row + 2] - slope * views[v, AXES + 8]) * half[2]
    )


def bound_pages(work: Work, boxes: Array, views: Array, v: Int, gains: Array) -> None:
    """The most that a switch size is multiplied by in each page. A box is a centre, half sides and a reach."""
    for page in each(work):
        x, y, z = to_camera(views, v, boxes[page, 0], boxes[page, 1], boxes[page, 2])
        slack = 1e-6 * (magnitude(x) + magnitude(y) + magnitude(z)) / views[v, STRETCH]
        half = boxes[page, 3] + slack, boxes[page, 4] + slack, boxes[page, 5] + slack
        depth = box_spread(views, v, 2, 0.0, half)
        gap = maximum(views[v, NEAR] - z, z - views[v, FAR]) - depth
        for side in range(4):
            beyond = side_gap(views, v, side, x if side < 2 else y, z)
            beyond -= box_spread(views, v, side >> 1, views[v, SIDES + 2 * side], half)
            gap = maximum(gap, beyond * views[v, SIDE_REACH + (side >> 1)])
        nearest_x = maximum(magnitude(x) - box_spread(views, v, 0, 0.0, half), 0.0)
        nearest_y = maximum(magnitude(y) - box_spread(views, v, 1, 0.0, half), 0.0)
        gain = size_gain(views, v, nearest_x, nearest_y, clamp(0.0, z - depth, z + depth)) * 1.001
        gains[page] = gain * views[v, OUTSIDE_GAIN] if gap > boxes[page, 6] * views[v, STRETCH] else gain


def count_prefixes(
    work: Work, gains: Array, chunk_starts: Array, ceilings: Array, threshold: Real, counts: Array
) -> None:
    """How many chunks of each page a threshold reaches. `ceilings` is the size of each chunk's largest parent."""
    for page in each(work):
        chunk = chunk_starts[page]
        if gains[page] > 0.0:
            while chunk < chunk_starts[page + 1] and unbounded(i32(ceilings[chunk])) * gains[page] > threshold:
                chunk += 1
        counts[page] = chunk - chunk_starts[page]


def count_missing(
    work: Work, chunk_starts: Array, counts: Array, slots: Array, owners: Array, tree: Int, total: Array
) -> None:
    """One item. A slot's owner is a tree's number above a chunk's."""
    for page in range(len(counts)):
        for chunk in range(chunk_starts[page], chunk_starts[page] + counts[page]):
            total[0] += slots[chunk] >= len(owners) or owners[slots[chunk]] != (i64(tree) << 32) + chunk
