"""Measuring the scene's view transform, so that the backend can undo it for the captures alone."""

import tempfile
from functools import lru_cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Scene
from mathutils import Color

from budgeted_gs.lighting.terms import light_at
from budgeted_gs.service.payloads import Colours

_SIDE = 49


def colours(scene: Scene) -> Colours:
    primaries = [tuple(Color(axis).from_rec709_linear_to_scene_linear()) for axis in np.eye(3)]
    gamut = None if np.allclose(primaries, np.eye(3), atol=1e-3) else primaries
    return Colours(gamut=gamut, view_transform=_shown(*names) if (names := to_undo(scene)) else None)


def to_undo(scene: Scene) -> tuple[str, str, str] | None:
    """The display, the view transform and its look. Exposure, gamma and curves are the artist's grade of everything."""
    output = scene.render.image_settings
    owner = output if output.color_management == "OVERRIDE" else scene
    view, look = owner.view_settings.view_transform, owner.view_settings.look
    if not scene.budgeted_gs.keep_colours or (view, look) == ("Standard", "None") or view == "False Color":
        return None
    return owner.display_settings.display_device, view, look


@lru_cache(maxsize=4)
def _shown(display: str, view: str, look: str) -> np.ndarray:
    """Saving a picture is the one way to apply any transform that every build of Blender has."""
    lattice = np.ones((_SIDE**3, 4), np.float32)
    lattice[:, :3] = light_at(np.indices((_SIDE,) * 3).reshape(3, -1).T / (_SIDE - 1))
    scene, image = bpy.data.scenes.new("Colors"), bpy.data.images.new("Colors", _SIDE, _SIDE**2, float_buffer=True)
    made = [scene, image]
    try:
        scene.display_settings.display_device = display
        scene.view_settings.view_transform, scene.view_settings.look = view, look
        scene.render.image_settings.file_format, scene.render.image_settings.color_depth = "PNG", "16"
        scene.render.dither_intensity = 0
        image.pixels.foreach_set(lattice.ravel())
        with tempfile.TemporaryDirectory() as folder:
            image.save_render(path := str(Path(folder, "shown.png")), scene=scene)
            made.append(shown := bpy.data.images.load(path))
            shown.colorspace_settings.is_data = True
            shown.pixels.foreach_get(lattice.ravel())
    finally:
        bpy.data.batch_remove(made)
    return np.ascontiguousarray(lattice[:, :3]).reshape(_SIDE, _SIDE, _SIDE, 3)
