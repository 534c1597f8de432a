"""Standing things on the captures, and their surface as a mesh."""

from bpy.types import Context, UILayout

from .widgets import Sidebar


class Surface(Sidebar):
    bl_idname = "BUDGETED_GS_PT_surface"
    bl_label = "Surface"
    bl_options = {"DEFAULT_CLOSED"}

    def fill(self, layout: UILayout, context: Context) -> None:
        row = layout.row(align=True)
        row.operator("budgeted_gs.drop_to_ground", icon="TRIA_DOWN_BAR").tilt = False
        row.operator("budgeted_gs.drop_to_ground", text="", icon="ORIENTATION_NORMAL").tilt = True
        layout.operator("budgeted_gs.make_proxy", icon="MESH_GRID")
        layout.operator("budgeted_gs.export_collision_mesh", icon="EXPORT")


CLASSES = (Surface,)
