"""The gsplat rasterizer: gsplat's own blend kernels, on our projection and our tile lists."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from budgeted_gs.device import Device, faults
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.render.gpu import GpuRasterizer
from budgeted_gs.render.gsplat_source import Direction, gsplat_source, unsuitable_gsplat
from budgeted_gs.render.rasterizer import Target
from budgeted_kernels import gsplat_layout
from budgeted_kernels.blending import MEDIAN
from budgeted_kernels.gpu_tiles import TILE

# For each thread, gsplat stages a splat's number, centre, opacity and conic, and on the way back its colour too.
_SHARED_BYTES = {"forward": 28 * TILE * TILE, "backward": 40 * TILE * TILE}


class GsplatRasterizer(GpuRasterizer):
    """gsplat blends the colour. Median depth and stopped rays, which it lacks, take our blend kernel."""

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.name = "gsplat"
        for direction in "forward", "backward":  # both, so that a gsplat which cannot fit fails its self-test
            _kernel(device, direction)
        faults.in_use.add(self.name)

    def draw(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        if target.occlusion or target.stop_depth is not None or not len(projected):
            return super().draw(projected, target, space)
        self.device.launch(gsplat_layout.flatten_peaks, len(projected), projected)
        picture = GsplatPicture(projected, target, space)
        self.blend(projected, *picture.tile_lists, target, MEDIAN)
        picture.draw()


class Columns(NamedTuple):
    """Splats, or their gradients, as gsplat takes them."""

    centres: DeviceArray
    conics: DeviceArray
    colours: DeviceArray
    opacities: DeviceArray

    @classmethod
    def within(cls, space: Workspace, name: str, count: int) -> "Columns":
        shapes = (count, 2), (count, 3), (count, 3), (count,)
        return cls(
            *(space.array(f"{name} {field}", shape, "f4") for field, shape in zip(cls._fields, shapes, strict=True))
        )


class GsplatPicture:
    """What gsplat's kernels need for one picture, of at least one splat. It is valid until the workspace's next."""

    def __init__(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        self._device: Any = space.device
        self._target, self._space, self._pixels = target, space, target.depth.size
        self._columns = Columns.within(space, "gsplat", len(projected))
        self._rgb = space.array("gsplat rgb", (self._pixels, 3), np.float32)
        self._alpha = space.array("gsplat alpha", self._pixels, np.float32)
        self._last_pairs = space.array("gsplat last pairs", self._pixels, np.int32)
        corner = target.area.x, target.area.y
        self._device.launch(gsplat_layout.split_splats, len(projected), projected, *corner, *self._columns)
        self.tile_lists = _TileLister(self._device).draw_by_lists(projected, target, space)

    def draw(self) -> None:
        """Fills the target's colour, and leaves its depth alone."""
        rgba = self._target.rgba.reshape(self._pixels, 4)
        self._run("forward", self._rgb, self._alpha, self._last_pairs)
        self._device.launch(gsplat_layout.join_pixels, self._pixels, self._rgb, self._alpha, self._target.white, rgba)

    def gradients(self, by_rgb: DeviceArray, by_alpha: DeviceArray) -> Columns:
        """The splats', from those of the picture as drawn."""
        by_column = Columns.within(self._space, "gsplat gradient", len(self._columns.centres))
        for column in by_column:
            column.fill(0)
        self._run("backward", self._alpha, self._last_pairs, by_rgb, by_alpha, *by_column)
        return by_column

    def _run(self, direction: Direction, *arrays: DeviceArray) -> None:
        area, (columns, rows) = self._target.area, self._target.tile_grid(TILE)
        sizes = map(np.int32, (len(self._columns.centres), area.width, area.height))
        arguments = *sizes, *self._columns, *self.tile_lists, *arrays
        kernel = _kernel(self._device, direction)
        self._device.run(kernel, (1, int(rows), int(columns)), (TILE, TILE), arguments, _SHARED_BYTES[direction])


class _TileLister(GpuRasterizer):
    def blend(self, *arguments: Any, **options: Any) -> None:
        """Left to gsplat."""


@cache
def _kernel(device: Any, direction: Direction) -> Any:
    from cupy.cuda.compiler import CompileException

    try:
        return device.load(gsplat_source(direction), f"gsplat_{direction}")
    except CompileException as error:
        complaint = str(error).partition("error: ")[2] or str(error)
        raise unsuitable_gsplat(f"its kernel does not compile ({complaint.splitlines()[0]})") from error
