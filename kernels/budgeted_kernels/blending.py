"""Front-to-back blending of projected splats: the maths that the CPU's and the GPU's tile loops share."""

from budgeted_kernels.language import (
    INFINITY,
    Array,
    Int,
    Real,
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
from budgeted_kernels.projection import ALPHA_MIN, CONIC, DEPTH, RADIUS_X, RADIUS_Y, X, Y

ALPHA_MAX = 0.999
# A splat that ends a ray is left out. At ALPHA_MAX that drops up to a tenth of a pixel, which would speckle the flat
# tops of nodes with an opacity above 1.
MERGED_ALPHA_MAX = 0.99
TRANSMITTANCE_MIN = 1e-4
EXPONENT = -0.7213475204444817  # exp(-q / 2) = exp2(EXPONENT * q)

# An occlusion pass divides a ray into four layers at these transmittances, and sums each layer's mean depth in place
# of the colour and the median. Unlike a crossing, a mean moves smoothly with the camera.
LAYER_1 = 0.65
LAYER_2 = 0.33
LAYER_3 = 0.12
LAYERS_END = 0.03
MEDIAN = 0.5

Pixel = tuple[Real, Real, Real, Real, Real]  # transmittance (negated once the ray has ended), r, g, b, depth


def falloff_terms(projected: Array, s: Int) -> tuple[Real, Real, Real]:
    return EXPONENT * projected[s, CONIC], 2.0 * EXPONENT * projected[s, CONIC + 1], EXPONENT * projected[s, CONIC + 2]


def falloff(terms: tuple[Real, Real, Real], dx: Real, dy: Real) -> Real:
    """The base-2 logarithm of the Gaussian at an offset from its centre."""
    return (terms[0] * dx + terms[1] * dy) * dx + terms[2] * dy * dy


def splat_alpha(terms: tuple[Real, Real, Real], opacity: Real, dx: Real, dy: Real) -> Real:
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


def composite(pixel: Pixel, alpha: Real, rgb: tuple[Real, Real, Real], depth: Real, occlusion: Int) -> Pixel:
    """The median follows the splats for as long as the ray is above one half, so it ends at the one that crosses."""
    before, r, g, b, median = pixel
    weight, after = attenuate(before, alpha)
    if occlusion != 0:
        r += depth * (layer_share(after, 0) - layer_share(before, 0))
        g += depth * (layer_share(after, 1) - layer_share(before, 1))
        b += depth * (layer_share(after, 2) - layer_share(before, 2))
        return after, r, g, b, median + depth * (layer_share(after, 3) - layer_share(before, 3))
    r, g, b = r + weight * rgb[0], g + weight * rgb[1], b + weight * rgb[2]
    return after, r, g, b, where(before > MEDIAN, depth, median)


def finished(pixel: Pixel, occlusion: Int, white: Real) -> Pixel:
    """With alpha in place of transmittance. `white` is 1 for a float image and 255 for bytes."""
    left, r, g, b, median = pixel
    alpha = 1.0 - magnitude(left)
    if white > 1.0:
        r, g, b, alpha = to_byte(r), to_byte(g), to_byte(b), to_byte(alpha)
    return alpha, r, g, b, where((left > MEDIAN) & (occlusion == 0), INFINITY, median)


def write_pixel(pixel: Pixel, rgba: Array, depth: Array, row: Int, column: Int) -> None:
    rgba[row, column, 0], rgba[row, column, 1] = as_element(rgba, pixel[1]), as_element(rgba, pixel[2])
    rgba[row, column, 2], rgba[row, column, 3] = as_element(rgba, pixel[3]), as_element(rgba, pixel[0])
    depth[row, column] = pixel[4]


def to_byte(x: Real) -> Real:
    return floor(clamp(x, 0.0, 1.0) * 255.0 + 0.5)


def depth_key(projected: Array, s: Int) -> Int:
    """An int32 that sorts as the depth does. Orthographic depths may be negative."""
    bits = float_bits(projected[s, DEPTH])
    return i32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


def cell_range(low: Real, high: Real, origin: Int, pixels: Int, shift: Int) -> tuple[Int, Int]:
    """Strip-wise. The first and one past the last cell of `1 << shift` pixels with a pixel centre in the range."""
    start = f32(origin) + 0.5
    first = i32(clamp(-floor(start - low), 0.0, f32(pixels)))
    last = i32(clamp(floor(high - start), -1.0, f32(pixels - 1)))
    return i32(first >> shift), i32(where(last >= first, (last >> shift) + 1, first >> shift))


def tile_rows(projected: Array, s: Int, area: Array, shift: Int) -> tuple[Int, Int]:
    """`area` is the x, y, width and height of the part of the frame being drawn."""
    first, end = i32(0), i32(0)
    if projected[s, RADIUS_X] > 0.0:
        y, radius = projected[s, Y], projected[s, RADIUS_Y]
        first, end = cell_range(y - radius, y + radius, area[1], area[3], shift)
    return first, end


def slant_of(projected: Array, s: Int) -> tuple[Real, Real]:
    """Strip-wise. With radii of 1, the ellipse's edge at height h is lean * h ± spread * sqrt(1 - h²)."""
    lean = clamp(-projected[s, CONIC + 1] / sqrt(projected[s, CONIC] * projected[s, CONIC + 2]), -1.0, 1.0)
    return lean, sqrt(1.000001 - lean * lean)


def span_between(slant: tuple[Real, Real], top: Real, bottom: Real) -> tuple[Real, Real]:
    """Strip-wise. How far that ellipse reaches to the left and right between two heights."""
    lean, spread = slant
    a, b = clamp(-lean, top, bottom), clamp(lean, top, bottom)
    left = lean * a - spread * sqrt(maximum(1.000001 - a * a, 0.0))
    return left, lean * b + spread * sqrt(maximum(1.000001 - b * b, 0.0))


def tile_columns(projected: Array, s: Int, area: Array, shift: Int, row: Int) -> tuple[Int, Int]:
    """The tiles of one row that the splat's ellipse really touches."""
    radius_x, radius_y = projected[s, RADIUS_X], projected[s, RADIUS_Y]
    left, right = -1.0, 1.0
    if radius_x * 4.0 > f32(1 << shift):  # smaller splats seldom miss a tile of their box
        top = (f32(area[1] + (row << shift)) + 0.5 - projected[s, Y]) / radius_y
        left, right = span_between(slant_of(projected, s), top, top + f32((1 << shift) - 1) / radius_y)
    return cell_range(projected[s, X] + radius_x * left, projected[s, X] + radius_x * right, area[0], area[2], shift)
