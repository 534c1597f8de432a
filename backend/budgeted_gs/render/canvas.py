"""Host images for a rectangle of a frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.scene import Region

_OWN_MAPPING = 1 << 20  # larger images bypass malloc, which might keep them resident after use


@dataclass(frozen=True, eq=False)
class Canvas:
    area: Region
    rgba: np.ndarray
    depth: np.ndarray
    stop_depth: np.ndarray | None = None

    @staticmethod
    def empty(area: Region, dtype: Any, stop_depth: np.ndarray | None = None) -> "Canvas":
        shape = area.height, area.width
        return Canvas(area, _image((*shape, 4), dtype), _image(shape, np.float32), stop_depth)

    @staticmethod
    def blank(area: Region, dtype: Any) -> "Canvas":
        canvas = Canvas.empty(area, dtype)
        canvas.clear()
        return canvas

    def clear(self) -> None:
        self.rgba.fill(0)
        self.depth.fill(np.inf)

    def window(self, area: Region) -> "Canvas":
        """A view of part of the canvas."""
        top, left = area.y - self.area.y, area.x - self.area.x
        at = np.s_[top : top + area.height, left : left + area.width]
        return Canvas(area, self.rgba[at], self.depth[at], None if self.stop_depth is None else self.stop_depth[at])

    def halves(self) -> tuple["Canvas", "Canvas"]:
        x, y, width, height = self.area
        if width > height:
            return self.window(Region(x, y, width // 2, height)), self.window(
                Region(x + width // 2, y, width - width // 2, height)
            )
        return self.window(Region(x, y, width, height // 2)), self.window(
            Region(x, y + height // 2, width, height - height // 2)
        )

    def paste(self, part: "Canvas") -> None:
        """`part` is float, and is used up."""
        window, rgba = self.window(part.area), part.rgba
        if self.rgba.dtype == np.uint8:
            np.rint(np.multiply(np.clip(rgba, 0, 1, out=rgba), 255, out=rgba), out=rgba)
        window.rgba[:], window.depth[:] = rgba, part.depth


def _image(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.empty(shape, dtype) if size < _OWN_MAPPING else cpu_device().allocate(size).view(dtype).reshape(shape)
