"""What a view can see: the frustum, crop shapes, and the depths behind which things are hidden."""

from budgeted_kernels.blending import LAYER_1, LAYER_2, LAYER_3, LAYERS_END, layer_share
from budgeted_kernels.language import (
    Array,
    Int,
    Real,
    Work,
    clamp,
    dot,
    each,
    f32,
    floor,
    i32,
    log2,
    magnitude,
    maximum,
    minimum,
)
from budgeted_kernels.projection import CAMERA_FIELDS, FAR, FOCAL, NEAR, PERSPECTIVE, foreshortening, to_pixel

# A row of `views` goes on with these.
SIDES = CAMERA_FIELDS  # 8: slope and offset of the left, right, top and bottom of the area drawn, as x or y by z
SIDE_REACH = SIDES + 8  # 2: how far past a side in x, then y, a unit radius can reach
STRETCH = SIDE_REACH + 2  # the most by which the transform lengthens anything
SIZE_GAIN = STRETCH + 1  # turns a switch size into a priority, at unit distance
OUTSIDE_GAIN = SIZE_GAIN + 1  # multiplies the priority of what is out of view; 0 drops it
GROUP_DISTANCE = OUTSIDE_GAIN + 1  # 1 if children are judged at their parent's distance, as the paper does
BLEND_START = GROUP_DISTANCE + 1  # a parent starts to fade at the threshold, and is gone at it over this
OCCLUSION_SCALE = BLEND_START + 1  # 2: occlusion pixels for each frame pixel; 0 to ignore occlusion
CROPS = OCCLUSION_SCALE + 2  # 2: the first row of `crops` and one past the last
COLOUR_MATRIX = CROPS + 2  # 9
SH_DEGREE = COLOUR_MATRIX + 9
VIEW_FIELDS = SH_DEGREE + 1

# A row of `crops`: a 3x4 matrix into the shape's own space, then these.
CROP_IS_SPHERE = 12
CROP_KEEPS = 13
CROP_FIELDS = 14

# Fitted on views that no published figure uses.
FOOTPRINT = 0.6  # of a node's radius: the texel size at which it is looked up,
LEAST_FOOTPRINT = 0.8  # plus this many texels of level 0
DEPTH_SOFTNESS = 3.0  # a node passes behind a layer over this many radii,
PIXEL_SOFTNESS = 1.5  # plus this many texels,
DEPTH_SLACK = 0.47  # and this share of that distance lies behind the layer

FAR_AWAY = 1e30


def side_gap(views: Array, v: Int, side: Int, across: Real, z: Real) -> Real:
    """How far a point lies outside a side. `across` is its x or y."""
    gap = across - views[v, SIDES + 2 * side] * z - views[v, SIDES + 2 * side + 1]
    return gap if side & 1 != 0 else -gap


def frustum_gap(views: Array, v: Int, x: Real, y: Real, z: Real) -> Real:
    """The radius, in camera units, that a splat at this point needs in order to show."""
    across = maximum(side_gap(views, v, 0, x, z), side_gap(views, v, 1, x, z)) * views[v, SIDE_REACH]
    down = maximum(side_gap(views, v, 2, y, z), side_gap(views, v, 3, y, z)) * views[v, SIDE_REACH + 1]
    return maximum(maximum(across, down), maximum(views[v, NEAR] - z, z - views[v, FAR]))


def size_gain(views: Array, v: Int, x: Real, y: Real, z: Real) -> Real:
    """f / d. Depth is the distance that sets a pixel's size, but beside and behind the camera it means nothing."""
    distance = maximum(z, 0.5 * maximum(maximum(magnitude(x), magnitude(y)), -z))
    return views[v, SIZE_GAIN] * foreshortening(views, v, maximum(distance, 1e-12))


def is_cropped(crops: Array, first: Int, end: Int, px: Real, py: Real, pz: Real) -> bool:
    keepers, kept, cut = False, False, False
    for k in range(first, end):
        x = dot(crops[k, 0], crops[k, 1], crops[k, 2], px, py, pz) + crops[k, 3]
        y = dot(crops[k, 4], crops[k, 5], crops[k, 6], px, py, pz) + crops[k, 7]
        z = dot(crops[k, 8], crops[k, 9], crops[k, 10], px, py, pz) + crops[k, 11]
        size = maximum(magnitude(x), maximum(magnitude(y), magnitude(z)))
        if crops[k, CROP_IS_SPHERE] > 0.0:
            size = dot(x, y, z, x, y, z)
        if crops[k, CROP_KEEPS] > 0.0:
            keepers, kept = True, kept or size <= 1.0
        else:
            cut = cut or size <= 1.0
    return cut or (keepers and not kept)


def find_cropped(work: Work, positions: Array, crops: Array, cropped: Array) -> None:
    for i in each(work):
        cropped[i] = is_cropped(crops, 0, i32(crops.shape[0]), positions[i, 0], positions[i, 1], positions[i, 2])


def start_pyramid(work: Work, rgba: Array, depth: Array, pyramid: Array) -> None:
    """Level 0 is the depths of an occlusion pass's four layers."""
    width = i32(depth.shape[1])
    for i in each(work):
        row, column = i // width, i % width
        left = 1.0 - rgba[row, column, 3]
        for layer in range(4):
            total, share = depth[row, column] if layer == 3 else rgba[row, column, layer], layer_share(left, layer)
            # A layer that the ray never finishes recedes, smoothly, to infinity.
            recession = 0.1 * magnitude(total) * (1.0 - share) / share
            pyramid[i, layer] = (total + recession) / share if share > 1e-3 else FAR_AWAY


def shrink_pyramid(work: Work, pyramid: Array, levels: Array, level: Int) -> None:
    """A row of `levels` is where the level starts, its width and its height. A texel keeps the furthest of four."""
    start, width, height = levels[level - 1, 0], levels[level - 1, 1], levels[level - 1, 2]
    for i in each(work):
        top, left = 2 * (i // levels[level, 1]), 2 * (i % levels[level, 1])
        upper, lower, right = start + top * width, start + min(top + 1, height - 1) * width, min(left + 1, width - 1)
        for k in range(4):
            above = maximum(pyramid[upper + left, k], pyramid[upper + right, k])
            below = maximum(pyramid[lower + left, k], pyramid[lower + right, k])
            pyramid[levels[level, 0] + i, k] = maximum(above, below)


def texel_gain(pyramid: Array, texel: Int, z: Real, sharpness: Real) -> Real:
    return (
        (1.0 - LAYER_1) * clamp((pyramid[texel, 0] - z) * sharpness, 0.0, 1.0)
        + (LAYER_1 - LAYER_2) * clamp((pyramid[texel, 1] - z) * sharpness, 0.0, 1.0)
        + (LAYER_2 - LAYER_3) * clamp((pyramid[texel, 2] - z) * sharpness, 0.0, 1.0)
        + (LAYER_3 - LAYERS_END) * clamp((pyramid[texel, 3] - z) * sharpness, 0.0, 1.0)
    )


def level_gain(pyramid: Array, levels: Array, level: Int, px: Real, py: Real, z: Real, sharpness: Real) -> Real:
    width, height, shrink = levels[level, 1], levels[level, 2], 1.0 / f32(1 << level)
    u, w = clamp(px * shrink - 0.5, 0.0, f32(width - 1)), clamp(py * shrink - 0.5, 0.0, f32(height - 1))
    texel = levels[level, 0] + i32(w) * width + i32(u)
    right, down = 1 if i32(u) + 1 < width else 0, width if i32(w) + 1 < height else 0
    a, b = texel_gain(pyramid, texel, z, sharpness), texel_gain(pyramid, texel + right, z, sharpness)
    c, d = texel_gain(pyramid, texel + down, z, sharpness), texel_gain(pyramid, texel + down + right, z, sharpness)
    above, below = a + (u - floor(u)) * (b - a), c + (u - floor(u)) * (d - c)
    return above + (w - floor(w)) * (below - above)


def visibility(views: Array, v: Int, pyramid: Array, levels: Array, x: Real, y: Real, z: Real, radius: Real) -> Real:
    """About how much of a node's error shows, from `LAYERS_END` to 1. It is continuous, so that nothing pops."""
    if views[v, PERSPECTIVE] > 0.0 and z <= 2.0 * radius:
        return 1.0
    shrink = foreshortening(views, v, z)
    px = to_pixel(views, v, 0, x * shrink) * views[v, OCCLUSION_SCALE]
    py = to_pixel(views, v, 1, y * shrink) * views[v, OCCLUSION_SCALE + 1]
    texels = views[v, FOCAL] * views[v, OCCLUSION_SCALE] * shrink  # for each unit of length
    softness = DEPTH_SOFTNESS * radius + PIXEL_SOFTNESS / texels
    front, sharpness = z - DEPTH_SLACK * softness, 1.0 / softness
    footprint = FOOTPRINT * radius * texels + LEAST_FOOTPRINT
    if footprint <= 1.0:
        return LAYERS_END + level_gain(pyramid, levels, 0, px, py, front, sharpness)
    level = minimum(log2(footprint), f32(levels.shape[0]) - 1.001)
    fine = level_gain(pyramid, levels, i32(level), px, py, front, sharpness)
    coarse = level_gain(pyramid, levels, i32(level) + 1, px, py, front, sharpness)
    return LAYERS_END + fine + (level - floor(level)) * (coarse - fine)
