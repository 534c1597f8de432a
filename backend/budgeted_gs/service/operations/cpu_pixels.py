"""Turning frames into what Blender takes. These kernels run on the CPU only, in place."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_kernels.language import Array, Int, Real, Work, each, f32, i32

_STEPS = 4096  # table entries for each unit of display value
_BRIGHTEST = 4


def _decode(display: np.ndarray) -> np.ndarray:
    return np.where(display <= 0.04045, display / 12.92, ((display + 0.055) / 1.055) ** 2.4)


_DISPLAY = np.arange(_STEPS * _BRIGHTEST + 2) / _STEPS
_LINEAR = _decode(_DISPLAY).astype(np.float32)


def pack_for_upload(rgba: np.ndarray) -> np.ndarray:
    """Bytes (height, width, 4) as one float32 a pixel, since Blender uploads textures from floats only.

    Alpha holds the float's sign and most of its exponent. It is recoded to 1..126 and 129..254, so that no pixel is a
    NaN, an infinity or a denormal, which drivers may alter. The viewport's shader undoes this.
    """
    rgba = np.ascontiguousarray(rgba)
    cpu_device().launch(_recode_alpha, rgba.size // 4, rgba.view(np.uint32).reshape(-1), grain=1 << 18)
    return rgba.view(np.float32)[..., 0]


def to_scene_linear(rgba: np.ndarray, backdrop: Sequence[float] | None = None) -> np.ndarray:
    """Premultiplied display colour as premultiplied linear light, or as opaque over a linear `backdrop`.

    The backdrop is blended in display values, as captures are trained and as other viewers draw them.
    """
    rgba = np.ascontiguousarray(rgba)
    behind = np.interp(backdrop or (0, 0, 0), _LINEAR, _DISPLAY).astype(np.float32)
    pixels = rgba.reshape(-1, 4)
    cpu_device().launch(_linearise, len(pixels), pixels, _LINEAR, behind, int(backdrop is not None), grain=1 << 15)
    return rgba


def shrink(rgba: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return rgba
    rows = rgba.reshape(-1, factor, *rgba.shape[1:]).sum(axis=1)
    return reduce(np.add, (rows[:, x::factor] for x in range(factor))) * np.float32(factor**-2)


def _recode_alpha(work: Work, pixels: Array) -> None:
    for index in each(work):
        level = (i32(pixels[index] >> 24) * 252 + 128) >> 8
        pixels[index] = (pixels[index] & 0xFFFFFF) | ((level + 1 + 2 * (level >= 126)) << 24)


def _look_up(table: Array, display: Real) -> Real:
    place = min(display, f32(_BRIGHTEST)) * f32(_STEPS) if display > 0.0 else 0.0
    below = i32(place)
    return table[below] + (table[below + 1] - table[below]) * (place - f32(below))


def _linearise(work: Work, pixels: Array, table: Array, behind: Array, opaque: Int) -> None:
    for index in each(work):
        alpha = 1.0 if opaque else pixels[index, 3]
        clear, scale = 1.0 - pixels[index, 3], 1.0 / max(alpha, 1e-6)
        for channel in range(3):
            pixels[index, channel] = _look_up(table, (pixels[index, channel] + clear * behind[channel]) * scale) * alpha
        pixels[index, 3] = alpha
