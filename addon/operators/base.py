"""What the operators share."""

from collections.abc import Callable, Iterable
from typing import Any

import bpy
from bpy.types import Context, Object

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.service.calls import Result
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.library import Placement

from .. import captures, session
from ..placements import placed_in


class Action(bpy.types.Operator):
    """Implements `act`. A `BudgetedError` becomes the operator's report."""

    outlives_file = False

    def act(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> set[str]:
        session.state.problem = ""
        try:
            self.act(context)
        except BudgetedError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        session.redraw_viewports()
        return {"FINISHED"}

    @property
    def interactive(self) -> bool:
        return self.options.is_invoke and not bpy.app.background

    def run(
        self, title: str, work: Callable[[Progress], Result], then: Callable[[Result], object], is_undone: bool = False
    ) -> None:
        """From the interface, in the background; from a script, at once.

        `work` must not touch Blender. By the time of `then`, the operator is gone and any object may be. An
        operator that changes nothing until then leaves UNDO out of its options, and says here that it `is_undone`.
        """
        if not self.interactive:
            then(work(silent))
            return
        undo_step = self.bl_label if is_undone or "UNDO" in self.bl_options else None

        def conclude(result: Result) -> None:
            then(result)
            if undo_step:
                bpy.ops.ed.undo_push(message=undo_step)

        (session.machine_jobs if self.outlives_file else session.state.jobs)[Job(title, work)] = conclude
        session.watch()


class CaptureAction(Action):
    """Needs a capture to work on."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Select a capture")
        return captures.active_capture(context) is not None

    @property
    def capture(self) -> Any:
        return captures.active_capture(bpy.context)


class FileChooser:
    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def find_again(key: captures.ObjectKey) -> Object:
    obj = bpy.data.objects.get(key)
    if not captures.is_capture(obj):
        raise BudgetedError(f"{key[0]} was deleted or renamed before the job finished")
    return obj


def add_object(name: str, data: Any = None, parent: Object | None = None) -> Object:
    obj = bpy.data.objects.new(name, data)
    obj.parent = parent
    bpy.context.view_layer.active_layer_collection.collection.objects.link(obj)
    return obj


def select_only(objects: Iterable[Object]) -> None:
    """The last becomes active. An artist who has gone into another mode meanwhile is left alone."""
    view_layer = bpy.context.view_layer
    view_layer.update()
    if view_layer.objects.active and view_layer.objects.active.mode != "OBJECT":
        return
    for obj in list(view_layer.objects.selected):
        obj.select_set(False)
    for obj in objects:
        obj.select_set(True)
        view_layer.objects.active = obj


def in_object_mode(operator: type[Action], context: Context) -> bool:
    operator.poll_message_set("Go to Object Mode")
    return context.mode == "OBJECT"


def all_placements(context: Context) -> list[Placement]:
    if placed := placed_in(context.evaluated_depsgraph_get()):
        return [one.placement for one in placed]
    raise BudgetedError("The scene shows no capture")
