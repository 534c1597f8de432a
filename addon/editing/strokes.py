"""Dragging the mouse over a viewport, for the tools that take a box, an outline or a stroke."""

from typing import Any

import bpy
import gpu
import numpy as np
from bpy.props import CollectionProperty, IntProperty
from bpy.types import Context, Event
from gpu_extras.batch import batch_for_shader

from budgeted_gs.edits import Edit
from budgeted_gs.errors import BudgetedError

from .. import session
from ..viewport import contents
from .sight import Sight

_LEAST_STEP = 2  # pixels
_CIRCLE = np.array([(np.cos(turn), np.sin(turn)) for turn in np.linspace(0, 2 * np.pi, 49)])


def circle(centre: Any, radius: float) -> np.ndarray:
    return np.asarray(centre) + radius * _CIRCLE


def draw_line(points: np.ndarray) -> None:
    """White on black, to show on any capture."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    batch = batch_for_shader(shader, "LINE_STRIP", {"pos": np.pad(points, [(0, 0), (0, 1)]).astype(np.float32)})
    gpu.state.blend_set("ALPHA")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    for width, colour in (3, (0, 0, 0, 0.6)), (1, (1, 1, 1, 1)):
        shader.uniform_float("lineWidth", width)
        shader.uniform_float("color", colour)
        batch.draw(shader)
    gpu.state.blend_set("NONE")


class Dragging:
    """For an `EditAction`, which then reads `points` and `sight`. A script gives `path` instead of dragging."""

    path: CollectionProperty(type=bpy.types.OperatorMousePath, options={"HIDDEN", "SKIP_SAVE"})

    def outline(self, points: np.ndarray) -> np.ndarray:
        """The line to draw meanwhile."""
        raise NotImplementedError

    def preview(self) -> Edit | None:
        """What to show meanwhile."""
        return None

    @property
    def points(self) -> np.ndarray:
        if not self.path:
            raise BudgetedError("The path is empty")
        return np.array([point.loc for point in self.path])

    @property
    def sight(self: Any) -> Sight:
        if not hasattr(self, "_sight"):
            self._sight = Sight(bpy.context, self.capture, self.points[len(self.points) // 2])
        return self._sight

    def invoke(self: Any, context: Context, event: Event) -> set[str]:
        if context.region_data is None:
            return {"CANCELLED"}
        start = (
            (event.mouse_prev_press_x, event.mouse_prev_press_y)
            if event.value == "CLICK_DRAG"
            else (event.mouse_x, event.mouse_y)
        )
        self.path.add().loc = np.subtract(start, (context.region.x, context.region.y))
        region, self._button = context.region, event.type

        def draw() -> None:
            if bpy.context.region == region:
                draw_line(self.outline(self.points))

        self._handler = bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", "POST_PIXEL")
        context.window_manager.modal_handler_add(self)
        return self._follow(context, event)

    def modal(self: Any, context: Context, event: Event) -> set[str]:
        if event.type == self._button and event.value == "RELEASE":
            self.cancel(context)
            return self.execute(context)
        if event.type in {"ESC", "RIGHTMOUSE"} and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        return self._follow(context, event) if event.type == "MOUSEMOVE" else {"RUNNING_MODAL"}

    def cancel(self: Any, context: Context) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._handler, "WINDOW")
        session.state.stroke = None
        contents.refresh()
        session.redraw_viewports()

    def _follow(self: Any, context: Context, event: Event) -> set[str]:
        mouse = event.mouse_region_x, event.mouse_region_y
        if np.linalg.norm(np.subtract(mouse, self.path[-1].loc)) >= _LEAST_STEP:
            self.path.add().loc = mouse
        try:
            if edit := self.preview():
                session.state.stroke = self.capture.data.session_uid, edit.text
                contents.refresh()
        except BudgetedError as error:
            self.cancel(context)
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        context.area.tag_redraw()
        return {"RUNNING_MODAL"}


class Brushing(Dragging):
    radius: IntProperty(name="Radius", default=25, min=1, max=1000, subtype="PIXEL")

    def outline(self, points: np.ndarray) -> np.ndarray:
        return circle(points[-1], self.radius)
