"""Comparing pictures."""

import math

import numpy as np

_IDENTICAL_DB = 100.0


def psnr(image: np.ndarray, reference: np.ndarray) -> float:
    """In dB, of the colour over black, clipped as a screen shows it. Images are float or uint8."""
    a, b = (x[..., :3] / np.float32(255) if x.dtype == np.uint8 else x[..., :3].clip(0, 1) for x in (image, reference))
    error = float(np.mean(np.square(a - b), dtype=np.float64))
    return _IDENTICAL_DB if error < 10 ** (-_IDENTICAL_DB / 10) else -10 * math.log10(error)
