"""The operators that act on the selected splats."""

from dataclasses import replace

import bpy
from bpy.props import FloatProperty, FloatVectorProperty
from bpy.types import Context, Object

from budgeted_gs.edits import Delete, Edit, Recolour, from_text
from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls

from .. import captures, settings, stored_edits
from ..operators.base import select_only
from .stack import EditAction, push, push_graft, required, set_selection


class DeleteSplats(EditAction):
    """Remove the selected splats from renders and exports. The source file is not changed"""

    bl_idname = "budgeted_gs.delete_splats"
    bl_label = "Delete Splats"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        push(self.capture, "Delete", [Delete(self.selection)])
        set_selection(self.capture, None)


class HideSplats(EditAction):
    """Hide the selected splats in the viewport, where no tool can touch them. They still render"""

    bl_idname = "budgeted_gs.hide_splats"
    bl_label = "Hide Splats"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        selection = required(stored_edits.selection_of(self.capture.data))
        hidden = stored_edits.selection_of(self.capture.data, "hidden")
        set_selection(self.capture, hidden | selection if hidden else selection, "hidden")
        set_selection(self.capture, None)


class RevealSplats(EditAction):
    """Show the hidden splats again"""

    bl_idname = "budgeted_gs.reveal_splats"
    bl_label = "Reveal Splats"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        set_selection(self.capture, stored_edits.shown_selection(self.capture.data))
        set_selection(self.capture, None, "hidden")


class GradeSplats(EditAction):
    """Change the brightness and color of the selected splats"""

    bl_idname = "budgeted_gs.grade_splats"
    bl_label = "Grade Selection"

    exposure: FloatProperty(name="Exposure", description="In stops", min=-10, max=10, soft_min=-3, soft_max=3)
    saturation: FloatProperty(name="Saturation", default=1, min=0, max=4)
    tint: FloatVectorProperty(name="Tint", default=(1, 1, 1), min=0, max=4, soft_max=1, subtype="COLOR_GAMMA")

    def act(self, context: Context) -> None:
        push(self.capture, "Grade", [Recolour.graded(self.selection, self.exposure, self.saturation, self.tint)])
        set_selection(self.capture, None)


def _just_separated_from(context: Context, part: Object) -> Object | None:
    recipe = captures.whole_recipe(part.data)
    if part.data.budgeted_gs.edits or not recipe.parts:
        return None
    wanted = replace(recipe, parts=recipe.parts[:-1])
    return next((obj for obj in captures.in_scene(context.scene) if captures.whole_recipe(obj.data) == wanted), None)


class Patch(EditAction):
    """Fill the hole under what was last deleted or separated with a copy of the ground nearby. A selection is deleted
    first"""

    bl_idname = "budgeted_gs.patch"
    bl_label = "Patch"
    bl_options: set[str] = set()

    def act(self, context: Context) -> None:
        if stored_edits.selection_of(self.capture.data):
            bpy.ops.budgeted_gs.delete_splats("EXEC_DEFAULT", self.interactive)  # with an undo step of its own
        elif whole := _just_separated_from(context, self.capture):
            select_only([whole])
        capture = self.capture
        # A patch or a clone deletes too, but has left no hole.
        steps = [stored_edits.unpacked(step.edits) for step in capture.data.budgeted_gs.edits if step.use]
        holes = [n for n, own in enumerate(steps) if [type(from_text(one.text, Edit)) for one in own] == [Delete]]
        if not holes:
            raise BudgetedError("Delete an object first: Patch fills the hole that it leaves")
        deletion, renderer = sum(map(len, steps[: holes[-1]])), settings.renderer(context.scene)
        up = captures.up_direction(captures.capture_to_world(capture))
        self.ask(
            lambda instance: calls.PatchHole(instance, deletion, up, renderer),
            lambda capture, texts: push_graft(capture, "Patch", texts),
        )


CLASSES = (DeleteSplats, HideSplats, RevealSplats, GradeSplats, Patch)
