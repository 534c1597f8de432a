"""The rasterizer of CuPy and wgpu: it sorts the splats by depth, and then, stably, their pairs by tile."""

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.radix import MOST_KEYS, RadixSort, batch_bytes, room_to_sort
from budgeted_gs.device.tape import abandon_tape, tape_in_hand
from budgeted_gs.device.workspace import OverLimitError, Workspace
from budgeted_gs.render.rasterizer import Target
from budgeted_kernels import gpu_blending, gpu_tiles
from budgeted_kernels.gpu_sorting import BATCH

TileLists = tuple[DeviceArray, DeviceArray]  # where each tile's splats start, and their numbers, nearest first


class GpuRasterizer:
    def __init__(self, device: Device) -> None:
        self.device, self.name = device, device.api

    def draw(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        self.draw_by_lists(projected, target, space)

    def draw_by_lists(self, projected: DeviceArray, target: Target, space: Workspace) -> TileLists:
        """The count of pairs stays on the device. The host reads it only once the picture is under way, in the room
        that earlier pictures needed, and draws again if that was too little."""
        columns, rows = target.tile_grid(gpu_tiles.TILE)
        starts = space.array("tile starts", columns * rows + 1, np.int32)
        if not len(projected):
            self.device.zero(starts)
            self.blend(projected, starts, starts[:0], target)
            return starts, starts[:0]
        order, patches, ends = self._sort_by_depth(projected, target, space)
        # An occlusion pass has a small room of its own, since a launch is as wide as the room.
        name = "occlusion pairs" if target.occlusion else "pairs"
        key_type, counted = self.device.short_int if rows * columns < 0x7FFF else np.int32, ends[-1:]

        def draw_within(room: int) -> TileLists:
            pairs, launch = RadixSort(space, name, room, key_type), self.device.launch
            splats = projected, *target.area, order, patches, ends
            launch(gpu_tiles.list_tiles, len(order), *splats, pairs.keys, pairs.values)
            pairs.sort((columns * rows).bit_length(), counted)
            launch(gpu_tiles.find_tile_starts, len(starts), pairs.keys, counted, starts)
            self.blend(projected, starts, pairs.values, target)
            return starts, pairs.values

        room = room_to_sort(space, name, key_type)
        with self.device.downloading(counted) as count:
            lists = draw_within(room) if room else None
        if lists and count[0] <= room:
            if tape := tape_in_hand():
                tape.bounds.append((counted, room))
            return lists
        abandon_tape()
        del lists  # their memory must go before more is taken
        if count[0] > MOST_KEYS:
            raise OverLimitError(MOST_KEYS // BATCH * batch_bytes(key_type))
        return draw_within(max(int(count[0]), 1))

    def blend(
        self, projected: DeviceArray, starts: DeviceArray, splats: DeviceArray, target: Target, enough: float = 0.0
    ) -> None:
        """Rays are dropped once their transmittance is down to `enough`."""
        arguments = projected, *target.area, starts, splats, enough, *target.kernel_arguments(self.device)
        self.device.launch(gpu_blending.blend_tiles, len(starts) - 1, *arguments)

    def _sort_by_depth(self, projected: DeviceArray, target: Target, space: Workspace) -> tuple[DeviceArray, ...]:
        """The splats' order, and in that order their patches and the running total of their tiles."""
        device, count = self.device, len(projected)
        name = "occlusion depths" if target.occlusion else "depths"  # a tape reads both passes' totals at its end
        splats, patches = RadixSort(space, name, count, np.int32), space.array("patches", count, np.int32)
        device.launch(gpu_tiles.find_patches, count, projected, *target.area, patches, splats.keys, splats.values)
        splats.sort(32)
        order, ordered, ends = splats.values, splats.spare_values, splats.keys
        device.launch(gpu_tiles.order_patches, count, patches, order, ordered, ends)
        device.accumulate(ends)
        return order, ordered, ends
