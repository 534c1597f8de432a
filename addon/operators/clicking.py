"""Asking the artist to click points on a capture."""

import bpy
import gpu
from bpy.types import Context, Event
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.presets import draw_circle_2d
from mathutils import Vector

from ..viewport import picking
from .base import CaptureAction


class PickingPoints(CaptureAction):
    """From the interface, the artist clicks `points` on the capture. A script passes them, in world space."""

    bl_options = {"UNDO"}
    prompts: tuple[str, ...] = ()

    def picked(self, context: Context, eye: Vector) -> set[str]:
        raise NotImplementedError

    def invoke(self, context: Context, event: Event) -> set[str]:
        if context.area is None or context.area.type != "VIEW_3D":
            return {"CANCELLED"}
        self._points: list[Vector] = []
        self._markers = bpy.types.SpaceView3D.draw_handler_add(_draw_markers, (self._points,), "WINDOW", "POST_PIXEL")
        context.window.cursor_modal_set("EYEDROPPER")
        context.window_manager.modal_handler_add(self)
        self._prompt(context)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self.cancel(context)
            return {"CANCELLED"}
        region = next((region for region in context.area.regions if _is_over(region, event)), None)
        if event.type != "LEFTMOUSE" or event.value != "PRESS" or region is None:
            return {"PASS_THROUGH"}
        with context.temp_override(region=region):
            point = picking.capture_point(bpy.context, (event.mouse_x - region.x, event.mouse_y - region.y))
        if point:
            self._points.append(point)
        if len(self._points) < len(self.prompts):
            self._prompt(context)
            return {"RUNNING_MODAL"}
        self.cancel(context)
        self.points = self._points
        return self.picked(context, region.data.view_matrix.inverted().translation)

    def cancel(self, context: Context) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._markers, "WINDOW")
        context.window.cursor_modal_restore()
        if context.area:
            context.area.header_text_set(None)
            context.area.tag_redraw()

    def _prompt(self, context: Context) -> None:
        context.area.header_text_set(f"{self.prompts[len(self._points)]}. Esc cancels")
        context.area.tag_redraw()


def _is_over(region: bpy.types.Region, event: Event) -> bool:
    inside = 0 <= event.mouse_x - region.x < region.width and 0 <= event.mouse_y - region.y < region.height
    return inside and region.type == "WINDOW"


def _draw_markers(points: list[Vector]) -> None:
    context = bpy.context
    gpu.state.line_width_set(2)
    for point in points:
        if place := location_3d_to_region_2d(context.region, context.region_data, point):
            for radius, colour in ((7, (0, 0, 0, 1)), (5, (1, 0.6, 0.1, 1))):
                draw_circle_2d(place, colour, radius * context.preferences.system.ui_scale)
    gpu.state.line_width_set(1)
