"""From the nodes of a cut to projected splats, in one pass: unpack, project, and shade only what shows.

All of it is strip-wise.
"""

from budgeted_kernels.choosing import Tallies
from budgeted_kernels.datatypes import Array, Array3, Int, Mask, Real, Vector, Work
from budgeted_kernels.harmonics import SH_DC, band_1, band_2, band_3
from budgeted_kernels.language import (
    STRIP,
    clamp,
    dot,
    each_strip,
    exp2,
    f32,
    floor,
    i32,
    items_from,
    log2,
    magnitude,
    mask_bits,
    maximum,
    minimum,
    new_row,
    prefetch,
    put_row,
    sqrt,
    strip_width,
    trailing_zeros,
    where,
    word_at,
)
from budgeted_kernels.moments import OPACITY_MAX, opacity_of, optical_depth_of
from budgeted_kernels.nodes import (
    SIZE_REACH,
    low,
    node_dc,
    node_opacities,
    node_position,
    node_rotation,
    node_scales,
    node_sh_byte,
    node_sh_step,
    prefetch_words,
)
from budgeted_kernels.projection import (
    PROJECTED_FIELDS,
    Covariance,
    Projected,
    blurred,
    foreshortening,
    screen_covariance,
    store_shape,
    to_camera,
    to_pixel,
    view_direction,
)
from budgeted_kernels.records import Table, Written
from budgeted_kernels.selection import blend_weight
from budgeted_kernels.views import ViewRow

# Fitted by benchmarks/constants.py.
LATE_FADE = 0.1
CLIPPED = 0.22

FLAT = 0.1  # of a node's width: at this thickness, half of `CLIPPED` applies


def higher_bands(chunks: Array3[Int], slot: Int, lane: Int, degree: Real, channel: Int, direction: Vector) -> Real:
    x, y, z = direction
    total = sum_of_three(chunks, slot, lane, channel, band_1(x, y, z))
    if degree > 1.0:
        b = band_2(x, y, z)
        total += sum_of_three(chunks, slot, lane, 9 + channel, (b[0], b[1], b[2]))
        total += b[3] * node_sh_byte(chunks, slot, lane, 18 + channel) + b[4] * node_sh_byte(
            chunks, slot, lane, 21 + channel
        )
    if degree > 2.0:
        c = band_3(x, y, z)
        total += sum_of_three(chunks, slot, lane, 24 + channel, (c[0], c[1], c[2]))
        total += sum_of_three(chunks, slot, lane, 33 + channel, (c[3], c[4], c[5]))
        total += c[6] * node_sh_byte(chunks, slot, lane, 42 + channel)
    return total * node_sh_step(chunks, slot, lane)


def sum_of_three(chunks: Array3[Int], slot: Int, lane: Int, first: Int, basis: Vector) -> Real:
    return (
        basis[0] * node_sh_byte(chunks, slot, lane, first)
        + basis[1] * node_sh_byte(chunks, slot, lane, first + 3)
        + basis[2] * node_sh_byte(chunks, slot, lane, first + 6)
    )


def node_colour(chunks: Array3[Int], slot: Int, lane: Int, view: ViewRow) -> Vector:
    r, g, b = node_dc(chunks, slot, lane)
    r, g, b = 0.5 + SH_DC * r, 0.5 + SH_DC * g, 0.5 + SH_DC * b
    degree = view.sh_degree
    if degree > 0.0:
        px, py, pz = node_position(chunks, slot, lane)
        direction = view_direction(view, px, py, pz)
        r += higher_bands(chunks, slot, lane, degree, 0, direction)
        g += higher_bands(chunks, slot, lane, degree, 1, direction)
        b += higher_bands(chunks, slot, lane, degree, 2, direction)
    return graded(view, 0, r, g, b), graded(view, 1, r, g, b), graded(view, 2, r, g, b)


def graded(view: ViewRow, channel: Int, r: Real, g: Real, b: Real) -> Real:
    matrix, row = view.colour_matrix, 3 * channel
    return maximum(dot(matrix[row], matrix[row + 1], matrix[row + 2], r, g, b) + view.paint[channel], 0.0)


def level_colour(size_code: Int, rgb: Vector) -> Vector:
    """Original splats are grey. Merged ones go once round the hues for every six doublings of switch size."""
    light = 0.35 + minimum(rgb[0] + rgb[1] + rgb[2], 3.0) * 0.2
    return light * hue_channel(size_code, 0), light * hue_channel(size_code, 4), light * hue_channel(size_code, 2)


def hue_channel(size_code: Int, sixths: Int) -> Real:
    hue = f32((size_code >> 10) + sixths) * (1.0 / 6.0)
    return where(size_code == 0, 1.0, clamp(magnitude(6.0 * (hue - floor(hue)) - 3.0) - 1.0, 0.15, 1.0))


def dilated_opacity(opacities: Vector, covariance: Covariance, dilation: Real) -> Real:
    """Mixes a merged node's three optical depths as the three terms of its dilated area do. See `moments`."""
    area, girth, point = covariance[3], dilation * (covariance[0] + covariance[2]), dilation * dilation
    whole = 1.0 / (area + girth + point)
    a, b, c = optical_depth_of(opacities[0]), optical_depth_of(opacities[1]), optical_depth_of(opacities[2])
    return minimum(opacity_of(sqrt(a * a * (area * whole) + (b * b * girth + c * c * point) * whole)), OPACITY_MAX)


def faded(opacity: Real, weight: Real) -> Real:
    """Two half-faded layers cover less than one whole one, so opaque nodes fade a little late."""
    return opacity * weight * (1.0 + LATE_FADE * (1.0 - weight) * minimum(opacity, 1.5))


def stacked(opacity: Real, layers: Real) -> Real:
    return 1.0 - exp2(layers * log2(maximum(1.0 - opacity, 1e-6)))


def project_node(
    chunks: Array3[Int], slot: Int, lane: Int, view: ViewRow, stride: Real, weight: Real
) -> tuple[Real, Real, Covariance, Real, Real]:
    """Its pixel, filtered covariance, opacity and depth.

    Only the opacity above `KEPT_CUT` fades or is spread by a blur. A speck that would fall under the cut is then still
    drawn, but so small that it hits a pixel's centre just often enough to keep its mass.
    """
    px, py, pz = node_position(chunks, slot, lane)
    x, y, z = to_camera(view, px, py, pz)
    shrink, cut = foreshortening(view, z), view.kept_cut
    slopes, is_merged = (x * shrink, y * shrink), low(word_at(chunks, slot, SIZE_REACH, lane)) > 0
    sx, sy, sz = node_scales(chunks, slot, lane)
    a, b, d = node_opacities(chunks, slot, lane)
    if stride > 1.0:
        sx, sy, sz = sx * sqrt(stride), sy * sqrt(stride), sz * sqrt(stride)
        a, b, d = stacked(a, stride), stacked(b, stride), stacked(d, stride)
    covariance = screen_covariance(view, slopes, shrink, node_rotation(chunks, slot, lane), (sx, sy, sz))
    dilation, opacity = minimum(view.grain * shrink * shrink, view.dilation), a - cut
    if mask_bits(is_merged) != 0:
        opacity = where(is_merged, dilated_opacity((opacity, b - cut, d - cut), covariance, dilation), opacity)
    covariance, opacity = through_lens(
        view, blurred(covariance, dilation), faded(opacity, weight), z, clipping(sx, sy, sz, is_merged)
    )
    is_drawn = (z > view.near) & (z < view.far) & (a > cut) & (opacity > 0.0)
    x, y = to_pixel(view, 0, slopes[0]), to_pixel(view, 1, slopes[1])
    return x, y, covariance, where(is_drawn, opacity + cut, 0.0), z


def clipping(sx: Real, sy: Real, sz: Real, is_merged: Mask) -> Real:
    """A merged node's peak is clipped, so a blur must not bring all of it back into view. A flat one is part of a
    surface, which would leak without it."""
    least, most = minimum(sx, minimum(sy, sz)), maximum(sx, maximum(sy, sz))
    return where(is_merged, CLIPPED * least / (least + FLAT * (sx + sy + sz - least - most)), 0.0)


def through_lens(view: ViewRow, sharp: Covariance, opacity: Real, z: Real, clipped: Real) -> tuple[Covariance, Real]:
    if view.blur > 0.0 or view.lens_blur != 0.0:
        defocus = view.lens_blur * (foreshortening(view, z) - view.focus)
        covariance = blurred(sharp, view.blur + defocus * defocus)
        kept = sqrt(sharp[3] / covariance[3])
        return covariance, opacity * kept / (1.0 + clipped * (1.0 - kept) * opacity)
    return sharp, opacity


def prefetch_strip(
    cut: Array[Int],
    slots: Array[Int],
    chunks: Array3[Int],
    priorities: Array[Real],
    ceilings: Array[Real],
    projected: Table[Projected],
    first: Int,
) -> None:
    for i in range(first + 3, min(first + STRIP, i32(cut.shape[0])), 4):
        prefetch_words(chunks, slots, cut[i], 0, i32(chunks.shape[1]))
        prefetch(priorities, cut[i])
        prefetch(ceilings, cut[i])
    for k in range(PROJECTED_FIELDS):
        prefetch(projected, first * PROJECTED_FIELDS + k * STRIP)


def project_cut(
    work: Work,
    cut: Array[Int],
    tallies: Tallies,
    slots: Array[Int],
    chunk_views: Array[Int],
    chunks: Array3[Int],
    views: Table[ViewRow],
    priorities: Array[Real],
    ceilings: Array[Real],
    threshold: Array[Real],
    stride: Real,
    colour_by_level: Int,
    projected: Table[Projected[Written]],
) -> None:
    """A `stride` above 1 says that each node stands for that many, and grows it to keep their coverage.

    `tallies` say how much of `cut` was listed. Any rows after that are left blank, so that they draw nothing.
    """
    for first in each_strip(work):
        start, end = i32(first), i32(min(first + strip_width(), min(i32(cut.shape[0]), tallies.splats)))
        for unused in range(max(start, end), min(first + strip_width(), i32(cut.shape[0]))):
            for field in range(PROJECTED_FIELDS):
                projected[unused].columns[field] = 0.0
        if strip_width() > 1:
            prefetch_strip(cut, slots, chunks, priorities, ceilings, projected, start + 2 * STRIP)
        while start < end:  # once for each instance in the strip
            v = chunk_views[cut[start] >> 8]
            view = views[v]
            others = mask_bits(chunk_views[cut[items_from(start, end)] >> 8] != v)
            stop = i32(start + trailing_zeros(others)) if others != 0 else end
            i = items_from(start, stop)
            node = cut[i]
            slot, lane = slots[node >> 8], node & 255
            weight = blend_weight(priorities[node], ceilings[node], view.blend_start, threshold[0])
            x, y, covariance, opacity, z = project_node(chunks, slot, lane, view, stride, weight)
            row = new_row(projected, i)
            if mask_bits(store_shape(row, x, y, covariance, opacity, z)) != 0:
                rgb = node_colour(chunks, slot, lane, view)
                if colour_by_level != 0:
                    rgb = level_colour(low(word_at(chunks, slot, SIZE_REACH, lane)), rgb)
                row.rgb = rgb
            put_row(projected, i, row)
            start = stop
