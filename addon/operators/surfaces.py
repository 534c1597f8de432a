"""The captures' surface as a mesh: to snap to, and for collisions in other programs."""

from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Object
from mathutils import Matrix

from budgeted_gs.errors import BudgetedError, FileError
from budgeted_gs.progress import Progress, span
from budgeted_gs.service import calls
from budgeted_gs.service.library import Placement

from .. import captures, meshes, session, settings
from ..paths import absolute
from ..placements import placement_of
from .base import (
    Action,
    CaptureAction,
    FileChooser,
    add_object,
    all_placements,
    find_again,
    in_object_mode,
    select_only,
)

_VIEWPOINT_SHARE = 0.04  # of a capture's longest side: the box around the camera or the 3D cursor
_FORMATS = (
    ("GLB", "GLB", "glTF 2.0, with +Y up"),
    ("OBJ", "OBJ", "Wavefront, with +Y up"),
    ("PLY", "PLY", "Stanford, with +Z up"),
)


class Fusing(Action):
    resolution: IntProperty(
        name="Resolution",
        description="Faces along a capture's longest side, far from the meshes, the 3D cursor and the camera",
        default=128,
        min=8,
        max=512,
    )

    def fuse(self, context: Context, placements: list[Placement], then: Callable[[calls.ColouredMesh], None]) -> None:
        backend, renderer = session.backend(), settings.renderer(context.scene)
        foci, resolution = _foci(context), self.resolution

        def work(progress: Progress) -> calls.ColouredMesh:
            instances = backend.library.exact_instances(placements, span(progress, 0, 0.1))
            call = calls.FuseSurface(instances, renderer, foci, resolution)
            surface = backend.building.call(call, span(progress, 0.1, 1))
            if not len(surface["triangles"]):
                raise BudgetedError("The capture has nothing solid enough to make a mesh of")
            return surface

        self.run("Fusing the surface", work, then)


class MakeProxy(Fusing, CaptureAction):
    """Make a mesh of the capture to snap to, fine near the selected meshes (or all), the 3D cursor and the camera"""

    bl_idname = "budgeted_gs.make_proxy"
    bl_label = "Make Proxy Mesh"
    bl_options = {"UNDO"}

    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Make")

    def act(self, context: Context) -> None:
        placement = placement_of(self.capture, context.evaluated_depsgraph_get())
        key, to_object = captures.key_of(self.capture), self.capture.matrix_world.inverted_safe()
        self.fuse(context, [placement], lambda surface: _set_proxy(find_again(key), surface, to_object))


class ExportCollisionMesh(FileChooser, Fusing):
    """Write the captures' surface in world space, fine near the selected meshes (or all), the cursor and the camera"""

    bl_idname = "budgeted_gs.export_collision_mesh"
    bl_label = "Export Collision Mesh"

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.glb;*.obj;*.ply", options={"HIDDEN"})
    format: EnumProperty(name="Format", description="Unless the file's name ends in another", items=_FORMATS)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return in_object_mode(cls, context)

    def invoke(self, context: Context, event: bpy.types.Event) -> set[str]:
        self.filepath = self.filepath or f"collision.{self.format.lower()}"
        return super().invoke(context, event)

    def check(self, context: Context) -> bool:
        """The file browser's name follows the format."""
        before, path = self.filepath, Path(self.filepath)
        if path.name and not before.endswith(("/", "\\")):
            stem = path.stem if path.suffix.lower() in _EXPORTERS else path.name
            self.filepath = str(path.with_name(f"{stem}.{self.format.lower()}"))
        return self.filepath != before

    def act(self, context: Context) -> None:
        path = Path(absolute(self.filepath))
        if not self.filepath or path.is_dir():
            raise BudgetedError("Give the collision mesh a file name")
        if path.suffix.lower() not in _EXPORTERS:
            path = path.with_name(f"{path.name}.{self.format.lower()}")
        placements = all_placements(context)
        if path.exists() and any(_is_part_of(path, Path(one.recipe.path)) for one in placements):
            raise FileError(path, "is a capture, which a collision mesh never replaces")
        self.fuse(context, placements, lambda surface: _export(surface, path))


def _foci(context: Context) -> np.ndarray:
    scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
    boxes = meshes.boxes(depsgraph, meshes.selected(context))
    points = [scene.cursor.location, *([scene.camera.matrix_world.translation] if scene.camera else [])]
    sides = [np.ptp(captures.world_corners([obj]), axis=0).max() for obj in captures.in_scene(scene)]
    reach = _VIEWPOINT_SHARE * min(filter(None, sides), default=1) / 2
    around = np.array(points)[:, None] + np.array([[-reach], [reach]])
    return np.concatenate([boxes if len(boxes) else meshes.boxes(depsgraph), around])


def _set_proxy(capture: Object, surface: calls.ColouredMesh, to_object: Matrix) -> None:
    proxy = next((child for child in capture.children if child.budgeted_gs.is_proxy), None)
    if proxy is None:
        name = f"{capture.name} Proxy"
        proxy = add_object(name, bpy.data.meshes.new(name), capture)
        proxy.budgeted_gs.is_proxy = proxy.hide_render = True
        proxy.display_type = "WIRE"
    if proxy.mode != "OBJECT":
        raise BudgetedError(f"{proxy.name} is being edited")
    meshes.fill(proxy.data, surface)
    proxy.data.transform(to_object)
    if to_object.is_negative:
        proxy.data.flip_normals()


def _is_part_of(path: Path, capture: Path) -> bool:
    return capture.exists() and any(capture.samefile(one) for one in (path, path.parent))


_EXPORTERS: dict[str, Callable[[str], set[str]]] = {
    ".glb": lambda path: bpy.ops.export_scene.gltf(
        filepath=path,
        use_selection=True,
        use_active_scene=True,
        export_normals=False,
        export_animations=False,
        export_vertex_color="ACTIVE",
    ),
    ".obj": lambda path: bpy.ops.wm.obj_export(
        filepath=path, export_selected_objects=True, export_normals=False, export_materials=False, export_colors=True
    ),
    ".ply": lambda path: bpy.ops.wm.ply_export(filepath=path, export_selected_objects=True),
}


def _export(surface: calls.ColouredMesh, path: Path) -> None:
    """The exporters write the selection, so for a moment the surface is an object, and all that is selected."""
    if bpy.context.mode != "OBJECT":
        raise BudgetedError("Export the collision mesh in Object Mode")
    objects, mesh = bpy.context.view_layer.objects, bpy.data.meshes.new("Collision")
    selected, active, obj = list(objects.selected), objects.active, bpy.data.objects.new("Collision", mesh)
    try:
        meshes.fill(mesh, surface)
        bpy.context.scene.collection.objects.link(obj)
        select_only([obj])
        if _EXPORTERS[path.suffix.lower()](str(path)) != {"FINISHED"}:
            raise FileError(path, "cannot be written")
    except (RuntimeError, OSError, AttributeError) as error:  # the last if the glTF add-on is off
        raise FileError(path, f"cannot be written: {str(error).strip().splitlines()[-1]}") from error
    finally:
        bpy.data.batch_remove([obj, mesh])
        select_only(selected)
        objects.active = active


CLASSES = (MakeProxy, ExportCollisionMesh)
