"""Turning frames into what Blender takes, in place."""

from typing import Annotated

import numpy as np

from budgeted_kernels.datatypes import Array, Int, Real, Work, Writable, Writable2
from budgeted_kernels.language import each, f32, i32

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
