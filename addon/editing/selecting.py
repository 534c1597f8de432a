"""The operators that change which splats are selected."""

from typing import Any

import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, StringProperty
from bpy.types import Context, Event, Object

from budgeted_gs import edits
from budgeted_gs.edits import Edit, Selection, from_text
from budgeted_gs.service import calls
from budgeted_gs.transforms import scale_of

from .. import captures, stored_edits
from ..operators.base import select_only
from ..viewport import picking
from .sight import Sight
from .stack import EditAction, required, set_selection
from .strokes import Brushing, Dragging

_OBJECT_SHARE = 0.15  # of the view's width: about how far an object that is clicked may reach


def combine(capture: Object, mode: str, chosen: Selection) -> None:
    old = None if mode == "SET" else stored_edits.selection_of(capture.data)
    if old:
        set_selection(capture, old | chosen if mode == "ADD" else old - chosen if mode == "SUB" else old & chosen)
    else:
        set_selection(capture, chosen if mode in {"SET", "ADD"} else None)


class Selecting:
    """For an `EditAction` that implements `chosen`."""

    mode: EnumProperty(
        name="Mode",
        items=(
            ("SET", "Set", "Start a new selection", "SELECT_SET", 0),
            ("ADD", "Extend", "Add to the selection", "SELECT_EXTEND", 1),
            ("SUB", "Subtract", "Take from the selection", "SELECT_SUBTRACT", 2),
            ("AND", "Intersect", "Keep what is in both", "SELECT_INTERSECT", 3),
        ),
        options={"SKIP_SAVE"},
    )

    def act(self: Any, context: Context) -> None:
        combine(self.capture, self.mode, self.chosen())


class Drawn(Selecting, Dragging):
    bl_options = {"UNDO"}

    through: BoolProperty(
        name="Through", description="Select what is hidden behind the surface too, as X-ray does", options={"SKIP_SAVE"}
    )

    def chosen(self: Any) -> Selection:
        sight = self.sight
        depth = None if self.through or sight.sees_through else sight.picture.depth
        return sight.selection(self.stencil(sight.camera, sight.from_top(self.points), depth))


class SelectBox(Drawn, EditAction):
    """Select the splats in a box"""

    bl_idname = "budgeted_gs.select_box"
    bl_label = "Select Splats in Box"

    def outline(self, points: np.ndarray) -> np.ndarray:
        (x, y), (far_x, far_y) = points[[0, -1]]
        return np.array([(x, y), (far_x, y), (far_x, far_y), (x, far_y), (x, y)])

    def stencil(self, camera: Any, points: np.ndarray, depth: np.ndarray | None) -> edits.Stencil:
        return edits.rectangle(camera, points[0], points[-1], depth)


class SelectLasso(Drawn, EditAction):
    """Select the splats inside an outline"""

    bl_idname = "budgeted_gs.select_lasso"
    bl_label = "Select Splats in Lasso"

    def outline(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([points, points[:1]])

    def stencil(self, camera: Any, points: np.ndarray, depth: np.ndarray | None) -> edits.Stencil:
        return edits.lasso(camera, points, depth)


class SelectBrush(Drawn, Brushing, EditAction):
    """Select the splats under a brush"""

    bl_idname = "budgeted_gs.select_brush"
    bl_label = "Select Splats with Brush"

    def preview(self) -> Edit:
        return edits.Recolour.graded(self.chosen(), -1, 0) if self.mode == "SUB" else edits.Highlight(self.chosen())

    def stencil(self, camera: Any, points: np.ndarray, depth: np.ndarray | None) -> edits.Stencil:
        return edits.brush(camera, points, self.radius, depth)


class SelectObject(Selecting, EditAction):
    """Select the object under the mouse, down to the ground"""

    bl_idname = "budgeted_gs.select_object"
    bl_label = "Select Object"
    bl_options: set[str] = set()

    location: FloatVectorProperty(description="A point on the object, in the world", options={"HIDDEN", "SKIP_SAVE"})
    radius: FloatProperty(
        description="About how far it reaches. 0 is automatic", min=0, options={"HIDDEN", "SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> set[str]:
        point = picking.capture_point(context, mouse := (event.mouse_region_x, event.mouse_region_y))
        if not (point and (hit := picking.placed_at(context, point))):
            self.report({"INFO"}, "There are no splats under the mouse")
            return {"CANCELLED"}
        clicked = context.view_layer.objects.get(hit.capture[0])
        if self.mode == "SET" and clicked and clicked.data.library is None:
            select_only([clicked])
        sight = Sight(context, self.capture, mouse)
        local = np.linalg.inv(sight.capture_to_world) @ [*point, 1]  # the click may be on an instance
        self.location = (captures.capture_to_world(self.capture) @ local)[:3]
        self.radius = _OBJECT_SHARE * sight.camera.width * sight.pixel_size_at(local[:3])
        return self.execute(context)

    def act(self, context: Context) -> None:
        to_world = captures.capture_to_world(self.capture.evaluated_get(context.evaluated_depsgraph_get()))
        point, up = (np.linalg.inv(to_world) @ [*self.location, 1])[:3].tolist(), captures.up_direction(to_world)
        mode, radius = self.mode, self.radius or None
        self.ask(
            lambda instance: calls.FindObject(instance, point, up, radius),
            lambda capture, text: combine(capture, mode, from_text(text, Selection)),
            as_shown=True,
        )


class SelectColour(Selecting, EditAction):
    """Select the splats of about one color, all over the capture. Intersect keeps it to what is selected"""

    bl_idname = "budgeted_gs.select_color"
    bl_label = "Select by Color"

    color: FloatVectorProperty(name="Color", default=(0.5, 0.5, 0.5), min=0, max=1, subtype="COLOR_GAMMA")
    tolerance: FloatProperty(name="Tolerance", default=0.1, min=0, max=1, subtype="FACTOR")
    under_mouse: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[str]:
        if self.under_mouse:
            colour = picking.capture_colour(context, self.capture, (event.mouse_region_x, event.mouse_region_y))
            if colour is None:
                self.report({"INFO"}, "There are no splats under the mouse")
                return {"CANCELLED"}
            self.color = colour
        return self.execute(context)

    def chosen(self) -> Selection:
        return edits.ByColour(self.color, self.tolerance)


class SelectSize(Selecting, EditAction):
    """Select the splats between two sizes. Large ones are often haze"""

    bl_idname = "budgeted_gs.select_size"
    bl_label = "Select by Size"

    least: FloatProperty(name="From", description="The radius of a splat's longest axis", min=0, unit="LENGTH")
    most: FloatProperty(name="To (0 is no limit)", min=0, unit="LENGTH")

    def invoke(self, context: Context, event: Event) -> set[str]:
        if not self.properties.is_property_set("least"):
            self.least = max(self.capture.dimensions) / 200
        return self.execute(context)

    def chosen(self) -> Selection:
        scale = scale_of(captures.capture_to_world(self.capture))
        return edits.BySize(self.least / scale, self.most / scale or np.inf)


class SelectOpacity(Selecting, EditAction):
    """Select the splats between two opacities"""

    bl_idname = "budgeted_gs.select_opacity"
    bl_label = "Select by Opacity"

    least: FloatProperty(name="From", min=0, max=1, subtype="FACTOR")
    most: FloatProperty(name="To", default=0.1, min=0, max=1, subtype="FACTOR")

    def chosen(self) -> Selection:
        return edits.ByOpacity(self.least, self.most)


class SelectSplats(Selecting, EditAction):
    """Select by what a script has made with budgeted_gs.edits"""

    bl_idname = "budgeted_gs.select_splats"
    bl_label = "Select Splats"
    bl_options = {"UNDO", "INTERNAL"}

    text: StringProperty(description="The text of a selection, in the capture's coordinates")

    def chosen(self) -> Selection:
        return from_text(self.text, Selection)


class SelectAll(EditAction):
    """Select all splats or none, or invert the selection"""

    bl_idname = "budgeted_gs.select_all"
    bl_label = "Select All Splats"
    bl_options = {"UNDO"}

    action: EnumProperty(items=(("SELECT", "All", ""), ("DESELECT", "None", ""), ("INVERT", "Invert", "")))

    def act(self, context: Context) -> None:
        old = stored_edits.selection_of(self.capture.data) if self.action == "INVERT" else None
        is_none = self.action == "DESELECT" or old == edits.Everything()
        set_selection(self.capture, None if is_none else ~old if old else edits.Everything())


class ResizeSelection(EditAction):
    """Add the splats that touch the selection, or take away its edge"""

    bl_idname = "budgeted_gs.resize_selection"
    bl_label = "Grow or Shrink Selection"
    bl_options: set[str] = set()

    grow: BoolProperty(default=True, options={"SKIP_SAVE"})

    def act(self, context: Context) -> None:
        selection = required(stored_edits.selection_of(self.capture.data))
        grows = self.grow
        self.ask(
            lambda instance: calls.ResizeSelection(instance, selection.text, grows),
            lambda capture, text: set_selection(capture, from_text(text, Selection)),
            as_shown=True,
        )


CLASSES = (
    SelectBox,
    SelectLasso,
    SelectBrush,
    SelectObject,
    SelectColour,
    SelectSize,
    SelectOpacity,
    SelectSplats,
    SelectAll,
    ResizeSelection,
)
