"""Blender's cameras and viewports as the backend's cameras, and back.

Lenses come from Blender's own projection matrices, so shift, sensor fit and the camera frame's zoom and pan match.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import bpy
import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError
from budgeted_gs.service.library import Rows
from budgeted_gs.transforms import scale_of

FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])  # between Blender's camera axes and OpenCV's


def of_viewport(context: bpy.types.Context) -> Camera:
    region, view, space = context.region, context.region_data, context.space_data
    lens = viewed_camera(context)
    clip = (lens.data.clip_start, lens.data.clip_end) if lens else (space.clip_start, space.clip_end)
    matrices = tuple(map(tuple, view.window_matrix)), tuple(map(tuple, view.view_matrix))
    return _of_view(*matrices, region.width, region.height, clip)


@lru_cache(maxsize=8)  # a view at rest needs its redraw's time to upload the sharp picture
def _of_view(projection: Rows, view: Rows, width: int, height: int, clip: tuple[float, float]) -> Camera:
    pose = np.linalg.inv(np.array(view, np.float64))
    return _from_projection(np.array(projection, np.float64), pose, width, height, clip)


def viewed_camera(context: bpy.types.Context) -> bpy.types.Object | None:
    camera = context.space_data.camera
    return camera if context.region_data.view_perspective == "CAMERA" and camera and camera.type == "CAMERA" else None


def of_object(obj: bpy.types.Object | None, depsgraph: bpy.types.Depsgraph, scene: bpy.types.Scene) -> Camera:
    """The camera as `scene` renders it."""
    if obj is None or obj.type != "CAMERA":
        raise BudgetedError("The scene has no camera")
    obj, render = obj.evaluated_get(depsgraph), scene.render
    width = render.resolution_x * render.resolution_percentage // 100
    height = render.resolution_y * render.resolution_percentage // 100
    pose, lens = np.array(obj.matrix_world, np.float64), obj.data
    if lens.type not in {"PERSP", "ORTHO"}:
        return _panorama(lens, pose, width, height)
    aspect = {"scale_x": render.pixel_aspect_x, "scale_y": render.pixel_aspect_y}
    projection = np.array(obj.calc_matrix_camera(depsgraph, x=width, y=height, **aspect), np.float64)
    return _with_depth_of_field(
        _from_projection(projection, pose, width, height, (lens.clip_start, lens.clip_end)), obj
    )


def seen_from(camera: Camera, capture_to_world: np.ndarray) -> Camera:
    """The camera in a capture's own coordinates."""
    pose = np.linalg.inv(capture_to_world) @ camera.camera_to_world
    scale = scale_of(pose)
    zoom = 1 / scale if camera.model == "orthographic" else 1.0
    scaled = replace(camera, near=camera.near * scale, far=camera.far * scale, fx=camera.fx * zoom, fy=camera.fy * zoom)
    return replace(scaled, camera_to_world=_rigid(pose), aperture_radius=0.0)


def set_lens(lens: bpy.types.Camera, camera: Camera) -> None:
    lens.sensor_fit = "HORIZONTAL"
    lens.lens = camera.fx * lens.sensor_width / camera.width
    lens.shift_x = 0.5 - camera.cx / camera.width
    lens.shift_y = (camera.cy - camera.height / 2) / camera.width * camera.fx / camera.fy


def _rigid(pose: np.ndarray) -> np.ndarray:
    """Without scale or mirroring, which cameras ignore."""
    forward = pose[:3, 2] / np.linalg.norm(pose[:3, 2])
    right = np.cross(pose[:3, 1], forward)
    right /= np.linalg.norm(right)
    rigid = pose.copy()
    rigid[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return rigid


def _from_projection(matrix: np.ndarray, pose: np.ndarray, width: int, height: int, clip: Any) -> Camera:
    pose = _rigid(pose) @ FLIP_Y_AND_Z
    fx, fy = matrix[0, 0] * width / 2, matrix[1, 1] * height / 2
    if matrix[3, 3] == 0:
        cx, cy = (1 - matrix[0, 2]) * width / 2, (1 + matrix[1, 2]) * height / 2
        return Camera(width, height, fx, fy, cx, cy, pose, near=clip[0], far=clip[1])
    cx, cy = (1 + matrix[0, 3]) * width / 2, (1 - matrix[1, 3]) * height / 2
    near, far = (matrix[2, 3] + 1) / matrix[2, 2], (matrix[2, 3] - 1) / matrix[2, 2]
    # An orthographic viewport also sees what is behind its eye. Stepping back keeps every depth positive.
    back = 0.0 if near > 0 else (far - near) * 1e-4 - near
    camera = Camera(width, height, fx, fy, cx, cy, pose, "orthographic", near + back, far + back)
    return camera.moved(-back * pose[:3, 2])


def _panorama(lens: bpy.types.Camera, pose: np.ndarray, width: int, height: int) -> Camera:
    if lens.type != "PANO" or lens.panorama_type != "EQUIRECTANGULAR":
        raise BudgetedError(f"Captures render as equirectangular panoramas only: change the type of {lens.name}")
    if lens.longitude_max <= lens.longitude_min or lens.latitude_max <= lens.latitude_min:
        raise BudgetedError(f"The latitude or longitude range of {lens.name} is empty")
    fx, fy = width / (lens.longitude_max - lens.longitude_min), height / (lens.latitude_max - lens.latitude_min)
    cx, cy = -lens.longitude_min * fx, lens.latitude_max * fy
    pose = _rigid(pose) @ FLIP_Y_AND_Z
    return Camera(width, height, fx, fy, cx, cy, pose, "equirectangular", lens.clip_start, lens.clip_end)


def _with_depth_of_field(camera: Camera, evaluated: bpy.types.Object) -> Camera:
    lens = evaluated.data
    if not lens.dof.use_dof or camera.model != "perspective":
        return camera
    distance, target = lens.dof.focus_distance, lens.dof.focus_object
    if target:
        bone = target.pose.bones.get(lens.dof.focus_subtarget) if target.pose else None
        point = target.matrix_world @ bone.head if bone else target.matrix_world.translation
        distance = abs(float((np.array(point) - camera.position) @ camera.camera_to_world[:3, 2]))
    radius = lens.lens * 1e-3 / (2 * max(lens.dof.aperture_fstop, 1e-5))
    return replace(camera, focus_distance=max(distance, 1e-5), aperture_radius=radius)
