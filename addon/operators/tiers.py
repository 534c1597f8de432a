"""The list of budgets: editing it, exporting a tier for each, and looking at the result."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Object

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, span
from budgeted_gs.service import calls
from budgeted_gs.service.library import Placement
from budgeted_gs.service.payloads import CameraFields, CutBudgetFields, TierOptions, ViewChoice, Views, plain_camera

from .. import cameras, captures, session, settings
from ..paths import absolute, capture_meshes, capture_path
from ..placements import placement_of
from ..properties import FORMATS, QUALITIES
from ..viewport import contents
from .base import Action, CaptureAction, FileChooser

_MOST_PATH_VIEWS = 150


def _chosen_views(context: Context, capture: Object) -> Views:
    """The views that the panel asks for, or the file that holds them."""
    scene = context.scene
    if scene.budgeted_gs.views == "FILE":
        if not scene.budgeted_gs.views_file:
            raise BudgetedError("Choose a camera file for the views")
        return absolute(scene.budgeted_gs.views_file)
    if scene.budgeted_gs.views == "SELECTED":
        selected = [obj for obj in context.view_layer.objects.selected if obj.type == "CAMERA"]
        if not selected:
            raise BudgetedError("Select the cameras to take views from, then the capture")
        return [_view(context, camera, capture) for camera in selected]
    return _path_views(context, capture) if scene.budgeted_gs.views == "PATH" else []


def view_choice(context: Context, capture: Object, placement: Placement) -> ViewChoice:
    views = context.scene.budgeted_gs.views
    seen_from = views.lower() if views in {"GROUND", "AIR", "BOTH"} else "auto"
    up = captures.up_direction(placement.transform)
    return {"views": _chosen_views(context, capture), "seen_from": seen_from, "up": up}


def _view(context: Context, camera: Object, capture: Object) -> CameraFields:
    depsgraph = context.evaluated_depsgraph_get()
    to_world = captures.capture_to_world(capture.evaluated_get(depsgraph))
    return plain_camera(cameras.seen_from(cameras.of_object(camera, depsgraph, context.scene), to_world))


def _path_views(context: Context, capture: Object) -> list[CameraFields]:
    scene, now, views = context.scene, context.scene.frame_current, []
    try:
        for frame in np.unique(np.linspace(scene.frame_start, scene.frame_end, _MOST_PATH_VIEWS).round()):
            scene.frame_set(int(frame))
            views.append(_view(context, scene.camera, capture))
    finally:
        scene.frame_set(now)
    return views


def _budget(context: Context, tier: Any, capture: Object) -> str | CutBudgetFields:
    if tier.kind == "AMOUNT":
        return str(tier.budget)
    views = _path_views(context, capture) if tier.kind == "PATH" else [_view(context, context.scene.camera, capture)]
    scene = context.scene
    return {"cameras": views, "c": settings.render_detail(scene)["c"], "memory": settings.renderer(scene)["memory"]}


class ExportTiers(FileChooser, CaptureAction):
    """Write a smaller copy of the capture for each budget in the list, and a report on their quality"""

    bl_idname = "budgeted_gs.export_tiers"
    bl_label = "Export Tiers"

    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    budgets: StringProperty(description="Such as '25%; 500k'. Empty uses the list", options={"HIDDEN", "SKIP_SAVE"})
    quality: EnumProperty(description="Unset uses the panel's", items=QUALITIES, options={"HIDDEN", "SKIP_SAVE"})
    format: EnumProperty(description="Unset uses the panel's", items=FORMATS, options={"HIDDEN", "SKIP_SAVE"})
    overwrite: BoolProperty(
        name="Replace Existing Files", description="A capture in this file is never replaced", options={"SKIP_SAVE"}
    )
    write_report: BoolProperty(name="Report", description="Measure each tier against the full capture", default=True)

    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        is_given = self.properties.is_property_set("directory", ghost=False)
        return self.execute(context) if is_given else FileChooser.invoke(self, context, event)

    def act(self, context: Context) -> None:
        scene, capture, panel = context.scene, self.capture, context.scene.budgeted_gs
        typed = [budget.strip() for budget in self.budgets.split(";") if budget.strip()]
        budgets = typed or [_budget(context, tier, capture) for tier in panel.tiers]
        if not budgets or not self.directory:
            raise BudgetedError("Add a budget to the list first" if not budgets else "Choose a folder for the tiers")
        placement = placement_of(capture, context.evaluated_depsgraph_get())
        views, renderer = view_choice(context, capture, placement), settings.renderer(scene)
        is_format_given = self.properties.is_property_set("format")
        target = None if panel.target == "NONE" or is_format_given else panel.target
        file_format = self.format if is_format_given else settings.export_format(scene)
        place = panel.place if file_format == "3d-tiles" else ""
        is_on_its_map = file_format == "3d-tiles" and not place.strip() and captures.origin_of(capture.data).any()
        is_baked = panel.bake_transform and not target
        is_baked |= (bool(target) or file_format in {"3d-tiles", "web"}) and not is_on_its_map
        opening = _view(context, scene.camera, capture) if file_format == "web" and scene.camera else None
        options = TierOptions(
            name=bpy.path.clean_name(capture.name),
            preset=self.quality if self.properties.is_property_set("quality") else panel.quality,
            format=file_format,
            target=target,
            sh_degree=panel.sh_degree,
            method=panel.export_method,
            doubles=panel.use_doubles and not target,
            overwrite=self.overwrite,
            report=self.write_report,
        )
        directory, transform = absolute(self.directory), placement.transform if is_baked else None
        sources = list(map(capture_path, capture_meshes()))
        backend, recipe = session.backend(), placement.recipe.plain
        session.state.previewed_tiers.pop(recipe, None)
        contents.refresh()

        def work(progress: Progress) -> calls.ExportedTiers:
            (instance,) = backend.library.exact_instances([placement], span(progress, 0, 0))
            call = calls.ExportTiers(
                instance,
                recipe.path,
                views,
                renderer,
                budgets,
                directory,
                options,
                sources,
                transform,
                placement.colour_matrix,
                place,
                opening,
            )
            return backend.exporting.call(call, progress)

        def remember(result: calls.ExportedTiers) -> None:
            session.state.exports[recipe] = result

        self.run(f"Exporting {capture.name}", work, remember)


class PreviewTier(CaptureAction):
    """Show this tier in the viewport in place of the capture. Renders are not affected"""

    bl_idname = "budgeted_gs.preview_tier"
    bl_label = "Preview Tier"

    index: IntProperty(min=0)

    def act(self, context: Context) -> None:
        recipe, previewed = captures.whole_recipe(self.capture.data), session.state.previewed_tiers
        tiers = session.state.exports[recipe]["tiers"] if recipe in session.state.exports else []
        if self.index >= len(tiers):
            raise BudgetedError("Export the tiers first")
        if previewed.pop(recipe, None) != tiers[self.index]["path"]:
            previewed[recipe] = tiers[self.index]["path"]
        contents.refresh()


class OpenReport(CaptureAction):
    """Open the last export's report in the web browser"""

    bl_idname = "budgeted_gs.open_report"
    bl_label = "Open Report"

    def act(self, context: Context) -> None:
        export = session.state.exports.get(captures.whole_recipe(self.capture.data))
        if not export or not export["report"]:
            raise BudgetedError("Export the tiers first")
        bpy.ops.wm.url_open(url=Path(export["report"]).as_uri())


class AddTier(Action):
    """Add a budget to the list"""

    bl_idname = "budgeted_gs.add_tier"
    bl_label = "Add Tier"
    bl_options = {"UNDO"}

    budget: StringProperty(default="5%", options={"SKIP_SAVE"})

    def act(self, context: Context) -> None:
        panel = context.scene.budgeted_gs
        panel.tiers.add().budget = self.budget
        panel.active_tier = len(panel.tiers) - 1


class RemoveTier(Action):
    """Take the highlighted budget off the list"""

    bl_idname = "budgeted_gs.remove_tier"
    bl_label = "Remove Tier"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return 0 <= context.scene.budgeted_gs.active_tier < len(context.scene.budgeted_gs.tiers)

    def act(self, context: Context) -> None:
        panel = context.scene.budgeted_gs
        panel.tiers.remove(panel.active_tier)
        panel.active_tier = max(panel.active_tier - 1, 0)


CLASSES = (ExportTiers, PreviewTier, OpenReport, AddTier, RemoveTier)
