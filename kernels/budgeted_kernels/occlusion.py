"""How visible a node is, from the depth layers of a coarse pass of the same view.

The layers are kept as a pyramid in which a texel holds the furthest depths beneath it. Each texel is stored with its
right, lower and lower right neighbours, so that a bilinear lookup of all four layers is one strip. `LOOKUP_WEIGHTS`
come first in the same array.
"""

from budgeted_kernels.blending import LAYER_1, LAYER_2, LAYER_3, LAYERS_END, layer_share
from budgeted_kernels.datatypes import Array, Array2, Array3, Int, Real, Vector, Work, Writable
from budgeted_kernels.language import (
    bits_float,
    clamp,
    each,
    f32,
    float_bits,
    floor,
    i32,
    load,
    magnitude,
    maximum,
    member,
    members,
    minimum,
    pick,
    spread_out,
    strip_sum,
    strip_width,
    team_sum,
    team_sync,
    teams,
    trailing_zeros,
)
from budgeted_kernels.projection import foreshortening, to_pixel
from budgeted_kernels.records import Access, Field, Record, Table
from budgeted_kernels.views import ViewRow

QUAD = 16  # floats: four corners of four layers
FAR_AWAY = 1e30

# Fitted by benchmarks/constants.py.
FOOTPRINT = 0.9  # of a node's radius: the texel size at which it is looked up,
LEAST_FOOTPRINT = 0.8  # plus this many texels of level 0
DEPTH_SOFTNESS = 4.0  # a node passes behind a layer over this many radii,
PIXEL_SOFTNESS = 1.5  # plus this many texels,
DEPTH_SLACK = 0.25  # and this share of that distance lies behind the layer
FULLY_VISIBLE = 0.6  # a node that scores this much counts in full

BOX_SOFTNESS = 0.2  # of its radius

# A quad's weights are the first of these strips, plus the others times u, v and u v.
LOOKUP_WEIGHTS = [
    corner * layer
    for corners in ((1, 0, 0, 0), (-1, 1, 0, 0), (-1, 0, 1, 0), (1, -1, -1, 1))
    for corner in corners
    for layer in (1 - LAYER_1, LAYER_1 - LAYER_2, LAYER_2 - LAYER_3, LAYER_3 - LAYERS_END)
]
FIRST_TEXEL = len(LOOKUP_WEIGHTS) // QUAD

Tap = tuple[Int, Real, Real]  # a quad's place in the pyramid, and u and v within it
Lookup = tuple[Tap, Tap, Real, Real, Real]  # a finer and a coarser level, the latter's share, a front and its sharpness


class PyramidLevel(Record[Access]):
    first_texel = Field[Int]()
    width = Field[Int]()
    height = Field[Int]()


def quad_corner(levels: Table[PyramidLevel], level: Int, item: Int) -> tuple[Int, Int]:
    """The row and column of corner `item % 4` of the level's texel `item // 4`."""
    width, height = levels[level].width, levels[level].height
    row, column = (item >> 2) // width + ((item >> 1) & 1), (item >> 2) % width + (item & 1)
    return min(row, height - 1), min(column, width - 1)


def start_pyramid(
    work: Work, layers: Array3[Real], alphas: Array2[Real], levels: Table[PyramidLevel], pyramid: Writable[Real]
) -> None:
    for item in each(work):
        row, column = quad_corner(levels, 0, item)
        for layer in range(4):
            total = layers[row, column, layer]
            share = layer_share(1.0 - alphas[row, column], layer)
            # A layer that the ray never finishes recedes, smoothly, to infinity.
            recession = 0.1 * magnitude(total) * (1.0 - share) / share
            pyramid[levels[0].first_texel * QUAD + 4 * item + layer] = (
                (total + recession) / share if share > 1e-3 else FAR_AWAY
            )


def shrink_corner(levels: Table[PyramidLevel], level: Int, item: Int, pyramid: Writable[Real]) -> None:
    row, column = quad_corner(levels, level, item)
    below = (levels[level - 1].first_texel + 2 * (row * levels[level - 1].width + column)) * QUAD
    for k in range(below, below + 4):
        furthest = maximum(maximum(pyramid[k], pyramid[k + 4]), maximum(pyramid[k + 8], pyramid[k + 12]))
        pyramid[levels[level].first_texel * QUAD + 4 * item + k - below] = furthest


def shrink_pyramid(work: Work, levels: Table[PyramidLevel], pyramid: Writable[Real]) -> None:
    """Level 1."""
    for item in each(work):
        shrink_corner(levels, 1, item, pyramid)


def finish_pyramid(
    work: Work, alphas: Array[Real], weights: Array[Real], levels: Table[PyramidLevel], pyramid: Writable[Real]
) -> None:
    """One team makes the small levels, and puts the weights first and the mean alpha last. `alphas` is flat."""
    for _ in teams(work):
        for level in range(2, i32(len(levels))):
            for item in members(4 * levels[level].width * levels[level].height):
                shrink_corner(levels, level, item, pyramid)
            team_sync()
        for k in members(FIRST_TEXEL * QUAD):
            pyramid[k] = weights[k]
        alpha, pixels = 0.0, levels[0].width * levels[0].height
        for pixel in members(pixels):
            alpha += alphas[pixel]
        alpha = team_sum(alpha)
        if member() == 0:
            pyramid[i32(pyramid.shape[0]) - 1] = alpha / f32(pixels)


def tap_at(levels: Table[PyramidLevel], level: Int, first: Int, px: Real, py: Real) -> tuple[Tap, Int]:
    """Strip-wise. Also gives the first texel of the next level."""
    width, height = ((levels[0].width - 1) >> level) + 1, ((levels[0].height - 1) >> level) + 1
    shrink = bits_float((127 - level) << 23)
    u, v = clamp(px * shrink - 0.5, 0.0, f32(width - 1)), clamp(py * shrink - 0.5, 0.0, f32(height - 1))
    return (i32((first + i32(v) * width + i32(u)) * QUAD), u - floor(u), v - floor(v)), i32(first + width * height)


def taps_around(view: ViewRow, levels: Table[PyramidLevel], x: Real, y: Real, texels: Real) -> tuple[Tap, Tap, Real]:
    """Strip-wise. For a footprint of so many texels of level 0, at slopes x and y."""
    px = to_pixel(view, 0, x) * view.occlusion_scale[0]
    py = to_pixel(view, 1, y) * view.occlusion_scale[1]
    largest = 0.999 * f32(1 << (i32(len(levels)) - 1))
    footprint = float_bits(clamp(texels + LEAST_FOOTPRINT, 1.0, largest))
    level, between = i32((footprint >> 23) - 127), f32(footprint & 0x7FFFFF) * (1.0 / 8388608.0)
    fine, first = tap_at(levels, level, levels[level].first_texel, px, py)
    return fine, tap_at(levels, i32(level + 1), first, px, py)[0], between


def lookup_of(view: ViewRow, levels: Table[PyramidLevel], x: Real, y: Real, z: Real, radius: Real) -> Lookup:
    """Strip-wise."""
    shrink = foreshortening(view, maximum(z, 1e-3 * radius))
    texels = view.focal[0] * view.occlusion_scale[0] * shrink  # for each unit of length
    softness = DEPTH_SOFTNESS * radius + PIXEL_SOFTNESS / texels
    fine, coarse, between = taps_around(view, levels, x * shrink, y * shrink, FOOTPRINT * radius * texels)
    return fine, coarse, between, z - DEPTH_SLACK * softness, 1.0 / softness


def box_lookup(view: ViewRow, levels: Table[PyramidLevel], centre: Vector, nearest: Real, radius: Real) -> Lookup:
    """Strip-wise. It finds a box fully visible until its `nearest` depth is behind all that covers it."""
    shrink, closest = foreshortening(view, maximum(centre[2], 1e-3 * radius)), maximum(nearest, 1e-3 * radius)
    texels = view.focal[0] * view.occlusion_scale[0] * foreshortening(view, closest)
    softness = BOX_SOFTNESS * radius + PIXEL_SOFTNESS / texels
    fine, coarse, between = taps_around(view, levels, centre[0] * shrink, centre[1] * shrink, radius * texels)
    return fine, coarse, between, nearest - FULLY_VISIBLE * softness, 1.0 / softness


def passed_light(pyramid: Array[Real], k: Int, tap: Tap, front: Real, sharpness: Real, place: Int) -> Real:
    """A strip of the terms that add up to the transmittance at a tap."""
    u, v = pick(tap[1], place), pick(tap[2], place)
    weight = load(pyramid, k) + u * load(pyramid, QUAD + k)
    weight += v * (load(pyramid, 2 * QUAD + k) + u * load(pyramid, 3 * QUAD + k))
    return weight * clamp((load(pyramid, pick(tap[0], place) + k) - front) * sharpness, 0.0, 1.0)


def visibility(pyramid: Array[Real], lookup: Lookup, place: Int) -> Real:
    """About how much of a node's error shows, which never jumps."""
    fine, coarse, between, fronts, sharpnesses = lookup
    front, sharpness, total = pick(fronts, place), pick(sharpnesses, place), LAYERS_END
    for k in range(0, QUAD, strip_width()):
        light = passed_light(pyramid, k, fine, front, sharpness, place)
        light += pick(between, place) * (passed_light(pyramid, k, coarse, front, sharpness, place) - light)
        total += strip_sum(light)
    return minimum(total * (1.0 / FULLY_VISIBLE), 1.0)


def weigh_by_visibility(
    pyramid: Array[Real], lookup: Lookup, bits: Int, priorities: Writable[Real], start: Int
) -> None:
    """Scales some of a strip of priorities."""
    fine = spread_out(lookup[0][0]), spread_out(lookup[0][1]), spread_out(lookup[0][2])
    coarse = spread_out(lookup[1][0]), spread_out(lookup[1][1]), spread_out(lookup[1][2])
    in_memory = fine, coarse, spread_out(lookup[2]), spread_out(lookup[3]), spread_out(lookup[4])
    while bits != 0:
        place = trailing_zeros(bits)
        bits &= bits - 1
        priorities[start + place] *= visibility(pyramid, in_memory, place)
