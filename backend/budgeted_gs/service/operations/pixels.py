"""Turning frames into what Blender takes."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
from PIL import Image

from budgeted_gs.device import cpu_device
from budgeted_gs.lighting import view_transform
from budgeted_gs.service.payloads import Colours
from budgeted_kernels.cpu_pixels import BRIGHTEST, STEPS, linearise, recode_alpha


def _decode(display: np.ndarray) -> np.ndarray:
    return np.where(display <= 0.04045, display / 12.92, ((display + 0.055) / 1.055) ** 2.4)


_DISPLAY = np.arange(STEPS * BRIGHTEST + 2) / STEPS
_LINEAR = _decode(_DISPLAY).astype(np.float32)


def _encode(linear: np.ndarray) -> np.ndarray:
    return np.interp(linear, _LINEAR, _DISPLAY).astype(np.float32)


def pack_for_upload(rgba: np.ndarray) -> np.ndarray:
    """Bytes (height, width, 4) as one float32 a pixel, since Blender uploads textures from floats only.

    Alpha holds the float's sign and most of its exponent. It is recoded to 1..126 and 129..254, so that no pixel is a
    NaN, an infinity or a denormal, which drivers may alter. The viewport's shader undoes this.
    """
    rgba = np.ascontiguousarray(rgba)
    cpu_device().launch(recode_alpha, rgba.size // 4, rgba.view(np.uint32).reshape(-1), grain=1 << 18)
    return rgba.view(np.float32)[..., 0]


def to_scene_linear(rgba: np.ndarray, colours: Colours, backdrop: Sequence[float] | None = None) -> np.ndarray:
    """Premultiplied display colour as premultiplied linear light, or as opaque over a linear `backdrop`.

    The backdrop is blended in display values, as captures are trained and as other viewers draw them.
    """
    rgba, shown = np.ascontiguousarray(rgba), colours["view_transform"]
    behind = _encode(np.array(backdrop or (0, 0, 0)))
    pixels = rgba.reshape(-1, 4)
    cpu_device().launch(linearise, len(pixels), pixels, _LINEAR, behind, int(backdrop is not None), grain=1 << 15)
    if shown is not None:
        view_transform.undo(rgba, _inverse_of(shown.tobytes(), shown.shape))
    elif colours["gamut"]:
        rgba[..., :3] = rgba[..., :3] @ np.array(colours["gamut"], np.float32)
    return rgba


@lru_cache(maxsize=2)
def _inverse_of(shown: bytes, shape: tuple[int, ...]) -> np.ndarray:
    return view_transform.inverted(np.frombuffer(shown, np.float32).reshape(shape), _encode)


def shrink(rgba: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return rgba
    rows = rgba.reshape(-1, factor, *rgba.shape[1:]).sum(axis=1)
    return reduce(np.add, (rows[:, x::factor] for x in range(factor))) * np.float32(factor**-2)


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    planes = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in np.moveaxis(pixels, 2, 0))
    return np.dstack([np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR)) for plane in planes])
