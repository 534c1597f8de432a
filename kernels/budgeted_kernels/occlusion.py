"""How visible a node is, from the depth layers of a coarse pass of the same view.

The layers are kept as a pyramid in which a texel holds the furthest depths beneath it. A row of `levels` is a level's
first texel, its width and its height. Each texel is stored with its right, lower and lower right neighbours, so that
a bilinear lookup of all four layers is one strip. `LOOKUP_WEIGHTS` come first in the same array.
"""

from budgeted_kernels.blending import LAYER_1, LAYER_2, LAYER_3, LAYERS_END, layer_share
from budgeted_kernels.culling import OCCLUSION_SCALE
from budgeted_kernels.language import (
    Array,
    Int,
    Real,
    Work,
    clamp,
    each,
    f32,
    float_bits,
    i32,
    load,
    magnitude,
    maximum,
    minimum,
    pick,
    strip_sum,
    strip_width,
)
from budgeted_kernels.projection import FOCAL, foreshortening, to_pixel

QUAD = 16  # floats: four corners of four layers
FAR_AWAY = 1e30

# Fitted on views that no published figure uses.
FOOTPRINT = 0.6  # of a node's radius: the texel size at which it is looked up,
LEAST_FOOTPRINT = 0.8  # plus this many texels of level 0
DEPTH_SOFTNESS = 3.0  # a node passes behind a layer over this many radii,
PIXEL_SOFTNESS = 1.5  # plus this many texels,
DEPTH_SLACK = 0.47  # and this share of that distance lies behind the layer
FULLY_VISIBLE = 0.6  # so a node on a surface scores little more than this

# A quad's weights are the first of these strips, plus the others times u, v and u v.
LOOKUP_WEIGHTS = [
    corner * layer
    for corners in ((1, 0, 0, 0), (-1, 1, 0, 0), (-1, 0, 1, 0), (1, -1, -1, 1))
    for corner in corners
    for layer in (1 - LAYER_1, LAYER_1 - LAYER_2, LAYER_2 - LAYER_3, LAYER_3 - LAYERS_END)
]
FIRST_TEXEL = len(LOOKUP_WEIGHTS) // QUAD


def quad_corner(levels: Array, level: Int, item: Int) -> tuple[Int, Int]:
    """The row and column of corner `item % 4` of the level's texel `item // 4`."""
    width, height = levels[level, 1], levels[level, 2]
    row, column = (item >> 2) // width + ((item >> 1) & 1), (item >> 2) % width + (item & 1)
    return min(row, height - 1), min(column, width - 1)


def start_pyramid(work: Work, rgba: Array, depth: Array, levels: Array, pyramid: Array) -> None:
    for item in each(work):
        row, column = quad_corner(levels, 0, item)
        for layer in range(4):
            total = depth[row, column] if layer == 3 else rgba[row, column, layer]
            share = layer_share(1.0 - rgba[row, column, 3], layer)
            # A layer that the ray never finishes recedes, smoothly, to infinity.
            recession = 0.1 * magnitude(total) * (1.0 - share) / share
            pyramid[levels[0, 0] * QUAD + 4 * item + layer] = (total + recession) / share if share > 1e-3 else FAR_AWAY


def shrink_pyramid(work: Work, levels: Array, level: Int, pyramid: Array) -> None:
    for item in each(work):
        row, column = quad_corner(levels, level, item)
        below = (levels[level - 1, 0] + 2 * (row * levels[level - 1, 1] + column)) * QUAD
        for k in range(below, below + 4):
            furthest = maximum(maximum(pyramid[k], pyramid[k + 4]), maximum(pyramid[k + 8], pyramid[k + 12]))
            pyramid[levels[level, 0] * QUAD + 4 * item + k - below] = furthest


def transmittance_at(pyramid: Array, levels: Array, level: Int, px: Real, py: Real, z: Real, sharpness: Real) -> Real:
    width, height, shrink = levels[level, 1], levels[level, 2], 1.0 / f32(1 << level)
    u, v = clamp(px * shrink - 0.5, 0.0, f32(width - 1)), clamp(py * shrink - 0.5, 0.0, f32(height - 1))
    quad = (levels[level, 0] + i32(v) * width + i32(u)) * QUAD
    u, v, total = u - f32(i32(u)), v - f32(i32(v)), LAYERS_END
    for k in range(0, QUAD, strip_width()):
        weight = load(pyramid, k) + u * load(pyramid, QUAD + k)
        weight += v * (load(pyramid, 2 * QUAD + k) + u * load(pyramid, 3 * QUAD + k))
        total += strip_sum(weight * clamp((load(pyramid, quad + k) - z) * sharpness, 0.0, 1.0))
    return total


def lookup_of(views: Array, v: Int, x: Real, y: Real, z: Real, radius: Real) -> tuple[Real, Real, Real, Real, Real]:
    """Strip-wise. Where a node is in the pyramid: x and y in level 0, its texel size, its front, and its sharpness."""
    shrink = foreshortening(views, v, maximum(z, 1e-3 * radius))
    texels = views[v, FOCAL] * views[v, OCCLUSION_SCALE] * shrink  # for each unit of length
    softness = DEPTH_SOFTNESS * radius + PIXEL_SOFTNESS / texels
    return (
        to_pixel(views, v, 0, x * shrink) * views[v, OCCLUSION_SCALE],
        to_pixel(views, v, 1, y * shrink) * views[v, OCCLUSION_SCALE + 1],
        FOOTPRINT * radius * texels + LEAST_FOOTPRINT,
        z - DEPTH_SLACK * softness,
        1.0 / softness,
    )


def visibility(pyramid: Array, levels: Array, lookup: tuple[Real, Real, Real, Real, Real], place: Int) -> Real:
    """About how much of a node's error shows, at most 1. It is continuous, so that nothing pops."""
    px, py, front, sharpness = (
        pick(lookup[0], place),
        pick(lookup[1], place),
        pick(lookup[3], place),
        pick(lookup[4], place),
    )
    footprint = float_bits(clamp(pick(lookup[2], place), 1.0, 0.999 * f32(1 << (i32(levels.shape[0]) - 1))))
    level, between = (footprint >> 23) - 127, f32(footprint & 0x7FFFFF) * (1.0 / 8388608.0)
    fine = transmittance_at(pyramid, levels, level, px, py, front, sharpness)
    coarse = transmittance_at(pyramid, levels, level + 1, px, py, front, sharpness)
    return minimum((fine + between * (coarse - fine)) * (1.0 / FULLY_VISIBLE), 1.0)
