"""Which captures a viewport shows, worked out once for each change to the scene."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from budgeted_gs.edits import Convex, Delete, Highlight
from budgeted_gs.service.library import Placement, Recipe, StoredEdit, rows

from .. import session, stored_edits
from ..placements import Placed, placed_in
from . import in_front, mesh_depth

_placed: dict[int, list[Placed]] = {}  # by depsgraph


def in_view_layer(depsgraph: bpy.types.Depsgraph) -> list[Placed]:
    key = depsgraph.as_pointer()
    if key not in _placed:
        placed = placed_in(depsgraph)
        marks = {key: _marking_edits(bpy.data.objects[key].data) for key in {one.capture for one in placed}}
        _placed[key] = [
            one._replace(placement=_as_previewed(one.placement, marks[one.capture], depsgraph.scene)) for one in placed
        ]
    return _placed[key]


def in_viewport(context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> list[Placed]:
    """Less what local view, the viewport's own filters and its clipping region hide."""
    shown = []
    for one in in_view_layer(depsgraph):
        owner = bpy.data.objects.get(one.owner)
        in_background_set = owner is not None and context.scene.background_set and owner not in context.scene.objects[:]
        if in_background_set or (owner and owner.visible_get(viewport=context.space_data)):
            shown.append(one)
    planes = clipping_planes(context)
    return shown if planes is None else [one._replace(placement=_clipped(one.placement, planes)) for one in shown]


def clipping_planes(context: bpy.types.Context) -> np.ndarray | None:
    """Those of Alt+B, in the world. Blender uses them only where no render engine draws."""
    view = context.region_data
    if not (view and view.use_clip_planes and context.space_data.shading.type in {"SOLID", "WIREFRAME"}):
        return None
    return np.array(view.clip_planes)[: 6 if view.use_box_clip else 4]


def hiding_edits(mesh: bpy.types.Mesh) -> stored_edits.Edits:
    hidden = stored_edits.selection_of(mesh, "hidden")
    return (StoredEdit(Delete(hidden).text, only_in_viewport=True),) if hidden else ()


def refresh(*_: Any) -> None:
    _placed.clear()
    in_front.forget()
    mesh_depth.forget()


def _marking_edits(mesh: bpy.types.Mesh) -> stored_edits.Edits:
    """What only viewports show: the hidden splats gone, the selection, and a stroke in hand."""
    selection, stroke = stored_edits.selection_of(mesh), session.state.stroke
    texts = [selection and Highlight(selection).text, stroke[1] if stroke and stroke[0] == mesh.session_uid else None]
    return *hiding_edits(mesh), *(StoredEdit(text, only_in_viewport=True) for text in texts if text)


def _clipped(placement: Placement, planes: np.ndarray) -> Placement:
    outside = Delete(~Convex(planes @ placement.transform))
    return replace(placement, edits=(*placement.edits, StoredEdit(outside.text)))


def _as_previewed(placement: Placement, marks: stored_edits.Edits, scene: bpy.types.Scene) -> Placement:
    """The viewport can show the redundancy map or an exported tier in a capture's place."""
    if scene.budgeted_gs.show_redundancy:
        ungraded = Placement(replace(placement.recipe, as_heat_map=True))
        return replace(placement, recipe=ungraded.recipe, colour_matrix=ungraded.colour_matrix)
    recipe = placement.recipe.plain
    if recipe not in session.state.previewed_tiers:
        return replace(placement, edits=placement.edits + marks)
    tier = Recipe(session.state.previewed_tiers[recipe])
    baked = session.state.exports[recipe]["transform"]
    shown = Placement(tier, rows(placement.transform @ np.linalg.inv(baked)) if baked else placement.transform)
    return replace(shown, filter="classic")  # as the viewers that it is made for draw it


HANDLERS = tuple(
    (event, refresh) for event in ("depsgraph_update_post", "frame_change_post", "load_post", "undo_post", "redo_post")
)


def unregister() -> None:
    refresh()
