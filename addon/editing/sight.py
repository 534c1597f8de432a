"""The view that a tool is used in: the viewport under the mouse, or for a script with none, the scene's camera."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Context, Object
from numpy.typing import ArrayLike

from budgeted_gs.edits import Convex, Selection, Stencil
from budgeted_gs.service.payloads import plain_camera
from budgeted_gs.service.previews import Picture, ViewportView
from budgeted_gs.transforms import scale_of

from .. import cameras, captures, session, settings
from ..placements import exact_instances
from ..viewport import contents, drawing, picking

_LEVEL = 0.7  # the cosine of the steepest slope that is taken for ground


class Sight:
    """Pixels count from the view's bottom left corner, as Blender's do. It is used up within one operator."""

    def __init__(self, context: Context, capture: Object, pixel: Any) -> None:
        """Of a capture with several instances, it takes the one at `pixel`."""
        depsgraph, self._context = context.evaluated_depsgraph_get(), context
        self.in_viewport = context.region_data is not None and context.region.type == "WINDOW"
        if self.in_viewport:
            self.camera = cameras.of_viewport(context)
        else:
            self.camera = cameras.of_object(context.scene.camera, depsgraph, context.scene)
        self.capture_to_world = captures.capture_to_world(capture.evaluated_get(depsgraph))
        point = picking.capture_point(context, pixel) if self.in_viewport else None
        if point and (hit := picking.placed_at(context, point)) and hit.capture == captures.key_of(capture):
            self.capture_to_world = np.array(hit.placement.transform)
        self.up = captures.up_direction(self.capture_to_world)
        self.sees_through = self.in_viewport and context.space_data.shading.show_xray
        self._clipping = contents.clipping_planes(context) if self.in_viewport else None

    @cached_property
    def picture(self) -> Picture:
        """The one on screen if it is up to date, which costs nothing."""
        context, backend, camera = self._context, session.backend(), plain_camera(self.camera)
        depsgraph = context.evaluated_depsgraph_get()
        placed = contents.in_viewport(context, depsgraph) if self.in_viewport else contents.in_view_layer(depsgraph)
        instances = exact_instances(placed)
        shown = backend.previews.picture(drawing.viewport_key(context)) if self.in_viewport else None
        if shown and shown.final and (shown.view.camera, shown.view.instances) == (camera, instances):
            return shown
        return backend.previews.draw_now(ViewportView(camera, instances, settings.renderer(context.scene), c=4.0))

    def from_top(self, pixels: ArrayLike) -> np.ndarray:
        return np.array(pixels, np.float64).reshape(-1, 2) * (1, -1) + (0, self.camera.height)

    def selection(self, stencil: Stencil) -> Selection:
        """From one that was drawn over the world. What the view clips away is safe from it."""
        own = replace(stencil, projection=stencil.projection @ self.capture_to_world)
        return own if self._clipping is None else own & Convex(self._clipping @ self.capture_to_world)

    def point_at(self, pixel: ArrayLike) -> np.ndarray | None:
        """In the capture's coordinates, as are all that follow."""
        ((x, y),) = self.from_top(pixel)
        point = self.picture.point_at(x / self.camera.width, y / self.camera.height)
        return None if point is None else (np.linalg.inv(self.capture_to_world) @ [*point, 1])[:3]

    def pixel_size_at(self, point: ArrayLike) -> float:
        depth = (self.camera.world_to_camera @ self.capture_to_world @ np.r_[point, 1])[2]
        scale = scale_of(self.capture_to_world)
        return float((abs(depth) if self.camera.model == "perspective" else 1) / self.camera.fx / scale)

    def points_around(self, pixels: ArrayLike, radius: float) -> np.ndarray:
        """Of the surface, on a circle about each pixel."""
        turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        circles = np.reshape(pixels, (-1, 1, 2)) + radius * np.column_stack([np.cos(turns), np.sin(turns)])
        points = [point for pixel in circles.reshape(-1, 2) if (point := self.point_at(pixel)) is not None]
        return np.reshape(points, (-1, 3))

    def facing_at(self, pixel: ArrayLike, radius: float) -> np.ndarray:
        """Up, unless the surface there is a wall."""
        points = self.points_around(pixel, radius)
        if len(points) < 6:
            return np.array(self.up)
        normal = np.linalg.svd(points - points.mean(axis=0))[2][2]
        if abs(normal @ self.up) > _LEVEL:
            return np.array(self.up)
        return normal * np.sign(-normal @ self._rays(pixel)[1][0])

    def on_plane(self, pixels: ArrayLike, normal: np.ndarray, height: float) -> np.ndarray:
        """Where the rays through some pixels meet it. Those that miss are left out."""
        starts, directions = self._rays(pixels)
        lengths = (height - starts @ normal) / (directions @ normal + 1e-30)
        return (starts + lengths[:, None] * directions)[lengths > 0]

    def _rays(self, pixels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        camera, pose = self.camera, np.linalg.inv(self.capture_to_world) @ self.camera.camera_to_world
        across = (self.from_top(pixels) - (camera.cx, camera.cy)) / (camera.fx, camera.fy) @ pose[:3, :2].T
        spread = camera.model == "perspective"
        return pose[:3, 3] + across * (not spread), pose[:3, 2] + across * spread
