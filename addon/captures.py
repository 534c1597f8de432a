"""Capture objects, and how a scene's are described to the backend."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from budgeted_gs.crops import crop_edits
from budgeted_gs.edits.actions import grading
from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls
from budgeted_gs.service.library import Placement, Recipe, Rows, StoredEdit, rows
from budgeted_gs.transforms import corners_of, moved, scale_of

from . import crops, stored_edits
from .paths import capture_path

ObjectKey = tuple[str, str | None]
"""Finds an object in `bpy.data.objects`. Unlike a reference, it is safe to keep across undo."""


class Placed(NamedTuple):
    placement: Placement
    owner: ObjectKey  # the capture, or the object that instances it
    bounds: Rows
    capture: ObjectKey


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


def edited_placement(mesh: Mesh) -> Placement:
    """With nothing that belongs to an object: no transform, crops, filters or grading."""
    return Placement(whole_recipe(mesh), edits=stored_edits.edits_of(mesh))


def placement_of(capture: Object, depsgraph: Depsgraph) -> Placement:
    own = _placement(capture, crops.by_capture(), depsgraph)
    return replace(own, transform=rows(np.array(capture.evaluated_get(depsgraph).matrix_world) @ own.transform))


def crop_texts(capture: Object, own_crops: list[Object], depsgraph: Depsgraph) -> list[str]:
    scale = scale_of(capture_to_world(capture.evaluated_get(depsgraph))) if own_crops else 1.0
    shapes = (crops.shape_of(crop, capture_to_object(capture.data), scale, depsgraph) for crop in own_crops)
    return [edit.text for edit in crop_edits(list(filter(None, shapes)))]


def placements(depsgraph: Depsgraph) -> list[Placed]:
    """Every capture that the depsgraph shows, instances included."""
    if not any_in_file():
        return []
    own: dict[Object, tuple[Placement, Rows]] = {}
    placed, all_crops = [], crops.by_capture()
    for capture, matrix, owner in _shown(depsgraph):
        if capture not in own:
            own[capture] = _placement(capture, all_crops, depsgraph), rows(capture.data.budgeted_gs.bounds)
        if abs(np.linalg.det(matrix)) > 0:  # scaling to zero is a common way to hide
            placement, bounds = own[capture]
            placed.append(
                Placed(
                    replace(placement, transform=rows(matrix @ placement.transform)),
                    key_of(owner),
                    bounds,
                    key_of(capture),
                )
            )
    return sorted(placed, key=lambda one: (one.owner[0], one.placement.transform))


def _shown(depsgraph: Depsgraph) -> Iterator[tuple[Object, np.ndarray, Object]]:
    """Each capture, where it stands, and the object that puts it there."""
    captures = [obj for obj in bpy.data.objects if is_capture(obj)]
    if not _may_be_instanced(captures):  # walking every instance of a scattered forest takes long
        yield from (
            (obj.original, np.array(obj.matrix_world), obj.original) for obj in depsgraph.objects if is_capture(obj)
        )
        return
    by_source = {_source_of(capture.data): capture for capture in reversed(captures)}
    for one in depsgraph.object_instances:
        obj = one.object
        if obj.type == "MESH" and one.show_self:
            # Geometry Nodes may instance a capture's mesh alone, under the name of the object that has the nodes.
            capture = (
                obj.original if is_capture(obj) else by_source.get(_source_of(obj.data)) if one.is_instance else None
            )
            if capture and (one.is_instance or not _is_only_instancer(obj)):
                yield capture, np.array(one.matrix_world), (one.parent if one.is_instance else obj).original


def _is_only_instancer(evaluated: Object) -> bool:
    """Nodes on a capture itself may have replaced its corners with instances of them."""
    return any(modifier.type == "NODES" for modifier in evaluated.modifiers) and not evaluated.data.vertices


def _may_be_instanced(captures: list[Object]) -> bool:
    """By a parent's vertices or faces, or by whatever refers to a capture or to a collection around one."""
    around = set(captures)
    for capture in captures:
        ancestor = capture.parent
        while ancestor and ancestor.instance_type == "NONE":
            ancestor = ancestor.parent
        if ancestor or capture.modifiers:
            return True
    holders = {one for one in bpy.data.collections if not around.isdisjoint(one.all_objects)}
    for used, users in bpy.data.user_map(
        subset=around | holders, value_types={"OBJECT", "NODETREE", "PARTICLE"}
    ).items():
        if any(used in holders or not isinstance(user, Object) or user.modifiers for user in users):
            return True
    return False


def _source_of(mesh: Mesh) -> tuple[str, str, tuple[StoredEdit, ...]] | None:
    """It tells captures' meshes apart, even as the copies that Geometry Nodes make."""
    path = mesh.budgeted_gs_path
    return (path, mesh.budgeted_gs.parts, stored_edits.edits_of(mesh)) if path else None


def _placement(capture: Object, all_crops: dict[Object, list[Object]], depsgraph: Depsgraph) -> Placement:
    """In the object's own space."""
    own, look = edited_placement(capture.data), capture.evaluated_get(depsgraph).budgeted_gs
    strength = capture.budgeted_gs.floater_strength
    return Placement(
        replace(own.recipe, finds_floaters=strength > 0),
        rows(capture_to_object(capture.data)),
        rows(grading(look.exposure, look.saturation, look.tint)),
        edits=(*own.edits, *map(StoredEdit, crop_texts(capture, all_crops.get(capture, []), depsgraph))),
        floater_strength=strength,
        without_sky=not capture.budgeted_gs.show_sky,
    )
