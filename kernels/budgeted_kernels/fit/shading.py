"""The colour of a splat from a direction, and the gradient of its SH coefficients."""

from budgeted_kernels.datatypes import Array, Int, Real, Vector, Writable
from budgeted_kernels.harmonics import SH_DC, band_1, band_2, band_3
from budgeted_kernels.language import i32, maximum


def three_terms(sh: Array[Real], at: Int, basis: Vector) -> Real:
    return basis[0] * sh[at] + basis[1] * sh[at + 3] + basis[2] * sh[at + 6]


def shade(sh: Array[Real], channel: Int, direction: Vector) -> Real:
    x, y, z = direction
    coefficients = i32(len(sh))
    total = 0.5 + SH_DC * sh[channel]
    if coefficients > 3:
        total += three_terms(sh, channel + 3, band_1(x, y, z))
    if coefficients > 12:
        b = band_2(x, y, z)
        total += three_terms(sh, channel + 12, (b[0], b[1], b[2])) + b[3] * sh[channel + 21] + b[4] * sh[channel + 24]
    if coefficients > 27:
        c = band_3(x, y, z)
        total += three_terms(sh, channel + 27, (c[0], c[1], c[2])) + three_terms(sh, channel + 36, (c[3], c[4], c[5]))
        total += c[6] * sh[channel + 45]
    return maximum(total, 0.0)


def spread(gradients: Writable[Real], coefficient: Int, basis: Real, rgb: Vector) -> None:
    at = 3 * coefficient
    gradients[at], gradients[at + 1], gradients[at + 2] = basis * rgb[0], basis * rgb[1], basis * rgb[2]


def spread_three(gradients: Writable[Real], first: Int, basis: Vector, rgb: Vector) -> None:
    spread(gradients, first, basis[0], rgb)
    spread(gradients, first + 1, basis[1], rgb)
    spread(gradients, first + 2, basis[2], rgb)


def store_sh_gradient(gradients: Writable[Real], direction: Vector, rgb: Vector) -> None:
    x, y, z = direction
    coefficients = i32(len(gradients))
    spread(gradients, 0, SH_DC, rgb)
    if coefficients > 3:
        spread_three(gradients, 1, band_1(x, y, z), rgb)
    if coefficients > 12:
        b = band_2(x, y, z)
        spread_three(gradients, 4, (b[0], b[1], b[2]), rgb)
        spread(gradients, 7, b[3], rgb)
        spread(gradients, 8, b[4], rgb)
    if coefficients > 27:
        c = band_3(x, y, z)
        spread_three(gradients, 9, (c[0], c[1], c[2]), rgb)
        spread_three(gradients, 12, (c[3], c[4], c[5]), rgb)
        spread(gradients, 15, c[6], rgb)
