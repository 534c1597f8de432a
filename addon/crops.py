"""The empties and meshes that crop captures."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from budgeted_gs.crops import Crop
from budgeted_gs.edits import ClosedMesh
from budgeted_gs.errors import BudgetedError

from .paths import capture_meshes
from .triangles import triangles_of

_DRIVEN = "budgeted_gs.crop_link"


def is_crop(obj: Object) -> bool:
    """Even if it is switched off."""
    return obj.type in {"EMPTY", "MESH"} and obj.budgeted_gs.is_property_set("crop")


def by_capture() -> dict[Object, list[Object]]:
    """One pass serves all captures; `Object.children` makes one for each."""
    found = defaultdict(list)
    for obj in bpy.data.objects:
        is_part = obj.parent and obj.parent.type == "MESH" and obj.parent.data.budgeted_gs_path and is_crop(obj)
        if is_part and obj.budgeted_gs.crop != "NONE" and obj.users_collection:
            found[obj.parent].append(obj)
    return found


def shape_of(crop: Object, capture_to_object: np.ndarray, capture_scale: float, depsgraph: Depsgraph) -> Crop | None:
    """None if it is scaled to nothing."""
    shape = crop.evaluated_get(depsgraph)
    if crop.constraints or crop.parent_type != "OBJECT":
        to_object = crop.parent.evaluated_get(depsgraph).matrix_world.inverted_safe() @ shape.matrix_world
    else:  # from the crop's own transform, so that moving the capture leaves the shape exactly as it was
        to_object = shape.matrix_parent_inverse @ shape.matrix_basis
    to_object = np.array(to_object) @ np.diag([shape.empty_display_size if crop.type == "EMPTY" else 1] * 3 + [1])
    if not abs(np.linalg.det(to_object)) > 0:
        return None
    to_shape, keeps = np.linalg.inv(to_object) @ capture_to_object, shape.budgeted_gs.crop == "KEEP"
    softness = _steadied(shape.budgeted_gs.crop_softness / capture_scale)
    if crop.type == "EMPTY":
        return Crop("sphere" if crop.empty_display_type == "SPHERE" else "box", to_shape, keeps, softness)
    # A soft edge is as wide on every side only if the mesh has the capture's units.
    stretches = [
        _steadied(length) if softness else 1 for length in np.linalg.norm(np.linalg.inv(to_shape)[:3, :3], axis=0)
    ]
    return Crop(solid_of(shape, stretches, softness), np.diag([*stretches, 1]) @ to_shape, keeps)


def solid_of(evaluated: Object, stretches: Any = 1, softness: float = 0.0) -> ClosedMesh:
    mesh = triangles_of(evaluated.to_mesh())
    evaluated.to_mesh_clear()
    try:
        return _solid((mesh["positions"] * np.float32(stretches)).tobytes(), mesh["triangles"].tobytes(), softness)
    except BudgetedError as error:
        raise BudgetedError(f"{evaluated.name}: {error}") from error


@lru_cache(32)  # it is asked for again at every change to the scene
def _solid(vertices: bytes, triangles: bytes, softness: float) -> ClosedMesh:
    return ClosedMesh(
        np.frombuffer(vertices, np.float32).reshape(-1, 3), np.frombuffer(triangles, np.int32).reshape(-1, 3), softness
    )


def _steadied(length: float) -> float:
    """Rounding errors would otherwise make a new edit of each turn of the capture or the shape."""
    return float(f"{length:.4g}")


def _keep_evaluated(*_: Any) -> None:
    """Blender neither animates nor constrains a hidden object, unless a visible one depends on it. A driver says so."""
    if not capture_meshes():
        return
    for capture, crops in by_capture().items():
        moving = [crop for crop in crops if crop.animation_data or crop.constraints]
        curve = capture.animation_data and capture.animation_data.drivers.find(_DRIVEN)
        watched = [variable.targets[0].id for variable in curve.driver.variables] if curve else []
        if watched != moving and capture.library is None:
            capture.driver_remove(_DRIVEN)
            if moving:
                driver = capture.driver_add(_DRIVEN).driver
                driver.type = "SUM"
                for crop in moving:
                    variable = driver.variables.new()
                    variable.type, variable.targets[0].id = "TRANSFORMS", crop


def _keep_evaluated_in_a_script(*_: Any) -> None:
    """A script may render with no update since its last change. In a window, that is not safe to write."""
    if bpy.app.background:
        _keep_evaluated()


HANDLERS = (
    ("depsgraph_update_pre", _keep_evaluated),
    ("load_post", _keep_evaluated),
    ("render_init", _keep_evaluated_in_a_script),
)
