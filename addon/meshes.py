"""The artist's meshes as the surface tools read them, and the surface as a mesh of Blender's."""

import itertools
from collections.abc import Iterator

import numpy as np
from bpy.types import Context, Depsgraph, Mesh, Object

from budgeted_gs.lighting.terms import Triangles
from budgeted_gs.service import calls
from budgeted_gs.transforms import moved

from . import captures, crops
from .triangles import set_triangles, triangles_of

_COLOURS = "Color"
_POINT = np.array([[0.05, 0, 0], [-0.05, 0.05, 0], [-0.05, -0.05, 0]])  # stands for a light, a camera or an empty


def is_artists(obj: Object) -> bool:
    """False for a capture, its proxy and its crops."""
    settings = obj.budgeted_gs
    return not (captures.is_capture(obj) or settings.is_proxy or settings.is_surface or crops.is_crop(obj))


def selected(context: Context) -> set[Object]:
    return set(filter(is_artists, context.view_layer.objects.selected))


def lineage(obj: Object | None) -> Iterator[Object]:
    """The object and its ancestors."""
    while obj:
        yield obj
        obj = obj.parent


def boxes(depsgraph: Depsgraph, roots: set[Object] | None = None) -> np.ndarray:
    """(n, 2, 3) in the world, around each mesh at or under `roots`, or around every mesh."""
    found = []
    for owner, mesh_object, matrix in _shown(depsgraph):
        if roots is None or not roots.isdisjoint(lineage(owner)):
            corners = moved(np.array(mesh_object.bound_box), matrix[:3])
            found.append([corners.min(axis=0), corners.max(axis=0)])
    return np.array(found).reshape(-1, 2, 3)


def in_world(depsgraph: Depsgraph, roots: list[Object]) -> list[Triangles]:
    """For each root, one mesh of it, its children and all that they instance."""
    parts: dict[Object, list[tuple[np.ndarray, np.ndarray]]] = {root: [] for root in roots}
    for owner, mesh_object, matrix in _shown(depsgraph):
        if root := next((one for one in lineage(owner) if one in parts), None):
            mesh = triangles_of(mesh_object.data)
            parts[root].append((moved(mesh["positions"], matrix[:3]), mesh["triangles"]))
    return [
        _joined(own or [(_POINT + np.array(root.matrix_world.translation), np.array([[0, 1, 2]]))])
        for root, own in parts.items()
    ]


def fill(mesh: Mesh, surface: calls.ColouredMesh) -> None:
    set_triangles(mesh, surface["positions"], surface["triangles"])
    mesh.shade_flat()
    rgba = np.ones((len(mesh.vertices), 4), np.float32)
    rgba[:, :3] = surface["colours"]
    colours = mesh.color_attributes.new(_COLOURS, "BYTE_COLOR", "POINT")
    colours.data.foreach_set("color_srgb", rgba.reshape(-1))
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = _COLOURS


def _shown(depsgraph: Depsgraph) -> Iterator[tuple[Object, Object, np.ndarray]]:
    """The object that puts each mesh there, the evaluated mesh object, and where it stands."""
    for one in depsgraph.object_instances:
        obj = one.object
        if obj.type == "MESH" and one.show_self and obj.data.polygons and is_artists(obj.original):
            yield (one.parent if one.is_instance else obj).original, obj, np.array(one.matrix_world)


def _joined(parts: list[tuple[np.ndarray, np.ndarray]]) -> Triangles:
    firsts = itertools.accumulate((len(positions) for positions, _ in parts), initial=0)
    return {
        "positions": np.concatenate([positions for positions, _ in parts]),
        "triangles": np.concatenate([triangles + first for (_, triangles), first in zip(parts, firsts, strict=False)]),
    }
