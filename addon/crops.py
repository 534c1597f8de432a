"""The empties that crop captures."""

from collections import defaultdict
from typing import Any, Literal

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from budgeted_gs.service.library import CropShape, rows

_DRIVEN = "budgeted_gs.crop_link"


def by_capture() -> dict[Object, list[Object]]:
    """One pass serves all captures; `Object.children` makes one for each."""
    found = defaultdict(list)
    for obj in bpy.data.objects:
        is_part = obj.type == "EMPTY" and obj.parent and obj.parent.type == "MESH" and obj.parent.data.budgeted_gs_path
        if is_part and obj.budgeted_gs.crop != "NONE" and obj.users_collection:
            found[obj.parent].append(obj)
    return found


def shape_of(crop: Object, capture_to_object: np.ndarray, depsgraph: Depsgraph) -> CropShape | None:
    """None if it is scaled to nothing."""
    shape = crop.evaluated_get(depsgraph)
    if crop.constraints or crop.parent_type != "OBJECT":
        to_object = crop.parent.evaluated_get(depsgraph).matrix_world.inverted_safe() @ shape.matrix_world
    else:  # from the crop's own transform, so that moving the capture leaves the shape exactly as it was
        to_object = shape.matrix_parent_inverse @ shape.matrix_basis
    to_object = np.array(to_object) @ np.diag([shape.empty_display_size] * 3 + [1])
    if not abs(np.linalg.det(to_object)) > 0:
        return None
    kind: Literal["box", "sphere"] = "sphere" if crop.empty_display_type == "SPHERE" else "box"
    return CropShape(kind, rows(np.linalg.inv(to_object) @ capture_to_object), shape.budgeted_gs.crop == "KEEP")


def _keep_evaluated(*_: Any) -> None:
    """Blender neither animates nor constrains a hidden object, unless a visible one depends on it. A driver says so."""
    if not any(mesh.budgeted_gs_path for mesh in bpy.data.meshes):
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
