"""From the nodes of a cut to projected splats, in one pass: unpack, project, and shade only what shows."""

from budgeted_kernels.culling import BLEND_START, COLOUR_MATRIX, SH_DEGREE
from budgeted_kernels.harmonics import SH_DC, band_1, band_2, band_3
from budgeted_kernels.language import (
    Array,
    Int,
    Real,
    Work,
    clamp,
    dot,
    each,
    exp2,
    f32,
    floor,
    log2,
    magnitude,
    maximum,
    minimum,
    sqrt,
)
from budgeted_kernels.moments import Vector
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
)
from budgeted_kernels.projection import (
    BLUR,
    DILATION,
    FAR,
    FOCUS,
    LENS_BLUR,
    NEAR,
    RADIUS_X,
    RGB,
    blurred,
    foreshortening,
    screen_covariance,
    store_shape,
    to_camera,
    to_pixel,
    view_direction,
)
from budgeted_kernels.selection import blend_weight


def higher_bands(chunks: Array, slot: Int, lane: Int, degree: Real, channel: Int, direction: Vector) -> Real:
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


def sum_of_three(chunks: Array, slot: Int, lane: Int, first: Int, basis: Vector) -> Real:
    return (
        basis[0] * node_sh_byte(chunks, slot, lane, first)
        + basis[1] * node_sh_byte(chunks, slot, lane, first + 3)
        + basis[2] * node_sh_byte(chunks, slot, lane, first + 6)
    )


def node_colour(chunks: Array, slot: Int, lane: Int, views: Array, v: Int) -> Vector:
    r, g, b = node_dc(chunks, slot, lane)
    r, g, b = 0.5 + SH_DC * r, 0.5 + SH_DC * g, 0.5 + SH_DC * b
    degree = views[v, SH_DEGREE]
    if degree > 0.0:
        px, py, pz = node_position(chunks, slot, lane)
        direction = view_direction(views, v, px, py, pz)
        r += higher_bands(chunks, slot, lane, degree, 0, direction)
        g += higher_bands(chunks, slot, lane, degree, 1, direction)
        b += higher_bands(chunks, slot, lane, degree, 2, direction)
    return graded(views, v, 0, r, g, b), graded(views, v, 3, r, g, b), graded(views, v, 6, r, g, b)


def graded(views: Array, v: Int, row: Int, r: Real, g: Real, b: Real) -> Real:
    at = COLOUR_MATRIX + row
    return maximum(dot(views[v, at], views[v, at + 1], views[v, at + 2], r, g, b), 0.0)


def level_colour(size_code: Int, rgb: Vector) -> Vector:
    """Original splats are grey. Merged ones go once round the hues for every six doublings of switch size."""
    light = 0.35 + minimum(rgb[0] + rgb[1] + rgb[2], 3.0) * 0.2
    if size_code == 0:
        return light, light, light
    hue = f32(size_code >> 10) * (1.0 / 6.0)
    return light * hue_channel(hue), light * hue_channel(hue + 2.0 / 3.0), light * hue_channel(hue + 1.0 / 3.0)


def hue_channel(hue: Real) -> Real:
    return clamp(magnitude(6.0 * (hue - floor(hue)) - 3.0) - 1.0, 0.15, 1.0)


def dilated_opacity(opacities: Vector, covariance: tuple[Real, Real, Real, Real], dilation: Real) -> Real:
    """Mixes the node's three opacities as the three terms of its dilated area do. See `moments`."""
    area, girth, point = covariance[3], dilation * (covariance[0] + covariance[2]), dilation * dilation
    whole = 1.0 / (area + girth + point)
    a, b, c = opacities
    return sqrt(a * a * (area * whole) + (b * b * girth + c * c * point) * whole)


def faded(opacity: Real, weight: Real) -> Real:
    """Two half-faded layers cover less than one whole one, so opaque nodes fade a little late."""
    return opacity * weight * (1.0 + 0.3 * (1.0 - weight) * minimum(opacity, 1.5))


def project_cut(
    work: Work,
    cut: Array,
    slots: Array,
    chunk_views: Array,
    chunks: Array,
    views: Array,
    priorities: Array,
    ceilings: Array,
    threshold: Real,
    stride: Real,
    colour_by_level: Int,
    projected: Array,
) -> None:
    """A `stride` above 1 says that each node stands for that many, and grows it to keep their coverage."""
    for i in each(work):
        node = cut[i]
        slot, lane, v = slots[node >> 8], node & 255, chunk_views[node >> 8]
        px, py, pz = node_position(chunks, slot, lane)
        x, y, z = to_camera(views, v, px, py, pz)
        shrink = foreshortening(views, v, z)
        slopes = x * shrink, y * shrink
        sx, sy, sz = node_scales(chunks, slot, lane)
        a, b, d = node_opacities(chunks, slot, lane)
        if stride > 1.0:
            sx, sy, sz = sx * sqrt(stride), sy * sqrt(stride), sz * sqrt(stride)
            a, b, d = stacked(a, stride), stacked(b, stride), stacked(d, stride)
        covariance = screen_covariance(views, v, slopes, shrink, node_rotation(chunks, slot, lane), (sx, sy, sz))
        opacity = dilated_opacity((a, b, d), covariance, views[v, DILATION])
        opacity = faded(opacity, blend_weight(priorities[node], ceilings[node], views[v, BLEND_START], threshold))
        covariance = blurred(covariance, views[v, DILATION])
        defocus = views[v, LENS_BLUR] * (shrink - views[v, FOCUS])
        blur = views[v, BLUR] + defocus * defocus
        if blur > 0.0:
            sharp, covariance = covariance[3], blurred(covariance, blur)
            opacity *= sqrt(sharp / covariance[3])
        if z <= views[v, NEAR] or z >= views[v, FAR]:
            opacity = 0.0
        store_shape(
            projected, i, to_pixel(views, v, 0, slopes[0]), to_pixel(views, v, 1, slopes[1]), covariance, opacity, z
        )
        if projected[i, RADIUS_X] > 0.0:
            rgb = node_colour(chunks, slot, lane, views, v)
            if colour_by_level != 0:
                rgb = level_colour(low(chunks[slot, SIZE_REACH, lane]), rgb)
            projected[i, RGB], projected[i, RGB + 1], projected[i, RGB + 2] = rgb


def stacked(opacity: Real, layers: Real) -> Real:
    return 1.0 - exp2(layers * log2(maximum(1.0 - opacity, 1e-6)))
