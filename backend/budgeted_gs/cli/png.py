"""Writing a frame as a PNG, over a background."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageColor

from budgeted_gs.errors import BudgetedError
from budgeted_gs.files import atomic_write

Background = tuple[int, ...] | None  # None is transparent
_BAND_PIXELS = 100_000


def background_colour(text: str) -> Background:
    if text.lower() in ("transparent", "none"):
        return None
    try:
        return ImageColor.getrgb(text)[:3]
    except ValueError as error:
        raise BudgetedError(f"{text!r} is not a colour name, a code such as '#87b5e0', or transparent") from error


def write_png(path: Path, premultiplied: np.ndarray, background: Background) -> None:
    """A band at a time, so that a large frame is copied only once."""
    height, width = premultiplied.shape[:2]
    image, rows = Image.new("RGBA" if background is None else "RGB", (width, height)), _BAND_PIXELS // width
    for top in range(0, height, rows):
        image.paste(_over(premultiplied[top : top + rows], background), (0, top))
    with atomic_write(path) as file:
        image.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)


def _over(premultiplied: np.ndarray, background: Background) -> Image.Image:
    size = premultiplied.shape[1], premultiplied.shape[0]
    if background is None:
        return Image.frombytes("RGBa", size, premultiplied.data).convert("RGBA")
    image = Image.frombytes("RGB", size, premultiplied.data, "raw", "RGBX")
    if not any(background):
        return image
    behind = Image.new("RGB", size, background)
    behind.paste(0, mask=Image.fromarray(premultiplied[..., 3]))
    return ImageChops.add(image, behind)
