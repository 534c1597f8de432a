"""Asking the backend for the light around a scene's meshes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph, Scene

from budgeted_gs.camera import Camera
from budgeted_gs.service import calls
from budgeted_gs.service.payloads import Detail, Moment

from .. import settings
from ..render import view_transform
from . import contents, rig, world_panorama

_WIDTH_STEP, _WIDEST = 128, 2048  # of a panorama
_WIDTH_SHARE = 0.8  # of the frame's: a ball that fills a quarter of the frame then reflects sharply
_BYTES_PER_PIXEL = 1500  # of the target memory, for each pixel of one panorama


def light_call(
    scene: Scene, depsgraph: Depsgraph, moment: Moment, detail: Detail
) -> Callable[[], calls.LightMeshes] | None:
    """None if there is nothing to find. The function may take seconds, and does not touch Blender's data."""
    evaluated = scene.evaluated_get(depsgraph)
    chosen, renderer = evaluated.budgeted_gs, settings.renderer(evaluated)
    corners, has_glass, families = contents.lit_corners(depsgraph)
    if not (len(corners) and moment["instances"] and (chosen.use_capture_light or chosen.shadow_strength)):
        return None
    camera, is_cycles = Camera(**moment["camera"]), scene.render.engine == "CYCLES"
    affordable = math.sqrt(2 * (renderer["memory"] or math.inf) / _BYTES_PER_PIXEL)
    width = min(_WIDTH_SHARE * max(camera.width, camera.height) * chosen.use_capture_light, _WIDEST, affordable)
    call = calls.LightMeshes(
        moment,
        renderer,
        detail,
        view_transform.colours(scene),
        boxes=np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1),
        families=families,
        world=(),
        shading=contents.shading(evaluated, depsgraph, with_meshes=True),
        width=max(round(width / _WIDTH_STEP), 2) * _WIDTH_STEP,
        surface_glows=is_cycles,
        glass=contents.region_around(corners[has_glass], camera) if is_cycles else None,
        folder=str(rig.folder()) if chosen.use_capture_light else None,
    )
    world_light = world_panorama.light_of(scene, depsgraph, rig.folder())
    return lambda: replace(call, world=world_light())
