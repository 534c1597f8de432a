"""Turning frames into what Blender takes, in place."""

from typing import Annotated

import numpy as np

from budgeted_kernels.datatypes import Array, Array2, Int, Real, Work, Writable, Writable2
from budgeted_kernels.language import each, exp2, f32, i32, sqrt

STEPS = 4096  # table entries for each unit of display value
BRIGHTEST = 4

PackedPixel = Annotated[int, np.uint32]  # its four bytes, with alpha highest


def recode_alpha(work: Work, pixels: Writable[PackedPixel]) -> None:
    for index in each(work):
        level = (i32(pixels[index] >> 24) * 252 + 128) >> 8
        pixels[index] = (pixels[index] & 0xFFFFFF) | ((level + 1 + 2 * (level >= 126)) << 24)


def _look_up(table: Array[Real], display: Real) -> Real:
    place = min(display, f32(BRIGHTEST)) * f32(STEPS) if display > 0.0 else 0.0
    below = i32(place)
    return table[below] + (table[below + 1] - table[below]) * (place - f32(below))


def linearise(work: Work, pixels: Writable2[Real], table: Array[Real], behind: Array[Real], opaque: Int) -> None:
    for index in each(work):
        alpha = 1.0 if opaque else pixels[index, 3]
        clear, scale = 1.0 - pixels[index, 3], 1.0 / max(alpha, 1e-6)
        for channel in range(3):
            pixels[index, channel] = _look_up(table, (pixels[index, channel] + clear * behind[channel]) * scale) * alpha
        pixels[index, 3] = alpha


def _in_lattice(linear: Real, side: Int) -> tuple[Int, Real]:
    place = min(sqrt(max(linear, 0.0)) * f32(side - 1), f32(side - 1) - 1e-4)
    return i32(place), place - f32(i32(place))


def through_lattice(
    work: Work, pixels: Writable2[Real], lattice: Array2[Real], side: Int, darkest: Real, brightest: Real
) -> None:
    """The lattice is even in the square roots of red, green and blue, with blue changing fastest. It gives light as a
    share of the way from the `darkest` stop to the `brightest`."""
    for index in each(work):
        red, r = _in_lattice(pixels[index, 0], side)
        green, g = _in_lattice(pixels[index, 1], side)
        blue, b = _in_lattice(pixels[index, 2], side)
        for channel in range(3):
            share = 0.0
            for corner in range(8):
                x, y, z = corner >> 2, corner >> 1 & 1, corner & 1
                weight = (r if x else 1.0 - r) * (g if y else 1.0 - g) * (b if z else 1.0 - b)
                share += weight * lattice[((red + x) * side + green + y) * side + blue + z, channel]
            pixels[index, channel] = max(exp2(darkest + share * (brightest - darkest)) - exp2(darkest), 0.0)
