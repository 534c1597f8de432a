"""Where a scene's captures stand and how they look, as the backend is told it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from budgeted_gs.crops import crop_edits
from budgeted_gs.edits.actions import grading
from budgeted_gs.progress import Progress, silent
from budgeted_gs.service.library import Placement, Rows, StoredEdit, rows
from budgeted_gs.service.payloads import InstanceFields
from budgeted_gs.transforms import scale_of

from . import crops, session, stored_edits
from .captures import ObjectKey, any_in_file, capture_to_object, capture_to_world, is_capture, key_of, whole_recipe


class Placed(NamedTuple):
    placement: Placement
    owner: ObjectKey  # the capture, or the object that instances it
    bounds: Rows
    capture: ObjectKey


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


def placed_in(depsgraph: Depsgraph) -> list[Placed]:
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


def exact_instances(placed: list[Placed], progress: Progress = silent) -> list[InstanceFields]:
    """Waits for their trees."""
    return session.backend().library.exact_instances([one.placement for one in placed], progress)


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
