"""Cameras from files, and an orbit around a capture."""

import math
from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatProperty, StringProperty
from bpy.types import Context, Object
from mathutils import Matrix

from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls
from budgeted_gs.service.payloads import CameraFields

from .. import cameras, captures, session
from ..paths import absolute
from .base import Action, CaptureAction, FileChooser, add_object, find_again, select_only

_MOST_OBJECTS = 5000


def add_path(views: list[CameraFields], capture: Object | None, name: str) -> Object:
    """One camera that takes a view on each frame from the scene's first."""
    scene = bpy.context.scene
    obj = _add_camera(name, capture)
    lenses = {(view["fx"] / view["width"], view["cx"] / view["width"], view["cy"] / view["width"]) for view in views}
    for frame, view in enumerate(views, scene.frame_start):
        _pose(obj, Camera(**view))
        for owner, names in ((obj, ("location", "rotation_euler")), (obj.data, ("lens", "shift_x", "shift_y"))):
            for path in names if owner is obj or len(lenses) > 1 else ():
                owner.keyframe_insert(path, frame=frame)
    scene.frame_end = scene.frame_start + len(views) - 1
    _look_through(obj, Camera(**views[0]))
    scene.frame_set(scene.frame_start)
    return obj


def _add_cameras(views: list[CameraFields], capture: Object | None, name: str) -> None:
    if len(views) > _MOST_OBJECTS:
        raise BudgetedError(f"{len(views):,} cameras are too many objects: import them as one animated path")
    objects = [_add_camera(view["name"] or name, capture) for view in views]
    for obj, view in zip(objects, views, strict=True):
        _pose(obj, Camera(**view))
    _look_through(objects[0], Camera(**views[0]))
    select_only(reversed(objects))


def _add_camera(name: str, capture: Object | None) -> Object:
    """As the capture's child, it stays in place through Set Scale and Set Ground."""
    obj = add_object(name, bpy.data.cameras.new(name), capture)
    if capture:
        obj.matrix_parent_inverse = Matrix(captures.capture_to_object(capture.data))
        obj.data.display_size = np.linalg.norm(np.ptp(capture.data.budgeted_gs.bounds, axis=0)) / 60
        fit_clipping(obj.data, capture)
    return obj


def fit_clipping(lens: bpy.types.Camera, capture: Object) -> None:
    size = np.linalg.norm(np.ptp(captures.world_corners([capture]), axis=0))
    lens.clip_start, lens.clip_end = min(0.1, size / 1000), max(10_000.0, 100 * size)


def _pose(obj: Object, camera: Camera) -> None:
    pose = Matrix(camera.camera_to_world @ cameras.FLIP_Y_AND_Z)
    obj.location, obj.rotation_euler = pose.translation, pose.to_euler("XYZ", obj.rotation_euler)
    cameras.set_lens(obj.data, camera)


def _look_through(obj: Object, camera: Camera) -> None:
    scene = bpy.context.scene
    scene.camera = obj
    scene.render.resolution_x, scene.render.resolution_y = camera.width, camera.height
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = (
        max(camera.fy / camera.fx, 1),
        max(camera.fx / camera.fy, 1),
    )


class ImportCameras(FileChooser, Action):
    """Import cameras from JSON, COLMAP, Metashape or RealityScan, lined up with the active capture"""

    bl_idname = "budgeted_gs.import_cameras"
    bl_label = "Import Cameras"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default="*.json;*.bin;*.txt;*.xml;*.csv;*.xmp", options={"HIDDEN"})
    as_path: BoolProperty(
        name="As One Animated Camera", description="A view on each frame, instead of an object for each", default=True
    )

    def act(self, context: Context) -> None:
        capture, path, worker = captures.active_capture(context), absolute(self.filepath), session.backend().errands
        origin = captures.origin_of(capture.data).tolist() if capture else [0, 0, 0]
        key, add = capture and captures.key_of(capture), add_path if self.as_path else _add_cameras
        self.run(
            "Reading cameras",
            lambda progress: worker.call(calls.ReadCameras(path, origin), progress),
            lambda views: add(views, find_again(key) if key else None, Path(path).stem),
        )


class AddOrbit(CaptureAction):
    """Add a camera that circles the capture once over the frame range, and make it the scene's"""

    bl_idname = "budgeted_gs.add_orbit"
    bl_label = "Add Orbit"
    bl_options = {"REGISTER", "UNDO"}

    elevation: FloatProperty(
        name="Elevation", default=math.radians(30), min=-1.5, max=1.5, subtype="ANGLE", options={"SKIP_SAVE"}
    )
    distance: FloatProperty(name="Distance", description="In sizes of the capture", default=0.9, min=0.001, soft_max=3)

    def act(self, context: Context) -> None:
        scene = context.scene
        context.view_layer.update()
        corners = captures.world_corners(captures.blocks_of(self.capture))
        if (clearing := captures.clearing_corners(self.capture)) is not None:  # from above, it would show only smears
            corners = clearing
            self.elevation = self.elevation if self.properties.is_property_set("elevation") else math.radians(8)
        radius = self.distance * np.linalg.norm(np.ptp(corners, axis=0))
        pivot = add_object("Orbit")
        pivot.location, pivot.empty_display_size = (corners.min(axis=0) + corners.max(axis=0)) / 2, radius / 20
        camera = add_object("Orbit Camera", bpy.data.cameras.new("Orbit Camera"), pivot)
        camera.location = 0, -radius * math.cos(self.elevation), radius * math.sin(self.elevation)
        camera.rotation_euler.x = math.pi / 2 - self.elevation
        camera.data.lens, camera.data.display_size = 35, radius / 20
        fit_clipping(camera.data, self.capture)
        for frame, angle in ((scene.frame_start, 0), (scene.frame_end + 1, math.tau)):
            pivot.rotation_euler.z = angle
            pivot.keyframe_insert("rotation_euler", index=2, frame=frame)
        keep_pace_even(pivot)
        scene.camera = camera
        scene.frame_set(scene.frame_current)


def keep_pace_even(obj: Object) -> None:
    """Of an object with one animated value."""
    action = obj.animation_data.action
    curves = (action.layers[0].strips[0].channelbags[0] if bpy.app.version >= (4, 4) else action).fcurves
    for key in curves[0].keyframe_points:
        key.interpolation = "LINEAR"


CLASSES = (ImportCameras, AddOrbit)
