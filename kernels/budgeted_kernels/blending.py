"""Front-to-back blending of projected splats: the maths that the CPU's and the GPU's tile loops share."""

from budgeted_kernels.datatypes import Array, Channel, Int, Real, Vector, Writable2, Writable3
from budgeted_kernels.language import (
    INFINITY,
    as_element,
    clamp,
    f32,
    float_bits,
    floor,
    i32,
    magnitude,
    maximum,
    minimum,
    sqrt,
    times_exp2,
    where,
)
from budgeted_kernels.projection import ALPHA_MIN, Projected

ALPHA_MAX = 0.999
# A splat that ends a ray is left out. At ALPHA_MAX that drops up to a tenth of a pixel, which would speckle the flat
# tops of nodes with an opacity above 1.
MERGED_ALPHA_MAX = 0.99
TRANSMITTANCE_MIN = 1e-4
EXPONENT = -0.7213475204444817  # exp(-q / 2) = exp2(EXPONENT * q)

# An occlusion pass divides a ray into four layers at these transmittances, and finds the mean depth of each. Unlike the
# depth of a crossing, a mean moves smoothly with the camera.
LAYER_1 = 0.65
LAYER_2 = 0.33
LAYER_3 = 0.12
LAYERS_END = 0.03
MEDIAN = 0.5

Area = Array[Int] | tuple[Int, Int, Int, Int]  # the x, y, width and height of the part of the frame being drawn
# A ray's transmittance, negated once it has ended, and what it has gathered: see `add_colour` and `add_to_layers`.
Pixel = tuple[Real, Real, Real, Real, Real]


def falloff_terms(splat: Projected) -> Vector:
    xx, xy, yy = splat.conic
    return EXPONENT * xx, 2.0 * EXPONENT * xy, EXPONENT * yy


def falloff(terms: Vector, dx: Real, dy: Real) -> Real:
    """The base-2 logarithm of the Gaussian at an offset from its centre."""
    return (terms[0] * dx + terms[1] * dy) * dx + terms[2] * dy * dy


def splat_alpha(terms: Vector, opacity: Real, dx: Real, dy: Real) -> Real:
    alpha = minimum(times_exp2(falloff(terms, dx, dy), opacity), where(opacity > 1.0, MERGED_ALPHA_MAX, ALPHA_MAX))
    return where(alpha >= ALPHA_MIN, alpha, 0.0)


def attenuate(transmittance: Real, alpha: Real) -> tuple[Real, Real]:
    """The splat's blending weight and the transmittance behind it. As in gsplat, one that ends a ray is left out."""
    weight = alpha * transmittance
    goes_on = transmittance - weight > TRANSMITTANCE_MIN
    return where(goes_on, weight, 0.0), where(goes_on, transmittance - weight, -magnitude(transmittance))


def layer_share(transmittance: Real, layer: Int) -> Real:
    """How much of an occlusion layer a ray has passed."""
    start = 1.0 if layer == 0 else LAYER_1 if layer == 1 else LAYER_2 if layer == 2 else LAYER_3
    end = LAYER_1 if layer == 0 else LAYER_2 if layer == 1 else LAYER_3 if layer == 2 else LAYERS_END
    return clamp((start - transmittance) * (1.0 / (start - end)), 0.0, 1.0)


def add_colour(pixel: Pixel, alpha: Real, rgb: Vector, depth: Real) -> Pixel:
    """The median follows the splats for as long as the ray is above one half, so it ends at the one that crosses."""
    before, r, g, b, median = pixel
    weight, after = attenuate(before, alpha)
    r, g, b = r + weight * rgb[0], g + weight * rgb[1], b + weight * rgb[2]
    return after, r, g, b, where(before > MEDIAN, depth, median)


def add_to_layers(pixel: Pixel, alpha: Real, depth: Real) -> Pixel:
    """Each layer sums the depths of the splats, times the share of the layer that each takes up."""
    before, first, second, third, fourth = pixel
    after = attenuate(before, alpha)[1]
    return (
        after,
        first + depth * (layer_share(after, 0) - layer_share(before, 0)),
        second + depth * (layer_share(after, 1) - layer_share(before, 1)),
        third + depth * (layer_share(after, 2) - layer_share(before, 2)),
        fourth + depth * (layer_share(after, 3) - layer_share(before, 3)),
    )


def composite(pixel: Pixel, alpha: Real, rgb: Vector, depth: Real, occlusion: Int) -> Pixel:
    if occlusion != 0:
        return add_to_layers(pixel, alpha, depth)
    return add_colour(pixel, alpha, rgb, depth)


def finished(pixel: Pixel, occlusion: Int, white: Real) -> Pixel:
    """Four channels and one more value: RGBA and the median depth, or the four layers' sums and alpha.

    `white` is 1 for a float image and 255 for bytes.
    """
    alpha = 1.0 - magnitude(pixel[0])
    if occlusion != 0:
        return pixel[1], pixel[2], pixel[3], pixel[4], alpha
    left, r, g, b, median = pixel
    if white > 1.0:
        r, g, b, alpha = to_byte(r), to_byte(g), to_byte(b), to_byte(alpha)
    return r, g, b, alpha, where(left > MEDIAN, INFINITY, median)


def write_pixel(pixel: Pixel, channels: Writable3[Channel], plane: Writable2[Real], row: Int, column: Int) -> None:
    """Stores what `finished` gave."""
    channels[row, column, 0], channels[row, column, 1] = as_element(channels, pixel[0]), as_element(channels, pixel[1])
    channels[row, column, 2], channels[row, column, 3] = as_element(channels, pixel[2]), as_element(channels, pixel[3])
    plane[row, column] = pixel[4]


def to_byte(x: Real) -> Real:
    return floor(clamp(x, 0.0, 1.0) * 255.0 + 0.5)


def depth_key(splat: Projected) -> Int:
    """An int32 that sorts as the depth does. Orthographic depths may be negative."""
    bits = float_bits(splat.depth)
    return i32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


def cell_range(low: Real, high: Real, origin: Int, pixels: Int, shift: Int) -> tuple[Int, Int]:
    """Strip-wise. The first and one past the last cell of `1 << shift` pixels with a pixel centre in the range."""
    start = f32(origin) + 0.5
    first = i32(clamp(-floor(start - low), 0.0, f32(pixels)))
    last = i32(clamp(floor(high - start), -1.0, f32(pixels - 1)))
    return i32(first >> shift), i32(where(last >= first, (last >> shift) + 1, first >> shift))


def tile_rows(splat: Projected, area: Area, shift: Int) -> tuple[Int, Int]:
    first, end = i32(0), i32(0)
    if splat.radius_x > 0.0:
        y, radius = splat.y, splat.radius_y
        first, end = cell_range(y - radius, y + radius, area[1], area[3], shift)
    return first, end


def slant_of(splat: Projected) -> tuple[Real, Real]:
    """Strip-wise. With radii of 1, the ellipse's edge at height h is lean * h ± spread * sqrt(1 - h²)."""
    xx, xy, yy = splat.conic
    lean = clamp(-xy / sqrt(xx * yy), -1.0, 1.0)
    return lean, sqrt(1.000001 - lean * lean)


def span_between(slant: tuple[Real, Real], top: Real, bottom: Real) -> tuple[Real, Real]:
    """Strip-wise. How far that ellipse reaches to the left and right between two heights."""
    lean, spread = slant
    a, b = clamp(-lean, top, bottom), clamp(lean, top, bottom)
    left = lean * a - spread * sqrt(maximum(1.000001 - a * a, 0.0))
    return left, lean * b + spread * sqrt(maximum(1.000001 - b * b, 0.0))


def tile_columns(splat: Projected, area: Area, shift: Int, row: Int) -> tuple[Int, Int]:
    """The tiles of one row that the splat's ellipse really touches."""
    radius_x, radius_y = splat.radius_x, splat.radius_y
    left, right = -1.0, 1.0
    if radius_x * 4.0 > f32(1 << shift):  # smaller splats seldom miss a tile of their box
        top = (f32(area[1] + (row << shift)) + 0.5 - splat.y) / radius_y
        left, right = span_between(slant_of(splat), top, top + f32((1 << shift) - 1) / radius_y)
    return cell_range(splat.x + radius_x * left, splat.x + radius_x * right, area[0], area[2], shift)
