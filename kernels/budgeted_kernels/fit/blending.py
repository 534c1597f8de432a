"""The way back through blending: the maths that the CPU's and the GPU's tile loops share.

A ray is retraced front to back. With g the loss's gradient at a pixel, it carries `behind`: g times all the colour and
alpha that is yet to come. A splat's `push` is the gradient with respect to the logarithm of its alpha there.
"""

from budgeted_kernels.blending import ALPHA_MAX, attenuate
from budgeted_kernels.datatypes import Array3, Int, Mask, Pair, Real, Vector
from budgeted_kernels.language import where
from budgeted_kernels.records import Access, Field, Fields, Record

Rgba = tuple[Real, Real, Real, Real]


class GradientSums(Record[Access]):
    """Over a splat's pixels. dx and dy are a pixel's offset from the splat's centre."""

    colour = Fields[Vector]()  # the gradient of its red, green and blue
    push = Field[Real]()
    first_moments = Fields[Pair]()  # the push times dx, and times dy
    second_moments = Fields[Vector]()  # the push times dx², dx dy and dy²


class WeightSums(Record[Access]):
    """Of a splat's blending weights, over its pixels."""

    weight = Field[Real]()
    squared_weight = Field[Real]()


GRADIENT_SUMS, WEIGHT_SUMS = GradientSums.WIDTH, WeightSums.WIDTH


def pixel_at(image: Array3[Real], row: Int, column: Int) -> Rgba:
    return image[row, column, 0], image[row, column, 1], image[row, column, 2], image[row, column, 3]


def along(gradient: Rgba, colour: Rgba) -> Real:
    return gradient[0] * colour[0] + gradient[1] * colour[1] + gradient[2] * colour[2] + gradient[3] * colour[3]


def retrace(transmittance: Real, behind: Real, gradient: Rgba, alpha: Real, rgb: Vector) -> Rgba:
    """The splat's weight and push, and the ray's transmittance and `behind` after it."""
    weight, after = attenuate(transmittance, alpha)
    own = weight * along(gradient, (rgb[0], rgb[1], rgb[2], 1.0))
    rest = behind - own
    push = where((weight > 0.0) & (alpha < ALPHA_MAX), own - rest * alpha / (1.0 - alpha), 0.0)
    return weight, push, after, rest


def is_touched(sums: GradientSums) -> Mask:
    return sums.push != 0.0 or sums.colour[1] != 0.0
