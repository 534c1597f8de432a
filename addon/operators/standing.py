"""Standing in a capture, and walking through it."""

from collections.abc import Callable

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, Event, Object
from mathutils import Matrix, Vector

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls

from .. import captures, crops, session
from ..paths import capture_path
from ..placements import crop_texts
from ..session import KnownPlaces
from ..viewport import framing, picking
from .base import CaptureAction, add_object, find_again
from .camera_paths import fit_clipping, keep_pace_even

_WAYPOINT_EYES = 2.5  # eye heights from one point of a walk's curve to the next
_SLOPE_PIXELS = 12
_UP = Vector((0, 0, 1))


class WithPlaces(CaptureAction):
    def with_places(self, then: Callable[[Object, KnownPlaces], object]) -> None:
        """They are found once for each capture, way up and set of crops."""
        capture, errands, known = self.capture, session.backend().errands, session.state.places
        path, key = capture_path(capture.data), captures.key_of(capture)
        up = captures.up_direction(captures.capture_to_world(capture))
        shapes = crop_texts(capture, crops.by_capture()[capture], bpy.context.evaluated_depsgraph_get())
        wanted = path, *shapes, *np.round(up, 3).tolist()
        if wanted in known:
            then(capture, known[wanted])
        else:
            self.run(
                "Finding places to stand",
                lambda progress: errands.call(calls.FindPlaces(path, up, shapes), progress),
                lambda places: then(find_again(key), known.setdefault(wanted, {**places, "last": -1})),
            )


class StandInCapture(WithPlaces):
    """Look from eye height, where the capture is sharpest. Press again for the next good place"""

    bl_idname = "budgeted_gs.stand_in_capture"
    bl_label = "Stand In Capture"

    under_mouse: BoolProperty(
        name="Under the Mouse", description="Stand on the point under the mouse", options={"SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> set[str]:
        if not self.under_mouse:
            return self.execute(context)
        x, y = event.mouse_region_x, event.mouse_region_y
        if not (point := context.region_data and picking.capture_point(context, (x, y))):
            return {"PASS_THROUGH"}
        rise = (picking.capture_point(context, (x, y + _SLOPE_PIXELS)) or point) - point
        eye = framing.eye_of(context.area)
        forward = context.region_data.view_rotation @ Vector((0, 1, -1))  # level, even for a view from straight above
        forward = Vector((forward.x, forward.y, 0)).normalized()

        def stand(capture: Object, places: KnownPlaces) -> None:
            height = places["eye_height"] * Matrix(captures.capture_to_world(capture)).median_scale
            height = height or (point - eye).length / 10  # it has no ground
            if abs(rise.z) <= rise.xy.length:
                framing.stand(point + height * _UP, forward, height)
            else:  # a wall: stand before it, at the present height if that is near
                lift = eye.z - point.z if abs(eye.z - point.z) < 2 * height else 0
                framing.stand(point - 1.5 * height * forward + lift * _UP, forward, height)

        self.with_places(stand)
        return {"FINISHED"}

    def act(self, context: Context) -> None:
        self.with_places(_stand_at_next)


def _stand_at_next(capture: Object, places: KnownPlaces) -> None:
    if not places["places"]:
        raise BudgetedError(f"{capture.name} has no open ground to stand on. Is it upright?")
    to_world, views = Matrix(captures.capture_to_world(capture)), list(session.areas("VIEW_3D"))
    here = to_world.inverted_safe() @ framing.eye_of(views[0]) if views else Vector()
    is_here = [(Vector(eye) - here).length < 0.01 * places["eye_height"] for eye, _ in places["places"]]
    places["last"] = ((is_here.index(True) if any(is_here) else places["last"]) + 1) % len(is_here)
    framing.stand_in(capture, places["places"][places["last"]], places["eye_height"])


class AddWalk(WithPlaces):
    """Add a camera that walks the capture's open ground over the frame range, along a curve that you can edit"""

    bl_idname = "budgeted_gs.add_walk"
    bl_label = "Add Walk"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        self.with_places(_add_walk)


def _add_walk(capture: Object, places: KnownPlaces) -> None:
    eyes, scene = np.array(places["walk"]), bpy.context.scene
    if len(eyes) < 3:
        raise BudgetedError(f"{capture.name} has no open ground to walk on. Is it upright?")
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(eyes, axis=0), axis=1))]
    stops = np.linspace(0, along[-1], max(4, round(along[-1] / (_WAYPOINT_EYES * places["eye_height"]))))
    to_world = captures.capture_to_world(capture)
    points = np.column_stack([*(np.interp(stops, along, axis) for axis in eyes.T), np.ones(len(stops))]) @ to_world.T

    curve = bpy.data.curves.new("Walk", "CURVE")
    curve.dimensions, curve.twist_mode, spline = "3D", "Z_UP", curve.splines.new("NURBS")
    spline.points.add(len(points) - 1)
    spline.points.foreach_set("co", points.ravel())
    spline.use_endpoint_u, spline.order_u = True, 4
    path = add_object("Walk", curve, capture)
    path.matrix_parent_inverse = capture.matrix_world.inverted_safe()

    camera = scene.camera = add_object("Walk Camera", bpy.data.cameras.new("Walk Camera"))
    camera.data.lens, camera.data.display_size = 24, places["eye_height"] * Matrix(to_world).median_scale / 3
    fit_clipping(camera.data, capture)
    follow = camera.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_curve_follow, follow.use_fixed_location = path, True, True
    follow.forward_axis, follow.up_axis = "TRACK_NEGATIVE_Z", "UP_Y"
    for frame, follow.offset_factor in (scene.frame_start, 0), (scene.frame_end, 1):
        follow.keyframe_insert("offset_factor", frame=frame)
    keep_pace_even(camera)
    scene.frame_set(scene.frame_current)


CLASSES = (StandInCapture, AddWalk)
