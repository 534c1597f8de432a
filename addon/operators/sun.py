"""Finding the sun that a capture was photographed under."""

import math

import bpy
from bpy.props import FloatVectorProperty
from bpy.types import Context
from mathutils import Matrix, Vector

from budgeted_gs.errors import BudgetedError

from .base import add_object, select_only
from .clicking import PickingPoints

_STRENGTH, _ANGLE = 3.0, math.radians(1.5)  # of a new lamp: about a clear day's, with a little haze


class MatchSun(PickingPoints):
    """Click a point on the capture, then its shadow. The scene's sun lamp turns to match, and is added if need be"""

    bl_idname = "budgeted_gs.match_sun"
    bl_label = "Match Sun"
    prompts = ("Click the top of something that casts a shadow", "Click the shadow of that point")

    points: FloatVectorProperty(size=(2, 3), options={"HIDDEN", "SKIP_SAVE"})

    def picked(self, context: Context, eye: Vector) -> set[str]:
        return self.execute(context)

    def act(self, context: Context) -> None:
        top, shadow = sorted(map(Vector, self.points), key=lambda point: -point.z)  # the sun is above the horizon
        if top == shadow:
            raise BudgetedError("The two points are the same")
        candidates = [*context.selected_objects, *(obj for obj in context.scene.objects if not obj.hide_render)]
        sun = next((obj for obj in candidates if obj.type == "LIGHT" and obj.data.type == "SUN"), None)
        if sun is None:
            sun = add_object("Sun", bpy.data.lights.new("Sun", "SUN"))
            sun.data.energy, sun.data.angle, sun.location = _STRENGTH, _ANGLE, top
        context.view_layer.update()
        place, _, scale = sun.matrix_world.decompose()
        sun.matrix_world = Matrix.LocRotScale(place, (top - shadow).to_track_quat("Z", "Y"), scale)
        select_only([sun])


CLASSES = (MatchSun,)
