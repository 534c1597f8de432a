"""The active capture: its file, its place in the world, and its clean-up."""

from pathlib import Path

from bpy.types import Context, UILayout

from budgeted_gs.errors import CancelledError, FileError

from .. import captures, session
from ..paths import capture_path
from . import widgets
from .widgets import CaptureSidebar


class Capture(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_capture"
    bl_label = "Capture"

    def fill(self, layout: UILayout, context: Context) -> None:
        mesh = captures.active_capture(context).data
        path, backend = capture_path(mesh), session.state.backend
        recipe = captures.whole_recipe(mesh)
        job = backend.library.known(recipe) if backend else None
        row = layout.row(align=True)
        row.label(text=Path(path).name, translate=False)
        row.operator("budgeted_gs.relink", text="", icon="FILEBROWSER")
        row.operator("budgeted_gs.reload", text="", icon="FILE_REFRESH")
        if job and job.error:
            box = layout.box()
            stopped = isinstance(job.error, CancelledError)
            widgets.paragraph(box, context, "Preparing was cancelled" if stopped else str(job.error), "ERROR")
            if Path(path).exists():
                box.operator("budgeted_gs.reload", text="Try Again")
            else:
                box.operator("budgeted_gs.relink")
        elif job and job.succeeded:
            layout.label(text=f"{job.result['splats']:,} splats")
            layout.operator("budgeted_gs.stand_in_capture", icon="USER")
            try:
                recipe.check_blocks(job.result["blocks"])
            except FileError as error:
                widgets.paragraph(layout.box(), context, str(error), "ERROR")
            for note in job.result["notes"]:
                widgets.paragraph(layout, context, note, "INFO")


class Align(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_align"
    bl_parent_id = Capture.bl_idname
    bl_label = "Align"
    bl_options = {"DEFAULT_CLOSED"}

    def fill(self, layout: UILayout, context: Context) -> None:
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        grid.operator("budgeted_gs.set_up_axis", text="Flip").axis = "FLIP"
        grid.operator_menu_enum("budgeted_gs.set_up_axis", "axis", text="Up Axis")
        grid.operator("budgeted_gs.set_ground")
        grid.operator("budgeted_gs.set_scale")


class CleanUp(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_clean_up"
    bl_parent_id = Capture.bl_idname
    bl_label = "Clean Up"
    bl_options = {"DEFAULT_CLOSED"}

    def fill(self, layout: UILayout, context: Context) -> None:
        capture = captures.active_capture(context)
        row = layout.row(align=True)
        row.operator_menu_enum("budgeted_gs.add_crop", "shape", text="Crop To").cut_out = False
        row.operator_menu_enum("budgeted_gs.add_crop", "shape", text="Cut Out").cut_out = True
        for child in capture.children:
            if child.type == "EMPTY" and child.budgeted_gs.is_property_set("crop"):
                row = layout.row(align=True)
                icon = "SPHERE" if child.empty_display_type == "SPHERE" else "CUBE"
                is_active = child == context.active_object
                row.operator("budgeted_gs.select_part", text=child.name, icon=icon, depress=is_active).name = child.name
                row.prop(child.budgeted_gs, "crop", text="")
        layout.prop(capture.budgeted_gs, "floater_strength", text="Floaters")
        layout.prop(capture.budgeted_gs, "show_sky")
        backend, recipe = session.state.backend, captures.placement_of(capture, context.view_layer.depsgraph).recipe
        job = backend.library.known(recipe) if backend and recipe != recipe.uncleaned else None
        if job and job.error:
            widgets.paragraph(layout, context, str(job.error), "ERROR")
        elif job and job.succeeded:
            widgets.figures(layout, {"Left": f"{job.result['splats']:,} splats"})


class Colour(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_colour"
    bl_parent_id = Capture.bl_idname
    bl_label = "Color"
    bl_options = {"DEFAULT_CLOSED"}

    def fill(self, layout: UILayout, context: Context) -> None:
        layout.use_property_decorate = True
        for name in ("exposure", "saturation", "tint"):
            layout.prop(captures.active_capture(context).budgeted_gs, name)


CLASSES = (Capture, Align, CleanUp, Colour)
