"""The triangles that hide captures, or catch shadows for them, in a render with meshes."""

import bpy
import numpy as np
from mathutils import Matrix

from budgeted_gs.service.payloads import PlacedMesh, PlacedProxy, Triangles


def gather(depsgraph: bpy.types.Depsgraph) -> list[PlacedMesh]:
    """Each distinct mesh once, with a transform for each place where it stands. Text and curves arrive as meshes."""
    meshes: dict[int, tuple[Triangles, list[Matrix]]] = {}
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type != "MESH" or not instance.show_self or not obj.data.polygons:
            continue
        if not obj.visible_camera or obj.is_shadow_catcher or obj.is_holdout:
            continue
        key = obj.data.as_pointer()
        if key not in meshes:
            meshes[key] = triangles_of(obj.data), []
        meshes[key][1].append(instance.matrix_world.copy())
    return [{**mesh, "transforms": np.array(transforms, np.float64)} for mesh, transforms in meshes.values()]


def proxies(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.type == "MESH" and obj.budgeted_gs.is_proxy and obj.data.polygons]


def gather_proxies(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> list[PlacedProxy]:
    """Proxies are not rendered, so the depsgraph lacks them."""
    gathered: list[PlacedProxy] = []
    for proxy in proxies(scene):
        matrix = proxy.matrix_basis
        if proxy.parent:
            matrix = proxy.parent.evaluated_get(depsgraph).matrix_world @ proxy.matrix_parent_inverse @ matrix
        mesh = triangles_of(proxy.data)
        a, b = mesh["positions"][mesh["triangles"][::16, :2].T]
        face_size = float(np.median(np.linalg.norm(a - b, axis=1))) * matrix.median_scale
        gathered.append({**mesh, "transforms": np.array([matrix], np.float64), "face_size": face_size})
    return gathered


def triangles_of(mesh: bpy.types.Mesh) -> Triangles:
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.attributes["position"].data.foreach_get("vector", positions.reshape(-1))
    triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("vertices", triangles.reshape(-1))
    return {"positions": positions, "triangles": triangles}
