"""How many splats a scene needs, and training a capture of that size from photos."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context

from budgeted_gs.budget import parse_count
from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, span
from budgeted_gs.service import calls

from .. import session, settings
from ..paths import absolute
from ..placements import placement_of
from . import importing
from .base import Action, CaptureAction, FileChooser
from .tiers import view_choice


class SuggestBudget(CaptureAction):
    """Measure how the picture improves with the splat count, and add the smallest budget that reaches the quality"""

    bl_idname = "budgeted_gs.suggest_budget"
    bl_label = "Suggest Budget"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        placement = placement_of(self.capture, context.evaluated_depsgraph_get())
        backend, psnr = session.backend(), context.scene.budgeted_gs.wanted_psnr
        views, renderer = view_choice(context, self.capture, placement), settings.renderer(context.scene)
        recipe = placement.recipe.plain

        def work(progress: Progress) -> calls.Suggestion:
            (instance,) = backend.library.exact_instances([placement], span(progress, 0, 0))
            return backend.exporting.call(calls.SuggestBudget(instance, recipe.path, views, renderer, psnr), progress)

        def add_tier(floor: calls.Suggestion) -> None:
            session.state.floors[recipe] = floor
            if floor["budget"]:
                bpy.ops.budgeted_gs.add_tier(budget=str(floor["budget"]))

        self.run(f"Measuring {self.capture.name}", work, add_tier)


class Train(FileChooser, Action):
    """Train a capture from the photos, within the budget, and import it. After Cancel, the same run resumes"""

    bl_idname = "budgeted_gs.train"
    bl_label = "Train"
    bl_options = {"UNDO"}

    filepath: StringProperty(description="The PLY to write", subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default="*.ply", options={"HIDDEN"})
    steps: IntProperty(name="Steps (0 is automatic)", description="0 takes more steps for a larger budget", min=0)
    overwrite: BoolProperty(name="Replace Existing File", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Choose the photos first")
        return bool(context.scene.budgeted_gs.dataset)

    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        self.filepath = "trained.ply"
        return FileChooser.invoke(self, context, event)

    def act(self, context: Context) -> None:
        panel = context.scene.budgeted_gs
        if not self.filepath:
            raise BudgetedError("Choose a file for the trained capture")
        output = bpy.path.ensure_ext(absolute(self.filepath), ".ply")
        call = calls.Train(
            dataset=absolute(panel.dataset),
            budget=None if panel.train_budget.strip().lower() == "auto" else parse_count(panel.train_budget),
            output=output,
            sh_degree=panel.train_sh_degree,
            steps=self.steps or None,
            overwrite=self.overwrite,
            rasterizer=panel.rasterizer,
        )
        worker, survey = session.backend().exporting, importing.surveyor([output], "merge", build=not self.interactive)

        def work(progress: Progress) -> tuple[calls.TrainedCapture, importing.Surveys]:
            return worker.call(call, span(progress, 0, 0.99)), survey(span(progress, 0.99, 1))

        def add(result: tuple[calls.TrainedCapture, importing.Surveys]) -> None:
            session.state.trained = result[0]
            importing.add_captures(result[1], "merge", "SEPARATE", upright=True)

        self.run(f"Training {Path(output).name}", work, add)


CLASSES = (SuggestBudget, Train)
