"""Blending projected splats in a way that can be retraced, on each kind of device."""

from typing import Protocol

import numpy as np

from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.render.cpu import bin_by_tile, tile_scratch
from budgeted_gs.render.gpu import GpuRasterizer
from budgeted_gs.render.gsplat import GsplatPicture
from budgeted_gs.render.rasterizer import Target
from budgeted_kernels.fit import cpu_tiles, gpu_tiles, gsplat_layout
from budgeted_kernels.fit.blending import GRADIENT_SUMS, WEIGHT_SUMS

_NOTHING = np.empty((0, 0), np.float32)


class Blender(Protocol):
    """Results are rows of `budgeted_kernels.fit.blending`, one for each projected splat, valid until the next call."""

    def draw(self, projected: DeviceArray, target: Target) -> None: ...

    def weigh(self, projected: DeviceArray, target: Target) -> DeviceArray:
        """Draws, and sums each splat's blending weights."""

    def retrace(self, gradient: DeviceArray) -> DeviceArray:
        """Each splat's gradient sums, from the gradient of the image last drawn."""


class CpuBlender:
    def __init__(self, space: Workspace) -> None:
        self._space, self._device = space, space.device

    def draw(self, projected: np.ndarray, target: Target) -> None:
        self._draw(projected, target, 0)

    def weigh(self, projected: np.ndarray, target: Target) -> np.ndarray:
        return self._totals(self._draw(projected, target, WEIGHT_SUMS))

    def retrace(self, gradient: np.ndarray) -> np.ndarray:
        _, ends, splats = self._visits
        sums = self._space.array("visit sums", (len(splats), GRADIENT_SUMS), np.float32)
        drawn = self._projected, self._area, *self._visits, self._masks, *self._scratch, _NOTHING, self._rgba
        self._device.launch(cpu_tiles.retrace_tiles, len(ends), *drawn, gradient, sums, grain=4)
        return self._totals(sums)

    def _draw(self, projected: np.ndarray, target: Target, sums: int) -> np.ndarray:
        space = self._space
        starts, pairs = bin_by_tile(projected, target, space)
        ends, scratch = np.empty(len(starts) - 1, np.int64), tile_scratch(starts, space)
        weights = space.array("visit sums", (len(pairs), sums), np.float32) if sums else _NOTHING
        self._projected, self._area, self._rgba = projected, np.array(target.area, np.int32), target.rgba
        self._visits, self._scratch = (starts, ends, pairs), scratch[1:]
        self._masks = space.array("masks", len(pairs), np.int64)
        arguments = projected, self._area, starts, pairs, *scratch, _NOTHING, self._masks, ends, weights
        self._device.launch(cpu_tiles.draw_tiles, len(ends), *arguments, target.rgba, target.depth, grain=4)
        return weights

    def _totals(self, sums: np.ndarray) -> np.ndarray:
        totals = self._space.array("splat sums", (len(self._projected), sums.shape[1]), np.float32)
        pieces = self._device.workers
        totals.fill(0)
        self._device.launch(cpu_tiles.total_visits, pieces, *self._visits, sums, pieces, totals, grain=1)
        return totals


class GpuBlender:
    def __init__(self, space: Workspace) -> None:
        self._space, self._device = space, space.device

    def draw(self, projected: DeviceArray, target: Target) -> None:
        starts, splats = GpuRasterizer(self._device).draw_by_lists(projected, target, self._space)
        self._drawn = projected, starts, splats, target.rgba

    def weigh(self, projected: DeviceArray, target: Target) -> DeviceArray:
        GpuBlender.draw(self, projected, target)
        return self._retrace(target.rgba, WEIGHT_SUMS)  # weights do not depend on the gradient

    def retrace(self, gradient: DeviceArray) -> DeviceArray:
        return self._retrace(gradient, GRADIENT_SUMS)

    def _retrace(self, gradient: DeviceArray, width: int) -> DeviceArray:
        projected, starts, *_ = self._drawn
        sums = self._space.array("splat sums", (len(projected), width), np.float32)
        sums.fill(0)
        self._device.launch(gpu_tiles.retrace_tiles, len(starts) - 1, *self._drawn, gradient, sums)
        return sums


class GsplatBlender(GpuBlender):
    """Draws and retraces with gsplat's own kernels. It does not sum blending weights, so those still take ours."""

    _picture: GsplatPicture | None = None

    def draw(self, projected: DeviceArray, target: Target) -> None:
        self._picture = None  # its memory must go before more is taken
        if not len(projected):
            return super().draw(projected, target)
        self._projected, self._picture = projected, GsplatPicture(projected, target, self._space)
        self._picture.draw()

    def weigh(self, projected: DeviceArray, target: Target) -> DeviceArray:
        self._picture = None
        return super().weigh(projected, target)

    def retrace(self, gradient: DeviceArray) -> DeviceArray:
        if self._picture is None:
            return super().retrace(gradient)
        space, launch, by_rgba = self._space, self._device.launch, gradient.reshape(-1, 4)
        by_rgb = space.array("rgb gradient", (len(by_rgba), 3), np.float32)
        by_alpha = space.array("alpha gradient", len(by_rgba), np.float32)
        sums = space.array("splat sums", (len(self._projected), GRADIENT_SUMS), np.float32)
        launch(gsplat_layout.split_pixels, len(by_rgba), by_rgba, by_rgb, by_alpha)
        by_column = self._picture.gradients(by_rgb, by_alpha)
        launch(gsplat_layout.join_gradients, len(sums), self._projected, *by_column, sums)
        return sums
