"""Objects that are set to In Front. Blender has drawn them already, so the captures must be kept off their pixels."""

import itertools

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from budgeted_gs.transforms import moved

from ..triangles import triangles_of

_LINE_PIXELS = 1.0  # the shader adds one more, to smooth its edges
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_BOX = np.array([point for a, b in itertools.combinations(_CORNERS, 2) if (a != b).sum() == 1 for point in (a, b)])
_TURNS = (np.arange(64) + 1) // 2 * np.pi / 16
_RING = np.column_stack([np.cos(_TURNS), np.sin(_TURNS), np.zeros(64)])
_AXES = np.array([sign * axis for axis in np.eye(3) for sign in (-1, 1)])
_EMPTIES = {
    "CUBE": _BOX,
    "SPHERE": np.concatenate([np.roll(_RING, turn, axis=1) for turn in range(3)]),
    "CIRCLE": _RING[:, [0, 2, 1]],
    "PLAIN_AXES": _AXES,
    "SINGLE_ARROW": np.array([(0, 0, 0), (0, 0, 1.0)]),
}

_outlines: dict[int, list[tuple[str, Matrix, str, np.ndarray]]] = {}  # by depsgraph: name, matrix, kind and points


def forget() -> None:
    _outlines.clear()


def reserve_pixels(context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
    """Gives them the nearest depth, and changes no colour."""
    if depsgraph.as_pointer() not in _outlines:
        in_front = (obj for obj in depsgraph.objects if obj.show_in_front)
        _outlines[depsgraph.as_pointer()] = [(obj.name, obj.matrix_world.copy(), *_outline(obj)) for obj in in_front]
    space, to_clip = context.space_data, context.region_data.perspective_matrix.copy()
    to_clip[2] = -0.99999 * to_clip[3]
    for name, matrix, kind, points in _outlines[depsgraph.as_pointer()]:
        obj = context.view_layer.objects.get(name)
        if obj and len(points) and obj.visible_get(viewport=space) and (kind == "TRIS" or space.overlay.show_overlays):
            shader = gpu.shader.from_builtin("UNIFORM_COLOR" if kind == "TRIS" else "POLYLINE_UNIFORM_COLOR")
            shader.bind()
            shader.uniform_float("color", (0, 0, 0, 0))
            if kind == "LINES":
                shader.uniform_float("viewportSize", (context.region.width, context.region.height))
                shader.uniform_float("lineWidth", _LINE_PIXELS * max(context.preferences.system.ui_scale, 1))
            with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
                gpu.matrix.load_matrix(matrix)
                gpu.matrix.load_projection_matrix(to_clip)
                batch_for_shader(shader, kind, {"pos": points}).draw(shader)


def _outline(obj: bpy.types.Object) -> tuple[str, np.ndarray]:
    """Triangles or lines that cover what Blender draws of it."""
    kind, points = "LINES", np.empty((0, 3))
    if obj.type == "EMPTY":
        points = _EMPTIES.get(obj.empty_display_type, np.maximum(_AXES, 0)) * obj.empty_display_size
    elif obj.type == "ARMATURE":
        kind, points = "TRIS", np.concatenate([points, *map(_octahedron, obj.pose.bones)])
    elif obj.type == "CAMERA":
        frame = np.array(obj.data.view_frame())
        frame *= obj.data.display_size / np.ptp(frame, axis=0).max()
        points = np.array([point for k in range(4) for point in (frame[k], frame[k - 1], frame[k], (0, 0, 0))])
    elif obj.display_type == "BOUNDS":
        low, high = np.min(obj.bound_box, axis=0), np.max(obj.bound_box, axis=0)
        points = np.where(_BOX > 0, high, low)
    elif obj.type in {"MESH", "CURVE", "FONT", "SURFACE", "META"} and (mesh := obj.to_mesh()):
        shape, edges = triangles_of(mesh), np.empty(2 * len(mesh.edges), np.int32)
        mesh.edges.foreach_get("vertices", edges)
        is_solid = obj.display_type != "WIRE" and len(shape["triangles"])
        kind = "TRIS" if is_solid else "LINES"
        points = shape["positions"][shape["triangles"].ravel() if is_solid else edges]
        obj.to_mesh_clear()
    return kind, np.ascontiguousarray(points, np.float32)


def _octahedron(bone: bpy.types.PoseBone) -> np.ndarray:
    waist = 0.1 * np.array([(1, 1, 1), (1, 1, -1), (-1, 1, -1), (-1, 1, 1)])
    faces = [point for tip in ((0, 0, 0), (0, 1, 0)) for k in range(4) for point in (tip, waist[k], waist[k - 1])]
    return moved(bone.length * np.array(faces), np.array(bone.matrix)[:3])
