"""Making the selected splats a capture of their own."""

import uuid
from dataclasses import replace

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from budgeted_gs.edits import Delete
from budgeted_gs.service import calls
from budgeted_gs.transforms import translation

from .. import captures, session, stored_edits
from ..operators.base import add_object, find_again, select_only
from ..placements import placement_of
from .stack import EditAction, push, set_selection, stamped


class SeparateSplats(EditAction):
    """Make the selected splats a capture of their own, to move, animate, instance or export"""

    bl_idname = "budgeted_gs.separate_splats"
    bl_label = "Separate Splats"
    bl_options: set[str] = set()

    def act(self, context: Context) -> None:
        capture, selection, library = self.capture, self.selection, session.backend().library
        placement, key = placement_of(capture, context.evaluated_depsgraph_get()), captures.key_of(capture)
        recipe = placement.recipe.plain
        recipe = replace(recipe, parts=(*recipe.parts, placement.edits + stamped(capture, [Delete(~selection)])))

        def then(made: calls.LoadedTree) -> None:
            whole = find_again(key)
            push(whole, "Separate", [Delete(selection)])
            set_selection(whole, None)
            select_only([_add_part(whole, recipe.parts, np.array(made["bounds"]))])

        self.run("Separating", lambda progress: library.require(recipe, progress), then, is_undone=True)


def _add_part(whole: Object, parts: tuple[stored_edits.Edits, ...], bounds: np.ndarray) -> Object:
    """It stands where it was, unturned and with its origin under it, as a model would."""
    mesh = whole.data.copy()
    data = mesh.budgeted_gs
    data.edits.clear()
    data.parts, data.hidden, data.clearing = "\n".join(map(stored_edits.packed, parts)), "", np.zeros((2, 3))
    captures.set_bounds(mesh, bounds)
    part = add_object(f"{whole.name} Part", mesh)
    mesh.name, part.display_type, part.budgeted_gs.site = part.name, "BOUNDS", uuid.uuid4().hex
    for name in "exposure", "saturation", "tint", "floater_strength", "show_sky":
        setattr(part.budgeted_gs, name, getattr(whole.budgeted_gs, name))
    mesh.transform(Matrix(captures.capture_to_world(whole)))
    corners = np.array([vertex.co for vertex in mesh.vertices])
    part.location = base = np.array([*corners.mean(axis=0)[:2], corners[:, 2].min()])
    mesh.transform(Matrix(translation(-base)))
    return part


CLASSES = (SeparateSplats,)
