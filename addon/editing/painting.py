"""The brushes that paint colour, and copies of other splats."""

import numpy as np
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty
from bpy.types import Context, Event

from budgeted_gs.edits import Edit, Recolour, brush
from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls

from .. import session, settings, stored_edits
from .sight import Sight
from .stack import EditAction, push, push_graft
from .strokes import Brushing

_MOST_PROBES = 20  # of the surface along a stroke


class Paint(Brushing, EditAction):
    """Recolor the visible splats under a brush. If some are selected, only those take the paint"""

    bl_idname = "budgeted_gs.paint"
    bl_label = "Paint Splats"
    bl_options = {"UNDO"}

    color: FloatVectorProperty(name="Color", default=(0.8, 0.1, 0.1), min=0, max=1, subtype="COLOR_GAMMA")
    strength: FloatProperty(name="Strength", default=1, min=0, max=1, subtype="FACTOR")
    softness: FloatProperty(name="Soft Edge", default=0.4, min=0, max=1, subtype="FACTOR")
    keep_shading: BoolProperty(name="Keep Shading", description="Change the color but not the brightness", default=True)

    def preview(self) -> Edit:
        sight, mesh = self.sight, self.capture.data
        stroke = brush(sight.camera, sight.from_top(self.points), self.radius, sight.picture.depth, self.softness)
        painted = sight.selection(stroke)
        if selection := stored_edits.selection_of(mesh):
            painted &= selection
        if hidden := stored_edits.selection_of(mesh, "hidden"):
            painted -= hidden
        return Recolour.painted(painted, self.color, self.strength, self.keep_shading)

    def act(self, context: Context) -> None:
        push(self.capture, "Paint", [self.preview()])


class SetCloneSource(EditAction):
    """Choose where the clone brush copies from"""

    bl_idname = "budgeted_gs.set_clone_source"
    bl_label = "Set Clone Source"
    bl_options = {"INTERNAL"}

    pixel: FloatVectorProperty(size=2, options={"SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[str]:
        self.pixel = event.mouse_region_x, event.mouse_region_y
        return self.execute(context)

    def act(self, context: Context) -> None:
        sight = Sight(context, self.capture, self.pixel)
        if (point := sight.point_at(self.pixel)) is None:
            raise BudgetedError("There are no splats there to copy")
        facing = sight.facing_at(self.pixel, sight.camera.width / 50)
        session.state.clone_sources[self.capture.data.session_uid] = point, facing


class CloneBrush(Brushing, EditAction):
    """Cover what is under a brush with a copy of another place. Each stroke starts from the source"""

    bl_idname = "budgeted_gs.clone"
    bl_label = "Clone Splats"
    bl_options: set[str] = set()

    def outline(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([points, super().outline(points)])

    def act(self, context: Context) -> None:
        if not (chosen := session.state.clone_sources.get(self.capture.data.session_uid)):
            raise BudgetedError("Ctrl-click the place to copy from first")
        (source, facing), sight, points = chosen, self.sight, self.points
        # The stroke may cross a hole, so it is laid on the plane of what is around it.
        around = sight.points_around(points[:: len(points) // _MOST_PROBES + 1], 1.5 * self.radius)
        stroke = sight.on_plane(points, facing, float(np.median(around @ facing) if len(around) else source @ facing))
        if not len(stroke):
            raise BudgetedError("The stroke misses the surface")
        radius, renderer = self.radius * sight.pixel_size_at(stroke[0]), settings.renderer(context.scene)
        self.ask(
            lambda instance: calls.CloneAlong(
                instance, source.tolist(), stroke.tolist(), radius, facing.tolist(), renderer
            ),
            lambda capture, texts: push_graft(capture, "Clone", texts),
        )


CLASSES = (Paint, SetCloneSource, CloneBrush)
