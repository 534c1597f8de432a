"""Putting a picture or a sketch on screen, with depth, so that meshes and captures hide each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils import Color, Matrix

from budgeted_gs.camera import Camera
from budgeted_gs.service.library import Placement
from budgeted_gs.service.previews import Picture, ViewportView

from ..cameras import viewed_camera
from ..session import Sketch
from . import shaders

_WARP_STEPS = 3
_LEAST_OPACITY = 0.35


class _Textures:
    """A viewport's picture. A large one's full depth waits for the next redraw, which halves what a redraw uploads.

    Blender cannot refill a texture, and one in fresh memory can take ten times as long to make. So each is kept, even
    while unused, until the moment that the next of its kind can take over its memory.
    """

    def __init__(self) -> None:
        self.picture: Picture | None = None
        self.complete = True
        self._kept: dict[tuple[str, bool], Any] = {}  # by sampler, and whether it is full-size
        self._is_full: dict[str, bool] = {}

    def start(self, picture: Picture) -> None:
        self._replace("colour", picture.colour, picture.view)
        self._replace("depth", picture.quick_depth, picture.view)
        self.picture, self.complete = picture, picture.quick_depth is picture.depth

    def finish(self, picture: Picture) -> None:
        self._replace("depth", picture.depth, picture.view)
        self.complete = True

    def bind(self, shader: Any) -> None:
        for sampler, is_full in self._is_full.items():
            shader.uniform_sampler(sampler, self._kept[sampler, is_full])

    def _replace(self, sampler: str, pixels: np.ndarray, view: ViewportView) -> None:
        is_full = self._is_full[sampler] = pixels.shape[1] == view.camera["width"]
        self._kept.pop((sampler, is_full), None)
        self._kept[sampler, is_full] = _upload(pixels)


_textures: dict[int, _Textures] = {}  # by viewport


def needs_another_redraw(viewport: int) -> bool:
    return viewport in _textures and not _textures[viewport].complete


def show_picture(
    context: bpy.types.Context, viewport: int, picture: Picture, view: ViewportView, backdrop: Sequence[float] | None
) -> None:
    """With a `backdrop` (empty for transparent film) this is the engine's own view; without, it lies over another's."""
    camera, textures = picture.camera, _textures.setdefault(viewport, _Textures())
    if textures.picture is not picture:
        textures.start(picture)
    elif not textures.complete and picture.view.camera == view.camera:
        textures.finish(picture)
    is_current = picture.view.camera == view.camera and camera.width == context.region.width
    frame, passepartout = _camera_frame(context) if backdrop is None else ((0, 0, 1, 1), 0.0)
    shader, batch = shaders.picture()
    shader.bind()
    textures.bind(shader)
    shader.uniform_float("picture_to_clip", Matrix(_world_to_clip(context) @ _picture_to_world(camera)))
    shader.uniform_float(
        "backdrop",
        (*Color(backdrop).from_rec709_linear_to_scene_linear().from_scene_linear_to_srgb(), 1)
        if backdrop
        else (0, 0, 0, 0),
    )
    shader.uniform_float("frame", frame)
    shader.uniform_float("passepartout", passepartout)
    shader.uniform_float("opacity", _opacity(context.space_data.shading) if backdrop is None else 1.0)
    shader.uniform_float("far_depth", camera.far)
    shader.uniform_float("typical_depth", picture.typical_depth)
    shader.uniform_int("perspective", int(camera.model == "perspective"))
    shader.uniform_int("warp_steps", 0 if is_current else _WARP_STEPS)
    with drawing("LESS_EQUAL" if backdrop is None else "ALWAYS"):
        batch.draw(shader)


def show_sketch(context: bpy.types.Context, sketch: Sketch, placement: Placement) -> None:
    shader = shaders.sketch()
    if "batch" not in sketch:
        sketch["batch"] = batch_for_shader(
            shader, "POINTS", {"position": sketch["points"], "colour": sketch["colours"]}
        )
    transform = np.array(placement.transform)
    spacing = np.linalg.norm(transform[:3, :3] @ np.ptp(sketch["bounds"], axis=0)) / np.sqrt(len(sketch["points"]) + 1)
    shader.bind()
    shader.uniform_float("capture_to_clip", Matrix(_world_to_clip(context) @ transform))
    shader.uniform_float("pixels", 1.1 * spacing * context.region_data.window_matrix[0][0] * context.region.width / 2)
    gpu.state.program_point_size_set(True)
    with drawing("LESS_EQUAL"):
        sketch["batch"].draw(shader)
    gpu.state.program_point_size_set(False)


def release(viewport: int) -> None:
    _textures.pop(viewport, None)


@contextmanager
def drawing(depth_test: str) -> Iterator[None]:
    gpu.state.blend_set("ALPHA_PREMULT")
    gpu.state.depth_test_set(depth_test)
    gpu.state.depth_mask_set(True)
    try:
        yield
    finally:
        gpu.state.blend_set("NONE")
        gpu.state.depth_test_set("NONE")
        gpu.state.depth_mask_set(False)


def _opacity(shading: bpy.types.View3DShading) -> float:
    """Under X-ray meshes have no depth to hide a capture with, so it turns see-through as they do."""
    if shading.type == "WIREFRAME":
        return max(shading.xray_alpha_wireframe, _LEAST_OPACITY) if shading.show_xray_wireframe else 1.0
    return max(shading.xray_alpha, _LEAST_OPACITY) if shading.type == "SOLID" and shading.show_xray else 1.0


def _upload(pixels: np.ndarray) -> Any:
    data = gpu.types.Buffer("FLOAT", pixels.size, pixels.reshape(-1))
    return gpu.types.GPUTexture(pixels.shape[::-1], format="R32F", data=data)


def _world_to_clip(context: bpy.types.Context) -> np.ndarray:
    view = context.region_data
    return np.array(view.window_matrix, np.float64) @ np.array(view.view_matrix, np.float64)


def _picture_to_world(camera: Camera) -> np.ndarray:
    """Takes (u * w, v * w, depth, 1), where u and v run from 0 to 1, and w is the depth in perspective and else 1."""
    matrix = np.diag([camera.width / camera.fx, camera.height / camera.fy, 1.0, 1.0])
    matrix[:2, 2 if camera.model == "perspective" else 3] = -camera.cx / camera.fx, -camera.cy / camera.fy
    return camera.camera_to_world @ matrix


def _camera_frame(context: bpy.types.Context) -> tuple[Sequence[float], float]:
    """Blender has already drawn the passepartout, so the captures outside the frame must darken themselves."""
    camera, region = viewed_camera(context), context.region
    if camera and camera.data.show_passepartout and context.space_data.overlay.show_overlays:
        pose = camera.matrix_world.normalized()
        corners = [pose @ corner for corner in camera.data.view_frame(scene=context.scene)]
        places = [location_3d_to_region_2d(region, context.region_data, corner) for corner in corners]
        if None not in places:
            shares = np.array(places) / (region.width, region.height)
            return (*shares.min(axis=0), *shares.max(axis=0)), camera.data.passepartout_alpha
    return (0, 0, 1, 1), 0.0
