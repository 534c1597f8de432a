"""A capture's list of edits, and what the tools that add to it share."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Object

from budgeted_gs.edits import Edit, Highlight, Selection, from_text
from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.service import calls
from budgeted_gs.service.calls import Result
from budgeted_gs.service.library import StoredEdit
from budgeted_gs.service.payloads import Counts, InstanceFields

from .. import captures, session, stored_edits
from ..operators.base import CaptureAction, find_again
from ..placements import placement_of
from ..properties import ObjectSettings
from ..viewport import contents


def loaded_tree(capture: Object) -> calls.LoadedTree:
    """A script waits for it, but an artist is told."""
    library, recipe = session.backend().library, captures.whole_recipe(capture.data)
    if not (bpy.app.background or library.request(recipe).finished):
        raise BudgetedError(f"{capture.name} is still being prepared")
    return library.require(recipe, silent)


def stamped(capture: Object, edits: Iterable[Edit]) -> stored_edits.Edits:
    made = loaded_tree(capture)
    return tuple(StoredEdit(edit.text, tuple(made["origin"]), made["mark"]) for edit in edits)


def push(capture: Object, name: str, edits: Iterable[Edit]) -> None:
    data, line = capture.data.budgeted_gs, stored_edits.packed(stamped(capture, edits))
    step = data.edits.add()
    step.name, step.edits, data.active_edit = name, line, len(data.edits) - 1


def push_graft(capture: Object, name: str, texts: list[str]) -> None:
    """The old ground's deletion, which spares what is hidden, and the new ground."""
    old, new = (from_text(text, Edit) for text in texts)
    hidden = stored_edits.selection_of(capture.data, "hidden")
    push(capture, name, [replace(old, selection=old.selection - hidden) if hidden else old, new])


def set_selection(capture: Object, selection: Selection | None, name: str = "selection") -> None:
    setattr(capture.data.budgeted_gs, name, selection.text if selection else "")


def required(selection: Selection | None) -> Selection:
    if not selection:
        raise BudgetedError("Select some splats first")
    return selection


def counts(capture: Object) -> Counts:
    """For scripts, which wait for it. A viewport's picture brings its own."""
    backend, placement = session.backend(), placement_of(capture, bpy.context.evaluated_depsgraph_get())
    selection = stored_edits.shown_selection(capture.data)
    marks = (StoredEdit(Highlight(selection).text),) if selection else ()
    (instance,) = backend.library.exact_instances([replace(placement, edits=placement.edits + marks)], silent)
    return backend.drawing.call(calls.CountSplats(instance))


class EditAction(CaptureAction):
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("A linked capture cannot be edited, nor any outside Object Mode")
        return context.mode == "OBJECT" and captures.active_capture(context).data.library is None

    @property
    def selection(self) -> Selection:
        return required(stored_edits.shown_selection(self.capture.data))

    def ask(
        self,
        call: Callable[[InstanceFields], calls.Call[Result]],
        then: Callable[[Object, Result], object],
        *,
        as_shown: bool = False,
    ) -> None:
        """Asks the backend about the capture, less what is hidden if `as_shown`. The answer brings an undo step."""
        capture, backend = self.capture, session.backend()
        placement = placement_of(capture, bpy.context.evaluated_depsgraph_get())
        if as_shown:
            placement = replace(placement, edits=placement.edits + contents.hiding_edits(capture.data))
        key = captures.key_of(capture)

        def work(progress: Progress) -> Result:
            (instance,) = backend.library.exact_instances([placement], progress)
            return backend.drawing.call(call(instance), progress)

        self.run(self.bl_label, work, lambda result: then(find_again(key), result), is_undone=True)


class AddEdit(EditAction):
    """Add an edit that a script has made with budgeted_gs.edits"""

    bl_idname = "budgeted_gs.add_edit"
    bl_label = "Add Edit"
    bl_options = {"UNDO", "INTERNAL"}

    edit: StringProperty(description="The text of an edit, in the capture's coordinates")
    name: StringProperty(default="Edit")

    def act(self, context: Context) -> None:
        push(self.capture, self.name, [from_text(self.edit, Edit)])


class RemoveEdit(EditAction):
    """Take the highlighted edit off the list, which undoes it alone"""

    bl_idname = "budgeted_gs.remove_edit"
    bl_label = "Remove Edit"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        data = self.capture.data.budgeted_gs
        if not 0 <= data.active_edit < len(data.edits):
            raise BudgetedError("No edit is highlighted")
        data.edits.remove(data.active_edit)
        data.active_edit = max(data.active_edit - 1, 0)


class KeepEdits(EditAction):
    """Take the edits to be right for the capture's file as it now is, and stop warning"""

    bl_idname = "budgeted_gs.keep_edits"
    bl_label = "Keep Edits"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        data, mark = self.capture.data.budgeted_gs, loaded_tree(self.capture)["mark"]

        def accepted(line: str) -> str:
            return stored_edits.packed(tuple(edit._replace(source=mark) for edit in stored_edits.unpacked(line)))

        data.parts = "\n".join(map(accepted, data.parts.splitlines()))
        for step in data.edits:
            step.edits = accepted(step.edits)


CLASSES = (AddEdit, RemoveEdit, KeepEdits)


def register() -> None:
    # As plain Python properties, they are never read by Blender itself, which would have to wait for them.
    ObjectSettings.splat_count = property(lambda self: counts(self.id_data)["splats"])
    ObjectSettings.selected_count = property(lambda self: counts(self.id_data)["highlighted"])
