"""Capture objects, and how a scene's are described to the backend."""

import itertools
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service.library import CropShape, Placement, Recipe, Rows, rows

from .paths import capture_path

_LUMA = np.array([0.2126, 0.7152, 0.0722])
_DISPLAY_GAMMA = 2.2
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))

ObjectKey = tuple[str, str | None]
"""Finds an object in `bpy.data.objects`. Unlike a reference, it is safe to keep across undo."""


class Placed(NamedTuple):
    placement: Placement
    owner: ObjectKey  # the capture, or the object that instances it
    bounds: Rows


def key_of(obj: Object) -> ObjectKey:
    return obj.name, obj.library.filepath if obj.library else None


def is_capture(obj: Object | None) -> bool:
    return obj is not None and obj.type == "MESH" and bool(obj.original.data.budgeted_gs_path)


def active_capture(context: bpy.types.Context) -> Any:
    """The active capture, or the one that the active crop, proxy or camera belongs to, or the scene's only one."""
    obj = context.view_layer.objects.active
    for candidate in (obj, obj and obj.parent):
        if is_capture(candidate):
            return candidate
    scene = context.scene
    key = _only_capture(scene.session_uid, len(scene.objects), len(bpy.data.meshes))
    only = bpy.data.objects.get(key) if key else None
    return only if is_capture(only) else None


@lru_cache(1)
def _only_capture(*unless_these_change: int) -> ObjectKey | None:
    """Every panel and button asks at each redraw, and a scene may have many thousands of objects."""
    found = list(itertools.islice(in_scene(bpy.context.scene), 2))
    return key_of(found[0]) if len(found) == 1 else None


def in_scene(scene: bpy.types.Scene) -> Iterator[Object]:
    return filter(is_capture, scene.objects) if any_in_file() else iter(())


def any_in_file() -> bool:
    return any(mesh.budgeted_gs_path for mesh in bpy.data.meshes)


def blocks_of(capture: Object) -> list[Object]:
    """The capture and the other blocks of its city, which turn and scale with it. Its own copies do not."""
    site, path = capture.budgeted_gs.site, capture_path(capture.data)
    others = (obj for obj in in_scene(bpy.context.scene) if site and obj.budgeted_gs.site == site)
    return [capture, *(obj for obj in others if capture_path(obj.data) != path)]


def describe(mesh: Mesh, path: str, survey: dict[str, Any]) -> None:
    """Makes `mesh` stand for the capture at `path`."""
    low, high = np.array(survey["bounds"])
    high = np.maximum(high, low + 1e-3 * max((high - low).max(), np.abs(low).max() * 1e-2, 1e-3))
    mesh.budgeted_gs_path = path
    mesh.budgeted_gs.origin = json.dumps(survey["origin"])
    mesh.budgeted_gs.bounds = low, high
    mesh.clear_geometry()
    mesh.from_pydata(corners(mesh.budgeted_gs.bounds).tolist(), [], [])


def origin_of(mesh: Mesh) -> np.ndarray:
    try:
        return np.array(json.loads(mesh.budgeted_gs.origin), np.float64).reshape(3)
    except (ValueError, TypeError) as error:
        raise BudgetedError(f"The stored origin of {mesh.name} is damaged: press Reload") from error


def corners(bounds: Any) -> np.ndarray:
    low, high = np.array(bounds)
    return np.asarray(np.where(_CORNERS, high, low))


def world_corners(objects: Iterable[Object]) -> np.ndarray:
    return np.array([obj.matrix_world @ vertex.co for obj in objects for vertex in obj.data.vertices])


def capture_to_object(mesh: Mesh) -> np.ndarray:
    """The identity, unless Apply Transform or Set Origin has moved the corners. Then the capture follows them."""
    stored, matrix = corners(mesh.budgeted_gs.bounds), np.eye(4)
    if len(mesh.vertices) == len(stored):
        now = np.array([vertex.co for vertex in mesh.vertices])
        if not np.array_equal(now, stored):
            matrix[:3] = np.linalg.lstsq(np.column_stack([stored, np.ones(8)]), now, rcond=None)[0].T
    return matrix


def capture_to_world(capture: Object) -> np.ndarray:
    return np.array(capture.matrix_world) @ capture_to_object(capture.original.data)


def crops_of(capture: Object) -> list[Object]:
    return [child for child in capture.children if child.type == "EMPTY" and child.budgeted_gs.crop != "NONE"]


def placement_of(capture: Object, depsgraph: Depsgraph) -> Placement:
    evaluated = capture.evaluated_get(depsgraph)
    return _placement(evaluated, np.array(evaluated.matrix_world), _recipe(capture, depsgraph))


def placements(depsgraph: Depsgraph) -> list[Placed]:
    """Every capture that the depsgraph shows, instances included."""
    if not any_in_file():
        return []
    recipes: dict[ObjectKey, Recipe] = {}
    placed = []
    for obj, matrix, owner in _shown(depsgraph):
        key = key_of(obj.original)
        if key not in recipes:
            recipes[key] = _recipe(obj.original, depsgraph)
        if abs(np.linalg.det(matrix)) > 0:  # scaling to zero is a common way to hide
            bounds = rows(obj.original.data.budgeted_gs.bounds)
            placed.append(Placed(_placement(obj, matrix, recipes[key]), key_of(owner.original), bounds))
    return sorted(placed, key=lambda one: (one.owner[0], one.placement.transform))


def _shown(depsgraph: Depsgraph) -> Iterator[tuple[Object, np.ndarray, Object]]:
    # Walking every instance of a scattered forest takes long, so it is done only where a collection holds a capture.
    instanced = {obj.instance_collection for obj in bpy.data.objects if obj.instance_type == "COLLECTION"} - {None}
    if any(is_capture(obj) for collection in instanced for obj in collection.all_objects):
        for one in depsgraph.object_instances:
            if one.show_self and is_capture(one.object):
                yield one.object, np.array(one.matrix_world), one.parent if one.is_instance else one.object
    else:
        yield from ((obj, np.array(obj.matrix_world), obj) for obj in depsgraph.objects if is_capture(obj))


def _recipe(capture: Object, depsgraph: Depsgraph) -> Recipe:
    crops = []
    for crop in crops_of(capture):
        # Built from the crop's own transform, so that moving the capture leaves the recipe exactly as it was.
        shape = crop.evaluated_get(depsgraph)
        size = np.diag([shape.empty_display_size] * 3 + [1])
        to_object = np.array(shape.matrix_parent_inverse @ shape.matrix_basis) @ size
        if abs(np.linalg.det(to_object)) > 0:
            to_shape = rows(np.linalg.inv(to_object) @ capture_to_object(capture.data))
            kind = "sphere" if crop.empty_display_type == "SPHERE" else "box"
            crops.append(CropShape(kind, to_shape, shape.budgeted_gs.crop == "KEEP"))
    mesh = capture.data
    return Recipe(capture_path(mesh), mesh.budgeted_gs.method, tuple(crops), capture.budgeted_gs.floater_strength)


def _placement(evaluated: Object, matrix: np.ndarray, recipe: Recipe) -> Placement:
    look = evaluated.budgeted_gs
    saturation = look.saturation * np.eye(3) + (1 - look.saturation) * _LUMA
    colour = np.diag(np.array(look.tint) * 2 ** (look.exposure / _DISPLAY_GAMMA)) @ saturation
    return Placement(recipe, rows(matrix @ capture_to_object(evaluated.original.data)), rows(colour))
