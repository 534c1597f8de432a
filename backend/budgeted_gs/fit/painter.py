"""Drawing rows of splats, and finding what each one adds to the picture and how it should change."""

from typing import NamedTuple

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.fit.blenders import Blender, CpuBlender, GpuBlender, GsplatBlender
from budgeted_gs.fit.rows import change_width
from budgeted_gs.fit.runs import Runs
from budgeted_gs.render.choice import choose_rasterizer
from budgeted_gs.render.rasterizer import Target
from budgeted_gs.scene import Region
from budgeted_gs.schedule.filters import pixel_filter
from budgeted_gs.schedule.view import View, put_filter
from budgeted_kernels.fit.losses import to_bytes
from budgeted_kernels.fit.projection import backproject, mark_visible, project_rows
from budgeted_kernels.projection import Projected
from budgeted_kernels.views import ViewRow


class Projection(NamedTuple):
    """The start of the argument list of every kernel that works on the splats in a view."""

    rows: DeviceArray
    visible: DeviceArray  # which rows
    view: DeviceArray
    projected: DeviceArray  # one for each visible row


class Window(NamedTuple):
    """A part of a frame, in its pixels, that is drawn as it looks in the whole, and averaged down to a `scale`."""

    area: Region
    scale: float = 1.0

    @property
    def size(self) -> tuple[int, int]:
        return max(1, round(self.area.width * self.scale)), max(1, round(self.area.height * self.scale))


class Painter:
    """Takes perspective and orthographic cameras. What it returns is on its device, and valid until it draws again."""

    def __init__(self, device: Device, antialiased: bool = False, with_gsplat: bool = False) -> None:
        self._kind = GsplatBlender if with_gsplat else GpuBlender if device.has_own_memory else CpuBlender
        self.device, self.antialiased, self.space = device, antialiased, Workspace(device)
        self.release()

    def release(self) -> None:
        """Gives back its memory, and lets go of the rows last drawn."""
        self.projection = Projection(None, None, None, None)
        self._blender: Blender = self._kind(self.space)
        self.space.clear()

    def draw(self, rows: DeviceArray, camera: Camera, window: Window | None = None) -> DeviceArray:
        """Premultiplied float RGBA."""
        target = self._project(rows, camera, window, None)
        self._blender.draw(self.projection.projected, target)
        return target.rgba

    def weigh(
        self, rows: DeviceArray, camera: Camera, window: Window | None = None, runs: Runs | None = None
    ) -> tuple[DeviceArray, DeviceArray]:
        """The picture, and for each visible splat the sums of its blending weights and of their squares."""
        target = self._project(rows, camera, window, runs)
        return target.rgba, self._blender.weigh(self.projection.projected, target)

    def backward(self, image_gradient: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """For each splat in the last picture: its `GradientSums`, and its gradient if any pixel touched it."""
        rows, visible, *_ = self.projection
        sums = self._blender.retrace(image_gradient)
        gradients = self.space.array("gradients", (len(visible), change_width(rows)), np.float32)
        self.device.launch(backproject, len(visible), *self.projection, sums, gradients)
        return sums, gradients

    def bytes_of(self, rgba: DeviceArray) -> np.ndarray:
        """A picture as bytes, on the host."""
        image = self.device.xp.empty(rgba.shape, np.uint8)
        self.device.launch(to_bytes, rgba.size, rgba.reshape(-1), image.reshape(-1), grain=1 << 18)
        return self.device.download(image)

    def _project(self, rows: DeviceArray, camera: Camera, window: Window | None, runs: Runs | None) -> Target:
        window = window or Window(Region(0, 0, camera.width, camera.height))
        device, space, (width, height) = self.device, self.space, window.size
        row, marks = _view_row(camera, window, self.antialiased), space.array("marks", len(rows), np.bool_)
        view, near = device.upload(row), device.upload(runs.near(row, window.size) if runs else np.empty(0, np.int32))
        device.launch(mark_visible, len(rows), rows, near, view, float(width), float(height), marks, grain=16384)
        visible = device.marked(marks)
        projected = space.array("projected", (len(visible), Projected.WIDTH), np.float32)
        self.projection = Projection(rows, visible, view, projected)
        device.launch(project_rows, len(visible), *self.projection)
        rgba, depth = space.array("rgba", (height, width, 4), np.float32), space.array("depth", (height, width), "f4")
        return Target(Region(0, 0, width, height), rgba, depth)


def painter_for(rasterizer: str, antialiased: bool = False) -> Painter:
    """With the rasterizer that this name gives after its self-test."""
    chosen = choose_rasterizer(rasterizer)[0]
    return Painter(chosen.device, antialiased, with_gsplat=chosen.name == "gsplat")


def _view_row(camera: Camera, window: Window, antialiased: bool) -> np.ndarray:
    row, axes = View(camera, []).camera_row(), camera.camera_to_world[:3, :3].T
    row[ViewRow.eye] = camera.position
    row[ViewRow.axes] = axes.ravel()
    row[ViewRow.forward] = axes[2]
    row[ViewRow.focal] *= window.scale
    row[ViewRow.centre] = (row[ViewRow.centre] - window.area[:2]) * window.scale
    put_filter(row, pixel_filter("classic", antialiased, camera, window.scale))
    return row.astype(np.float32)
