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

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls
from budgeted_gs.service.library import Placement, Recipe, Rows, rows

from . import crops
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
    low, high = np.array(survey["bounds"])
    high = np.maximum(high, low + 1e-3 * max((high - low).max(), np.abs(low).max() * 1e-2, 1e-3))
    mesh.budgeted_gs_path = path
    mesh.budgeted_gs.origin = json.dumps(survey["origin"])
    mesh.budgeted_gs.bounds, mesh.budgeted_gs.blocks = (low, high), "\n".join(survey["blocks"])
    mesh.budgeted_gs.clearing = survey["clearing"]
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


def clearing_corners(capture: Object) -> np.ndarray | None:
    """In the world, of a box over the best open ground of a walk or a room."""
    box = np.array(capture.data.budgeted_gs.clearing)
    return (np.column_stack([corners(box), np.ones(8)]) @ capture_to_world(capture).T)[:, :3] if box.any() else None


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


def up_direction(capture_to_world: Any) -> list[float]:
    """The world's up, in the capture's coordinates."""
    up = np.linalg.pinv(np.array(capture_to_world)[:3, :3])[:, 2]
    return list(up / max(float(np.linalg.norm(up)), 1e-30))


def whole_recipe(mesh: Mesh) -> Recipe:
    """With no clean-up."""
    return Recipe(capture_path(mesh), mesh.budgeted_gs.method, blocks=tuple(mesh.budgeted_gs.blocks.splitlines()))


def placement_of(capture: Object, depsgraph: Depsgraph) -> Placement:
    evaluated, recipe = capture.evaluated_get(depsgraph), _recipe(capture, crops.by_capture(), depsgraph)
    return _placement(evaluated, np.array(evaluated.matrix_world), recipe)


def placements(depsgraph: Depsgraph) -> list[Placed]:
    """Every capture that the depsgraph shows, instances included."""
    if not any_in_file():
        return []
    own: dict[Object, tuple[Placement, Rows]] = {}
    placed, all_crops = [], crops.by_capture()
    for capture, matrix, owner in _shown(depsgraph):
        if capture not in own:
            placement = _placement(capture.evaluated_get(depsgraph), np.eye(4), _recipe(capture, all_crops, depsgraph))
            own[capture] = placement, rows(capture.data.budgeted_gs.bounds)
        if abs(np.linalg.det(matrix)) > 0:  # scaling to zero is a common way to hide
            placement, bounds = own[capture]
            placed.append(
                Placed(replace(placement, transform=rows(matrix @ placement.transform)), key_of(owner), bounds)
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
    by_path = {capture.data.budgeted_gs_path: capture for capture in reversed(captures)}
    for one in depsgraph.object_instances:
        obj = one.object
        if obj.type == "MESH" and one.show_self:
            # Geometry Nodes may instance a capture's mesh alone, under the name of the object that has the nodes.
            capture = (
                obj.original if is_capture(obj) else by_path.get(obj.data.budgeted_gs_path) if one.is_instance else None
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


def _recipe(capture: Object, all_crops: dict[Object, list[Object]], depsgraph: Depsgraph) -> Recipe:
    own = all_crops.get(capture, [])
    shapes = (crops.shape_of(crop, capture_to_object(capture.data), depsgraph) for crop in own)
    filters = {
        "floater_strength": capture.budgeted_gs.floater_strength,
        "without_sky": not capture.budgeted_gs.show_sky,
    }
    return replace(whole_recipe(capture.data), crops=tuple(filter(None, shapes)), **filters)


def _placement(evaluated: Object, matrix: np.ndarray, recipe: Recipe) -> Placement:
    look = evaluated.budgeted_gs
    saturation = look.saturation * np.eye(3) + (1 - look.saturation) * _LUMA
    colour = np.diag(np.array(look.tint) * 2 ** (look.exposure / _DISPLAY_GAMMA)) @ saturation
    return Placement(recipe, rows(matrix @ capture_to_object(evaluated.original.data)), rows(colour))
