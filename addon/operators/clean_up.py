"""Crop shapes and proxy meshes: ordinary objects, parented to their capture."""

from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context
from mathutils import Matrix

from budgeted_gs.progress import Progress
from budgeted_gs.service import calls

from .. import captures, session
from ..render import compositing
from .base import Action, CaptureAction, add_object, find_again, select_only


class AddCrop(CaptureAction):
    """Add a shape that trims the capture. Move, turn and scale it like any object. The source file is not changed"""

    bl_idname = "budgeted_gs.add_crop"
    bl_label = "Add Crop"
    bl_options = {"REGISTER", "UNDO"}

    shape: EnumProperty(name="Shape", items=(("CUBE", "Box", "", "CUBE", 0), ("SPHERE", "Sphere", "", "SPHERE", 1)))
    cut_out: BoolProperty(name="Cut Out", description="Remove what is inside the shape, instead of what is outside")

    def act(self, context: Context) -> None:
        capture = self.capture
        context.view_layer.update()
        corners = captures.world_corners([capture])
        centre, half = corners.mean(axis=0), np.ptp(corners, axis=0) / 2
        size: Any
        if self.cut_out:
            cursor = np.array(context.scene.cursor.location)
            centre, size = cursor if (np.abs(cursor - centre) <= half).all() else centre, [half.max() / 8] * 3
        else:
            size = half * (0.8, 0.8, 1.5) if self.shape == "CUBE" else [0.8 * half.max()] * 3
        crop = add_object("Cut Out" if self.cut_out else "Crop", parent=capture)
        crop.empty_display_type, crop.show_in_front = self.shape, True
        crop.matrix_parent_inverse = capture.matrix_world.inverted_safe()
        crop.location, crop.scale = centre, size
        crop.budgeted_gs.crop = "CUT" if self.cut_out else "KEEP"
        select_only([crop])


class SelectPart(Action):
    """Select this object"""

    bl_idname = "budgeted_gs.select_part"
    bl_label = "Select"
    bl_options = {"UNDO", "INTERNAL"}

    name: StringProperty()

    def act(self, context: Context) -> None:
        select_only(obj for obj in context.view_layer.objects if obj.name == self.name)


class MakeProxy(CaptureAction):
    """Make a coarse mesh of the capture, for objects to snap to and cast shadows on. It is not itself rendered"""

    bl_idname = "budgeted_gs.make_proxy"
    bl_label = "Make Proxy Mesh"
    bl_options = {"UNDO"}

    resolution: IntProperty(
        name="Resolution", description="Faces along the capture's longest side", default=256, min=8, max=512
    )

    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Make")

    def act(self, context: Context) -> None:
        recipe = captures.placement_of(self.capture, context.evaluated_depsgraph_get()).recipe
        key, resolution, backend = captures.key_of(self.capture), self.resolution, session.backend()

        def work(progress: Progress) -> calls.ProxyMesh:
            tree = backend.library.require(recipe, progress)
            return backend.building.call(calls.MakeProxy(tree, resolution), progress)

        self.run("Making the proxy", work, lambda shape: _set_proxy(find_again(key), shape))


def _set_proxy(capture: bpy.types.Object, shape: calls.ProxyMesh) -> None:
    proxy = next((child for child in capture.children if child.budgeted_gs.is_proxy), None)
    if proxy is None:
        name = f"{capture.name} Proxy"
        proxy = add_object(name, bpy.data.meshes.new(name), capture)
        proxy.budgeted_gs.is_proxy = proxy.hide_render = True
        proxy.display_type = "WIRE"
    proxy.data.clear_geometry()
    proxy.data.from_pydata(shape["vertices"].tolist(), [], shape["quads"].tolist())
    proxy.data.transform(Matrix(captures.capture_to_object(capture.data)))
    if compositing.is_set_up(bpy.context.scene):
        compositing.set_up(bpy.context.scene, bpy.context.view_layer)


CLASSES = (AddCrop, SelectPart, MakeProxy)
