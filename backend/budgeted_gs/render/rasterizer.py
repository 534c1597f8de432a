"""The interface that all rasterizers share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.scene import Region


@dataclass(frozen=True, eq=False)
class Target:
    """Contiguous device arrays, as large as the area."""

    area: Region
    rgba: DeviceArray  # float32 or uint8
    depth: DeviceArray
    stop_depth: DeviceArray | None = None
    occlusion: bool = False  # the two images then take its four layers and its alpha: see `blending.finished`

    @property
    def white(self) -> float:
        return 255.0 if self.rgba.dtype == np.uint8 else 1.0

    def kernel_arguments(self, device: Device) -> tuple[DeviceArray, ...]:
        """The end of the argument list of both `blend_tiles` kernels."""
        stop_depth = device.xp.empty((0, 0), np.float32) if self.stop_depth is None else self.stop_depth
        return stop_depth, int(self.occlusion), self.white, self.rgba, self.depth

    def tile_grid(self, tile: int) -> tuple[int, int]:
        """Columns and rows."""
        return -(-self.area.width // tile), -(-self.area.height // tile)


class Rasterizer(Protocol):
    name: str
    device: Device

    def draw(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        """Blends `Projected` rows by depth, equal depths in the order given."""
