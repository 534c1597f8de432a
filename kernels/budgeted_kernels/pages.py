"""How much of each page a view needs, from the trees' indices alone.

A page's gain caps what the switch sizes of its nodes, and of its roots in the page above, are multiplied by. So the
chunks that a threshold reaches are known before any node is read, and the gain is free to follow what is in view and
not hidden. A tree whose roots are not linked to their pages cannot be capped, and gets a gain that no node exceeds.
"""

from budgeted_kernels.choosing import Tallies
from budgeted_kernels.culling import frustum_gap, side_gap, size_gain
from budgeted_kernels.datatypes import Array, Int, Mask, Real, Vector, Work, Writable
from budgeted_kernels.language import (
    clamp,
    each,
    f32,
    i32,
    length,
    load,
    log2,
    magnitude,
    maximum,
    minimum,
    pick,
    sqrt,
    strip_of,
    strip_width,
)
from budgeted_kernels.nodes import SECTION_CENTRE, SECTION_FIELDS, SECTION_HALF, SECTION_SAMPLE, SECTIONS
from budgeted_kernels.occlusion import PyramidLevel, box_lookup, lookup_of, visibility
from budgeted_kernels.projection import to_camera
from budgeted_kernels.records import Access, Field, Fields, Record, Table, Written
from budgeted_kernels.views import ViewRow

# Fitted by benchmarks/constants.py.
FALLOFF = 0.01  # out of frame, a section's gain halves within this share of the frame's width
BLURRED_RADIUS = 30.0  # pixels

NODE_SHARE = 0.07  # of a section's radius: about that of its nodes, which sets how easily they are hidden
LEAST_OUTSIDE = 0.05
LEAST_BLURRED = 0.1
FRAME_EDGE = 0.03  # of the frame's width: over this, a sample passes out of view

Box = tuple[Vector, Vector]  # its centre in the camera's axes, and its half sides in the capture's


class PageRow(Record[Access]):
    """One page of one instance. In their table, upper pages come first."""

    instance = Field[Int]()  # its row of `views`
    shape = Field[Int]()  # its row of `boxes`, `sections` and `curves`, which the instances of a tree share
    upper = Field[Int]()  # the row of its upper page, or -1
    lower = Field[Int]()  # the row of the first of its lower pages, or -1
    first_chunk = Field[Int]()
    end_chunk = Field[Int]()
    nodes = Field[Int]()
    turn = Field[Int]()  # a shuffle of the rows of each depth, so that every CPU thread gets some of the pages in view


class PageBox(Record[Access]):
    """Around the centres of a page's splats."""

    centre = Fields[Vector]()
    half = Fields[Vector]()  # of its sides
    reach = Field[Real]()  # how far past the box its nodes may draw


class Gauge(Record[Access]):
    """What one view makes of a page."""

    gain = Field[Real]()
    log_typical_gain = Field[Real]()
    share_in_view = Field[Real]()


def box_spread(view: ViewRow, axis: Int, slope: Real, half: Vector) -> Real:
    """Half the range, over a box, of camera coordinate `axis` less `slope` times z."""
    row = 3 * axis
    return (
        magnitude(view.axes[row] - slope * view.axes[6]) * half[0]
        + magnitude(view.axes[row + 1] - slope * view.axes[7]) * half[1]
        + magnitude(view.axes[row + 2] - slope * view.axes[8]) * half[2]
    )


def box_gap(view: ViewRow, box: Box) -> Real:
    """Strip-wise. The least `frustum_gap` in the box."""
    (x, y, z), half = box
    gap = maximum(view.near - z, z - view.far) - box_spread(view, 2, 0.0, half)
    for side in range(4):
        beyond = side_gap(view, side, x if side < 2 else y, z)
        beyond -= box_spread(view, side >> 1, view.sides[2 * side], half)
        gap = maximum(gap, beyond * view.side_reach[side >> 1])
    return gap


def nearest_gain(view: ViewRow, box: Box) -> Real:
    """Strip-wise. The greatest `size_gain` in the box."""
    (x, y, z), half = box
    nearest_x = maximum(magnitude(x) - box_spread(view, 0, 0.0, half), 0.0)
    nearest_y = maximum(magnitude(y) - box_spread(view, 1, 0.0, half), 0.0)
    depth = box_spread(view, 2, 0.0, half)
    return size_gain(view, nearest_x, nearest_y, clamp(0.0, z - depth, z + depth))


def page_box(view: ViewRow, box: PageBox) -> Box:
    centre, half = box.centre, box.half
    x, y, z = to_camera(view, centre[0], centre[1], centre[2])
    slack = 1e-6 * (magnitude(x) + magnitude(y) + magnitude(z)) / view.stretch
    return (x, y, z), (half[0] + slack, half[1] + slack, half[2] + slack)


def is_outside(view: ViewRow, box: PageBox) -> Mask:
    return box_gap(view, page_box(view, box)) > box.reach * view.stretch


def section_vector(sections: Array[Real], first: Int, field: Int) -> Vector:
    at = first + field * SECTIONS
    return load(sections, at), load(sections, at + SECTIONS), load(sections, at + 2 * SECTIONS)


def frame_width_at(view: ViewRow, gain: Real) -> Real:
    """Strip-wise. In the camera's units, where `size_gain` is as given."""
    return (view.slope_limits[1] - view.slope_limits[0]) * view.size_gain / gain


def left_by_blur(view: ViewRow, gain: Real, radius: Real) -> Real:
    """Strip-wise. The nodes of a section that is small on screen are under a pixel, where little of an error shows."""
    pixels = minimum(radius * view.focal[0] * gain / view.size_gain, 1e6)
    return maximum(pixels / sqrt(pixels * pixels + BLURRED_RADIUS * BLURRED_RADIUS), LEAST_BLURRED)


def greatest_gain(
    view: ViewRow, sections: Array[Real], shape: Int, pyramid: Array[Real], levels: Table[PyramidLevel]
) -> Real:
    """Of any section, at its nearest point, less for one that is out of frame, small on screen or hidden."""
    greatest = 0.0
    for first in range(shape * SECTION_FIELDS * SECTIONS, (shape * SECTION_FIELDS + 1) * SECTIONS, strip_width()):
        px, py, pz = section_vector(sections, first, SECTION_CENTRE)
        centre, half = to_camera(view, px, py, pz), section_vector(sections, first, SECTION_HALF)
        gain, radius = nearest_gain(view, (centre, half)), length(half[0], half[1], half[2]) * view.stretch
        beyond = maximum(box_gap(view, (centre, half)), 0.0) / (FALLOFF * frame_width_at(view, gain))
        if view.judges_shapes > 0.0:
            gain *= left_by_blur(view, gain, radius)
        gain *= maximum(1.0 / (1.0 + beyond * beyond), maximum(LEAST_OUTSIDE, view.outside_gain))
        lookup = box_lookup(view, levels, centre, centre[2] - box_spread(view, 2, 0.0, half), radius)
        for place in range(strip_width()):
            if pick(half[0], place) >= 0.0 and pick(gain, place) > greatest:
                seen = visibility(pyramid, lookup, place) if view.occlusion_scale[0] > 0.0 else 1.0
                greatest = maximum(pick(gain, place) * seen, greatest)
    return greatest


def typical_gain(
    view: ViewRow, sections: Array[Real], shape: Int, pyramid: Array[Real], levels: Table[PyramidLevel]
) -> tuple[Real, Real]:
    """From the sections' samples: the mean gain of what is in view, and the share of the page that is."""
    total, in_view, count = 0.0, 0.0, 0.0
    for first in range(shape * SECTION_FIELDS * SECTIONS, (shape * SECTION_FIELDS + 1) * SECTIONS, strip_width()):
        (px, py, pz), half = (
            section_vector(sections, first, SECTION_SAMPLE),
            section_vector(sections, first, SECTION_HALF),
        )
        x, y, z = to_camera(view, px, py, pz)
        gain = size_gain(view, x, y, z)
        inside = clamp(0.5 - frustum_gap(view, x, y, z) / (FRAME_EDGE * frame_width_at(view, gain)), 0.0, 1.0)
        if view.outside_gain > 0.0:
            gain, inside = gain * maximum(inside, view.outside_gain), strip_of(1.0)
        lookup = lookup_of(view, levels, x, y, z, NODE_SHARE * length(half[0], half[1], half[2]) * view.stretch)
        for place in range(strip_width()):
            count += f32(pick(half[0], place) >= 0.0)
            if pick(half[0], place) >= 0.0 and pick(inside, place) > 0.0:
                seen = visibility(pyramid, lookup, place) if view.occlusion_scale[0] > 0.0 else 1.0
                total, in_view = total + pick(gain, place) * pick(inside, place) * seen, in_view + pick(inside, place)
    return total / (in_view + 1e-20), in_view / maximum(count, 1.0)


def gauge_pages(
    work: Work,
    pages: Table[PageRow],
    boxes: Table[PageBox],
    sections: Array[Real],
    views: Table[ViewRow],
    pyramid: Array[Real],
    levels: Table[PyramidLevel],
    gauges: Table[Gauge[Written]],
) -> None:
    for row in each(work):
        view, shape = views[pages[row].instance], pages[row].shape
        gain, typical, share = nearest_gain(view, page_box(view, boxes[shape])) * 1.001, 0.0, 0.0
        if is_outside(view, boxes[shape]):
            gain *= view.outside_gain
        if gain > 0.0:
            typical, share = typical_gain(view, sections, shape, pyramid, levels)
            if view.linked > 0.0:
                gain = clamp(greatest_gain(view, sections, shape, pyramid, levels), 1e-20, gain)
        gauges[row].gain, gauges[row].share_in_view = gain, share
        gauges[row].log_typical_gain = log2(clamp(typical, 1e-20, 1e20))


def count_chunks(
    work: Work,
    pages: Table[PageRow],
    boxes: Table[PageBox],
    ceilings: Array[Real],
    views: Table[ViewRow],
    gauges: Table[Gauge],
    floor: Array[Real],
    counts: Writable[Int],
) -> None:
    """How many chunks of each page a threshold reaches. `ceilings` is the size of each chunk's largest parent.

    `views` may cull to a part of the frame that was gauged.
    """
    for row in each(work):
        view, chunk, gain = views[pages[row].instance], pages[row].first_chunk, gauges[row].gain
        if gain > 0.0 and (view.outside_gain > 0.0 or not is_outside(view, boxes[pages[row].shape])):
            while chunk < pages[row].end_chunk and ceilings[chunk] * gain > floor[0]:
                chunk += 1
        counts[row] = chunk - pages[row].first_chunk


def chunks_before(ends: Array[Int], row: Int) -> Int:
    return ends[row - 1] if row > 0 else i32(0)


def lay_out_chunks(
    work: Work,
    pages: Table[PageRow],
    ends: Array[Int],
    residents: Array[Int],
    slots: Writable[Int],
    chunk_views: Writable[Int],
    tallies: Tallies[Written],
) -> None:
    """Finds each needed chunk in the pool. One that is not there, or that there is no room to rank, is a fault."""
    for row in each(work):
        first = chunks_before(ends, row)
        if row == i32(ends.shape[0]) - 1:
            tallies.chunks = ends[row]
        for chunk in range(first, ends[row]):
            slot = residents[pages[row].first_chunk + chunk - first]
            if slot < 0 or chunk >= i32(slots.shape[0]):
                tallies.fault = 1
            else:
                slots[chunk], chunk_views[chunk] = slot, pages[row].instance
