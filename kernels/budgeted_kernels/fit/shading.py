"""The colour of a row of splats from a direction, and the gradient of its SH coefficients."""

from budgeted_kernels.harmonics import SH_DC, band_1, band_2, band_3
from budgeted_kernels.language import Array, Int, Real, i32, maximum
from budgeted_kernels.moments import SPLAT_SH, Vector


def three_terms(rows: Array, i: Int, at: Int, basis: Vector) -> Real:
    return basis[0] * rows[i, at] + basis[1] * rows[i, at + 3] + basis[2] * rows[i, at + 6]


def shade(rows: Array, i: Int, channel: Int, direction: Vector) -> Real:
    x, y, z = direction
    at, coefficients = SPLAT_SH + channel, i32(rows.shape[1]) - SPLAT_SH
    total = 0.5 + SH_DC * rows[i, at]
    if coefficients > 3:
        total += three_terms(rows, i, at + 3, band_1(x, y, z))
    if coefficients > 12:
        b = band_2(x, y, z)
        total += three_terms(rows, i, at + 12, (b[0], b[1], b[2])) + b[3] * rows[i, at + 21] + b[4] * rows[i, at + 24]
    if coefficients > 27:
        c = band_3(x, y, z)
        total += three_terms(rows, i, at + 27, (c[0], c[1], c[2])) + three_terms(rows, i, at + 36, (c[3], c[4], c[5]))
        total += c[6] * rows[i, at + 45]
    return maximum(total, 0.0)


def spread(gradients: Array, k: Int, coefficient: Int, basis: Real, rgb: Vector) -> None:
    at = SPLAT_SH + 3 * coefficient
    gradients[k, at], gradients[k, at + 1], gradients[k, at + 2] = basis * rgb[0], basis * rgb[1], basis * rgb[2]


def spread_three(gradients: Array, k: Int, first: Int, basis: Vector, rgb: Vector) -> None:
    spread(gradients, k, first, basis[0], rgb)
    spread(gradients, k, first + 1, basis[1], rgb)
    spread(gradients, k, first + 2, basis[2], rgb)


def store_sh_gradient(gradients: Array, k: Int, direction: Vector, rgb: Vector) -> None:
    x, y, z = direction
    coefficients = i32(gradients.shape[1]) - SPLAT_SH
    spread(gradients, k, 0, SH_DC, rgb)
    if coefficients > 3:
        spread_three(gradients, k, 1, band_1(x, y, z), rgb)
    if coefficients > 12:
        b = band_2(x, y, z)
        spread_three(gradients, k, 4, (b[0], b[1], b[2]), rgb)
        spread(gradients, k, 7, b[3], rgb)
        spread(gradients, k, 8, b[4], rgb)
    if coefficients > 27:
        c = band_3(x, y, z)
        spread_three(gradients, k, 9, (c[0], c[1], c[2]), rgb)
        spread_three(gradients, k, 12, (c[3], c[4], c[5]), rgb)
        spread(gradients, k, 15, c[6], rgb)
