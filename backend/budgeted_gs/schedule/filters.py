"""The pixel filters: what is added to a splat's variance on screen, and whether its mass is kept."""

from typing import NamedTuple

from budgeted_gs.camera import Camera
from budgeted_gs.scene import Filter
from budgeted_kernels.projection import ALPHA_MIN

DILATION = 0.3  # px², as captures are trained
ANTIALIASED_BLUR = 0.1  # px²: what Mip-Splatting and the trainers that follow it use in its place

# Fitted by benchmarks/constants.py.
AREA_BLUR = 0.08  # px², about a square pixel's own variance
PHOTO_SIDE = 5600  # pixels: `area` keeps the dilation that a photo this large would have, at any resolution


class PixelFilter(NamedTuple):
    """`ViewRow` describes the terms."""

    dilation: float
    blur: float
    kept_cut: float
    stops_at_grain: bool


def pixel_filter(name: Filter, antialiased: bool, camera: Camera, scale: float = 1.0) -> PixelFilter:
    """A frame at a `scale` under 1 looks like the full-size one, averaged down."""
    if name == "area":
        dilation = DILATION * min(max(camera.width, camera.height) / PHOTO_SIDE, 1) ** 2
        return PixelFilter(0.0 if antialiased else dilation, AREA_BLUR, ALPHA_MIN, True)
    dilation, blur = (0.0, ANTIALIASED_BLUR) if antialiased else (DILATION, 0.0)
    own = scale * scale
    return PixelFilter(dilation * own, blur * own + AREA_BLUR * (1 - own), ALPHA_MIN if scale < 1 else 0.0, False)
