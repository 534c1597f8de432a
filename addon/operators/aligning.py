"""Standing a capture upright, on the ground and at its true size. The other blocks of its city move with it."""

from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty
from bpy.types import Context, Event, Object
from mathutils import Matrix, Vector

from budgeted_gs.errors import BudgetedError

from .. import captures
from ..viewport import framing
from .base import CaptureAction
from .clicking import PickingPoints

_UP = Vector((0, 0, 1))
_AXES = {
    f"{sign}{name}": float(f"{sign}1") * axis for name, axis in zip("XYZ", np.eye(3), strict=True) for sign in "+-"
}


def _move(capture: Object, matrix: Matrix, about: Vector) -> None:
    bpy.context.view_layer.update()
    blocks = captures.blocks_of(capture)
    change = Matrix.Translation(about) @ matrix @ Matrix.Translation(-about)
    for block in blocks:
        if block.parent not in blocks:
            block.matrix_world = change @ block.matrix_world
    bpy.context.view_layer.update()


def _turn_up(direction: Vector) -> Matrix:
    return direction.rotation_difference(_UP).to_matrix().to_4x4()


class SetUp(CaptureAction):
    """Correct which way is up"""

    bl_idname = "budgeted_gs.set_up_axis"
    bl_label = "Set Up Axis"
    bl_options = {"REGISTER", "UNDO"}

    axis: EnumProperty(
        name="Up",
        items=(
            ("FLIP", "Upside Down", "Turn the capture over"),
            *((axis, axis, f"The file's {axis} axis points up") for axis in _AXES),
        ),
    )

    def act(self, context: Context) -> None:
        to_world = captures.capture_to_world(self.capture)
        up = -_UP if self.axis == "FLIP" else Vector(to_world[:3, :3] @ _AXES[self.axis])
        _move(self.capture, _turn_up(up), Vector(captures.world_corners([self.capture]).mean(axis=0)))


class SetScale(PickingPoints):
    """Click two points on the capture, then say how far apart they really are"""

    bl_idname = "budgeted_gs.set_scale"
    bl_label = "Set Scale"
    prompts = ("Click one end of a known length", "Click the other end")

    points: FloatVectorProperty(size=(2, 3), options={"HIDDEN", "SKIP_SAVE"})
    distance: FloatProperty(name="Real Distance", default=1, min=1e-6, subtype="DISTANCE", options={"SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[str]:
        if self.properties.is_property_set("points"):
            return context.window_manager.invoke_props_dialog(self)
        return PickingPoints.invoke(self, context, event)

    def draw(self, context: Context) -> None:
        self.layout.activate_init = True
        self.layout.prop(self, "distance")

    def picked(self, context: Context, eye: Vector) -> set[str]:
        a, b = self._points
        bpy.ops.budgeted_gs.set_scale("INVOKE_DEFAULT", True, points=(a, b), distance=(a - b).length)
        return {"CANCELLED"}  # the dialog does the work, and has the undo step

    def act(self, context: Context) -> None:
        a, b = map(Vector, self.points)
        if a == b:
            raise BudgetedError("The two points are the same")
        _move(self.capture, Matrix.Scale(self.distance / (a - b).length, 4), Vector())
        framing.frame(captures.world_corners(captures.blocks_of(self.capture)))


class SetGround(PickingPoints):
    """Click three points on level ground, far apart. The capture turns and moves so that they lie on the floor"""

    bl_idname = "budgeted_gs.set_ground"
    bl_label = "Set Ground"
    prompts = ("Click a point on level ground", "Click a second, far from the first", "Click a third, off their line")

    points: FloatVectorProperty(size=(3, 3), options={"HIDDEN", "SKIP_SAVE"})
    upward: FloatVectorProperty(
        description="Any direction away from the ground", default=_UP, options={"HIDDEN", "SKIP_SAVE"}
    )

    def picked(self, context: Context, eye: Vector) -> Any:
        self.upward = eye - self._points[0]
        return self.execute(context)

    def act(self, context: Context) -> None:
        a, b, c = map(Vector, self.points)
        normal = (b - a).cross(c - a)
        if normal.length <= 0.02 * (b - a).length * (c - a).length:
            raise BudgetedError("The three points lie on one line")
        centre = (a + b + c) / 3
        turn = _turn_up(normal if normal.dot(Vector(self.upward)) > 0 else -normal)
        _move(self.capture, Matrix.Translation((0, 0, -centre.z)) @ turn, centre)


CLASSES = (SetUp, SetScale, SetGround)
