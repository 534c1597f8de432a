"""Editing the active capture: its selection, its edits, its crops and its colour."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Context, UILayout

from .. import captures, crops, session
from ..placements import edited_placement
from . import widgets
from .widgets import CaptureSidebar

_TOOLS = {
    "select_object": "RESTRICT_SELECT_OFF",
    "select_box": "SELECT_SET",
    "select_lasso": "GP_SELECT_STROKES",
    "select_brush": "ANTIALIASED",
    "select_color": "EYEDROPPER",
    "paint": "BRUSH_DATA",
    "clone": "DUPLICATE",
}
_SHAPES = {"CUBE": "Box", "SPHERE": "Sphere"}


class SelectMenu(bpy.types.Menu):
    bl_idname = "BUDGETED_GS_MT_select"
    bl_label = "Select"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator_enum("budgeted_gs.select_all", "action")
        layout.separator()
        layout.operator("budgeted_gs.resize_selection", text="Grow").grow = True
        layout.operator("budgeted_gs.resize_selection", text="Shrink").grow = False
        layout.separator()
        for name in "color", "size", "opacity":
            layout.operator(f"budgeted_gs.select_{name}", text=f"By {name.title()}")
        layout.separator()
        layout.operator("budgeted_gs.hide_splats", text="Hide")
        layout.operator("budgeted_gs.reveal_splats", text="Reveal")
        layout.operator("budgeted_gs.grade_splats", text="Grade")


class Edit(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_edit"
    bl_label = "Edit"

    def draw_header_preset(self, context: Context) -> None:
        capture = captures.active_capture(context)
        data, counts = capture.data.budgeted_gs, session.state.counts.get(captures.key_of(capture))
        if data.selection:
            self.layout.label(text=f"{counts['highlighted']:,} selected" if counts else "Counting", translate=False)
        elif data.hidden:
            self.layout.label(text="Some hidden")

    def fill(self, layout: UILayout, context: Context) -> None:
        active = context.workspace.tools.from_space_view3d_mode(context.mode)
        column = layout.column()
        row = column.row(align=True)
        for name, icon in _TOOLS.items():
            tool = f"budgeted_gs.{name}"
            row.operator(
                "wm.tool_set_by_id", text="", icon=icon, depress=bool(active) and active.idname == tool
            ).name = tool
        row.menu(SelectMenu.bl_idname)
        row = column.row(align=True)
        row.operator("budgeted_gs.delete_splats", text="Delete")
        row.operator("budgeted_gs.patch")
        row.operator("budgeted_gs.separate_splats", text="Separate")
        capture, backend = captures.active_capture(context), session.state.backend
        job = backend.library.known(captures.whole_recipe(capture.data)) if backend else None
        if job and job.succeeded and (warning := edited_placement(capture.data).stale_warning(job.result)):
            box = layout.box()
            widgets.paragraph(box, context, warning, "ERROR")
            box.operator("budgeted_gs.keep_edits")


class EditList(bpy.types.UIList):
    bl_idname = "BUDGETED_GS_UL_edits"

    def draw_item(
        self, context: Context, layout: UILayout, data: Any, step: Any, icon: int, active: Any, name: str
    ) -> None:
        layout.prop(step, "name", text="", emboss=False)
        layout.prop(step, "use", text="", icon="CHECKBOX_HLT" if step.use else "CHECKBOX_DEHLT", emboss=False)


class Steps(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_edits"
    bl_parent_id = Edit.bl_idname
    bl_label = "Edits So Far"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and bool(captures.active_capture(context).data.budgeted_gs.edits)

    def fill(self, layout: UILayout, context: Context) -> None:
        data, row = captures.active_capture(context).data.budgeted_gs, layout.row()
        row.template_list(EditList.bl_idname, "", data, "edits", data, "active_edit", rows=3)
        row.operator("budgeted_gs.remove_edit", text="", icon="REMOVE")


class AddCropMenu(bpy.types.Menu):
    bl_idname = "BUDGETED_GS_MT_add_crop"
    bl_label = "Add Crop"

    def draw(self, context: Context) -> None:
        for verb, cut_out in ("Keep", False), ("Remove", True):
            for shape, name in _SHAPES.items():
                crop = self.layout.operator("budgeted_gs.add_crop", text=f"{verb} What Is in a {name}", icon=shape)
                crop.shape, crop.cut_out = shape, cut_out
            text = f"{verb} What Is in the Selected Mesh"
            self.layout.operator("budgeted_gs.crop_with_mesh", text=text, icon="MESH_ICOSPHERE").cut_out = cut_out
            if not cut_out:
                self.layout.separator()


class CleanUp(CaptureSidebar):
    bl_idname = "BUDGETED_GS_PT_clean_up"
    bl_parent_id = Edit.bl_idname
    bl_label = "Crops, Floaters and Color"
    bl_options = {"DEFAULT_CLOSED"}

    def fill(self, layout: UILayout, context: Context) -> None:
        capture = captures.active_capture(context)
        layout.menu(AddCropMenu.bl_idname, icon="ADD")
        for child in filter(crops.is_crop, capture.children):
            row, is_active = layout.row(align=True), child == context.active_object
            icon = (
                "MESH_ICOSPHERE"
                if child.type == "MESH"
                else "SPHERE"
                if child.empty_display_type == "SPHERE"
                else "CUBE"
            )
            row.operator("budgeted_gs.select_part", text=child.name, icon=icon, depress=is_active).name = child.name
            row.prop(child.budgeted_gs, "crop", text="")
            if is_active:
                layout.prop(child.budgeted_gs, "crop_softness")
        layout.prop(capture.budgeted_gs, "floater_strength", text="Floaters")
        backend, recipe = session.state.backend, replace(captures.whole_recipe(capture.data), finds_floaters=True)
        if (search := backend and backend.library.known(recipe)) and search.error:
            widgets.paragraph(layout, context, f"Floaters are still shown. {search.error}", "ERROR")
            layout.operator("budgeted_gs.reload", text="Try Again")
        layout.prop(capture.budgeted_gs, "show_sky")
        if counts := session.state.counts.get(captures.key_of(capture)):
            widgets.figures(layout, {"Showing": f"{counts['splats']:,} splats"})
        layout.use_property_decorate = True
        for name in ("exposure", "saturation", "tint"):
            layout.prop(capture.budgeted_gs, name)


CLASSES = (SelectMenu, Edit, EditList, Steps, AddCropMenu, CleanUp)
