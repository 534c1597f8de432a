"""The triangles that hide captures in a render with meshes."""

from typing import Any

import bpy
import numpy as np


def gather(depsgraph: bpy.types.Depsgraph) -> list[dict[str, Any]]:
    """Each distinct mesh once, with a transform for each place where it stands. Text and curves arrive as meshes."""
    meshes: dict[int, dict[str, Any]] = {}
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type != "MESH" or not instance.show_self or not obj.data.polygons:
            continue
        if not obj.visible_camera or obj.is_shadow_catcher or obj.is_holdout:
            continue
        key = obj.data.as_pointer()
        if key not in meshes:
            meshes[key] = {**_triangles(obj.data), "transforms": []}
        meshes[key]["transforms"].append(instance.matrix_world.copy())
    return [{**mesh, "transforms": np.array(mesh["transforms"], np.float64)} for mesh in meshes.values()]


def _triangles(mesh: bpy.types.Mesh) -> dict[str, np.ndarray]:
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.attributes["position"].data.foreach_get("vector", positions.reshape(-1))
    triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("vertices", triangles.reshape(-1))
    return {"positions": positions, "triangles": triangles}
