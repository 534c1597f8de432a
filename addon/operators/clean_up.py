"""Crop shapes: ordinary objects, parented to their capture."""

from typing import Any

import numpy as np
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context

from .. import captures
from .base import Action, CaptureAction, add_object, select_only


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


CLASSES = (AddCrop, SelectPart)
