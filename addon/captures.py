"""Capture objects: finding them, and their coordinates."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls
from budgeted_gs.service.library import Recipe
from budgeted_gs.transforms import corners_of, moved

from . import stored_edits
from .paths import capture_path

ObjectKey = tuple[str, str | None]
"""Finds an object in `bpy.data.objects`. Unlike a reference, it is safe to keep across undo."""


def key_of(obj: Object) -> ObjectKey:
    return obj.name, obj.library.filepath if obj.library else None


def is_capture(obj: Object | None) -> bool:
    return obj is not None and obj.original.type == "MESH" and bool(obj.original.data.budgeted_gs_path)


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


def instanced_by(obj: Object) -> Sequence[Object]:
    """The objects of the collection that it instances."""
    return obj.instance_collection.all_objects if obj.instance_type == "COLLECTION" and obj.instance_collection else ()


def blocks_of(capture: Object) -> list[Object]:
    """The capture and the other blocks of its city, which turn and scale with it. Its own copies do not."""
    site, path = capture.budgeted_gs.site, capture_path(capture.data)
    others = (obj for obj in in_scene(bpy.context.scene) if site and obj.budgeted_gs.site == site)
    return [capture, *(obj for obj in others if capture_path(obj.data) != path)]


def describe(mesh: Mesh, path: str, survey: calls.Survey) -> None:
    """Makes `mesh` stand for the capture at `path`."""
    mesh.budgeted_gs_path = path
    mesh.budgeted_gs.origin, mesh.budgeted_gs.blocks = json.dumps(survey["origin"]), "\n".join(survey["blocks"])
    if mesh.budgeted_gs.parts:  # the survey is of the whole that it came from
        set_bounds(mesh, np.array(mesh.budgeted_gs.bounds))
    else:
        mesh.budgeted_gs.clearing = survey["clearing"]
        set_bounds(mesh, survey["bounds"])


def set_bounds(mesh: Mesh, bounds: np.ndarray) -> None:
    low, high = bounds
    high = np.maximum(high, low + 1e-3 * max((high - low).max(), np.abs(low).max() * 1e-2, 1e-3))
    mesh.budgeted_gs.bounds = low, high
    mesh.clear_geometry()
    mesh.from_pydata(corners_of(mesh.budgeted_gs.bounds).tolist(), [], [])


def origin_of(mesh: Mesh) -> np.ndarray:
    try:
        return np.array(json.loads(mesh.budgeted_gs.origin), np.float64).reshape(3)
    except (ValueError, TypeError) as error:
        raise BudgetedError(f"The stored origin of {mesh.name} is damaged: press Reload") from error


def world_corners(objects: Iterable[Object]) -> np.ndarray:
    return np.array([obj.matrix_world @ vertex.co for obj in objects for vertex in obj.data.vertices])


def clearing_corners(capture: Object) -> np.ndarray | None:
    """In the world, of a box over the best open ground of a walk or a room."""
    box = np.array(capture.data.budgeted_gs.clearing)
    return moved(corners_of(box), capture_to_world(capture)[:3]) if box.any() else None


def capture_to_object(mesh: Mesh) -> np.ndarray:
    """The identity, unless Apply Transform or Set Origin has moved the corners. Then the capture follows them."""
    stored, matrix = corners_of(mesh.budgeted_gs.bounds), np.eye(4)
    if len(mesh.vertices) == len(stored):
        now = np.array([vertex.co for vertex in mesh.vertices])
        if not np.array_equal(now, stored):
            matrix[:3] = np.linalg.lstsq(np.column_stack([stored, np.ones(8)]), now, rcond=None)[0].T
    return matrix


def capture_to_world(capture: Object) -> np.ndarray:
    return np.array(capture.matrix_world) @ capture_to_object(capture.original.data)


def up_direction(capture_to_world: Any) -> list[float]:
    """The world's up, in the capture's coordinates."""
    up = np.linalg.pinv(np.array(capture_to_world)[:3, :3])[:, 2]
    return list(up / max(float(np.linalg.norm(up)), 1e-30))


def whole_recipe(mesh: Mesh) -> Recipe:
    """Of its tree before any edits."""
    data = mesh.budgeted_gs
    return Recipe(capture_path(mesh), data.method, stored_edits.parts_of(mesh), blocks=tuple(data.blocks.splitlines()))
