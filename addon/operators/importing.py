"""Bringing captures in, and pointing them at other files."""

import itertools
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Object
from mathutils import Matrix, Vector

from budgeted_gs.errors import BudgetedError
from budgeted_gs.naming import capture_name
from budgeted_gs.progress import Progress, nth
from budgeted_gs.series import are_blocks_of_one_site, are_numbered_alike
from budgeted_gs.service import calls
from budgeted_gs.service.library import Recipe
from budgeted_gs.service.payloads import CameraFields
from budgeted_gs.transforms import translation

from .. import captures, session
from ..paths import absolute, capture_path
from ..properties import METHODS
from ..viewport import framing
from . import camera_paths
from .base import Action, CaptureAction, FileChooser, add_object, find_again, select_only

if TYPE_CHECKING:
    from budgeted_gs.tree.layout import Method

_SUFFIXES = (
    ".ply",
    ".spz",
    ".splat",
    ".ksplat",
    ".sog",
    ".json",
    ".factree",
    ".glb",
    ".usd",
    ".usda",
    ".usdc",
    ".usdz",
    ".lcc",
)
_FILTER = ";".join(f"*{suffix}" for suffix in _SUFFIXES)
_SAME_CITY_METRES = 100_000
_DEMO_FRAMES = 120

Surveys = dict[str, calls.Survey]


def surveyor(paths: list[str], method: "Method", *, build: bool) -> Callable[[Progress], Surveys]:
    backend = session.backend()

    def work(progress: Progress) -> Surveys:
        surveys = {}
        backend.library.notice_changes()
        for index, path in enumerate(paths):
            part = nth(progress, index, len(paths))
            backend.library.forget_failures(path)
            if len(paths) == 1:  # the build need not wait for the survey
                backend.library.request(Recipe(path, method))
            surveys[path] = backend.errands.call(calls.SurveyCapture(path), part)
            if build:
                backend.library.request(Recipe(path, method)).wait(part)
        return surveys

    return work


def add_captures(surveys: Surveys, method: "Method", placing: str, upright: bool) -> list[Object]:
    added: list[Object] = []
    for path, survey in surveys.items():
        anchor = _anchor(path, survey, added, placing)
        name = capture_name(path)
        capture = add_object(name, bpy.data.meshes.new(name))
        capture.display_type = "BOUNDS"
        captures.describe(capture.data, path, survey)
        capture.data.budgeted_gs.method = method
        capture.budgeted_gs.site = anchor.budgeted_gs.site if anchor else uuid.uuid4().hex
        if anchor:
            offset = translation(np.array(survey["origin"]) - captures.origin_of(anchor.data))
            capture.matrix_world = Matrix(captures.capture_to_world(anchor) @ offset)
        elif upright:
            capture.matrix_world = Vector(survey["up"]).rotation_difference((0, 0, 1)).to_matrix().to_4x4()
        if not bpy.app.background:
            session.state.sketches[path] = {**survey}
            session.watch(session.backend().library.request(Recipe(path, method)))
        added.append(capture)
    select_only(added)
    framing.frame(captures.world_corners(added))
    if upright and (survey := next(iter(surveys.values())))["first_view"]:  # from outside, it would show only smears
        framing.stand_in(added[0], survey["first_view"], survey["eye_height"])
    tiers = bpy.context.scene.budgeted_gs.tiers
    for budget in () if tiers else ("25%", "10%"):
        tiers.add().budget = budget
    return added


def _anchor(path: str, survey: calls.Survey, added: list[Object], placing: str) -> Object | None:
    """The capture that the new one is another block of."""
    if placing == "SEPARATE":
        return None
    if placing == "ACTIVE":
        return added[0] if added else captures.active_capture(bpy.context)
    origin = np.array(survey["origin"])
    for other in itertools.chain(added, captures.in_scene(bpy.context.scene)):
        other_origin, other_path = captures.origin_of(other.data), capture_path(other.data)
        if origin.any() and other_origin.any():
            belongs = bool(np.linalg.norm(origin - other_origin) < _SAME_CITY_METRES)
        elif are_numbered_alike(path, other_path):
            bounds = np.array(survey["bounds"]), np.array(other.data.budgeted_gs.bounds)
            belongs = are_blocks_of_one_site(path, other_path, *bounds, chosen_together=other in added)
        else:
            belongs = other in added
        if belongs:
            return other
    return None


class ImportCapture(FileChooser, Action):
    """Import Gaussian splat captures of any size"""

    bl_idname = "budgeted_gs.import_capture"
    bl_label = "Import Capture"
    bl_options = {"UNDO", "PRESET"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE", "SKIP_PRESET"})
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE", "SKIP_PRESET"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE", "SKIP_PRESET"})
    filter_glob: StringProperty(default=_FILTER, options={"HIDDEN"})
    upright: BoolProperty(
        name="Stand Upright", description="Turn the capture so that its ground is level", default=True
    )
    placing: EnumProperty(
        name="Line Up",
        items=(
            ("AUTO", "Blocks of One City", "Line up files that are imported together, or are neighbouring blocks"),
            ("ACTIVE", "With Active Capture", "The new files share the active capture's coordinates"),
            ("SEPARATE", "Nothing", "Each file stands by itself"),
        ),
    )
    method: EnumProperty(name="Tree", items=METHODS)

    def invoke(self, context: Context, event: Event) -> set[str]:
        if session.backend_python() is None:
            framing.show_sidebar()
            if bpy.ops.budgeted_gs.install_backend.poll():
                bpy.ops.budgeted_gs.install_backend("INVOKE_DEFAULT")
            self.report({"INFO"}, "Import the capture once the backend is set up")
            return {"CANCELLED"}
        if self.filepath or self.directory:  # dropped on the viewport
            return self.execute(context)
        return FileChooser.invoke(self, context, event)

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in ("upright", "placing", "method"):
            self.layout.prop(self, name)

    def act(self, context: Context) -> None:
        chosen = [str(Path(absolute(self.directory), file.name)) for file in self.files if file.name]
        if not (chosen or self.filepath or self.directory):
            raise BudgetedError("No file was chosen")
        paths = chosen or [absolute(self.filepath or self.directory)]
        if self.interactive:
            framing.show_sidebar()
        options = self.method, self.placing, self.upright
        work = surveyor(paths, self.method, build=not self.interactive)
        name = capture_name(paths[0]) if len(paths) == 1 else f"{len(paths)} captures"
        self.run(f"Importing {name}", work, lambda surveys: add_captures(surveys, *options))


class AddDemoCity(Action):
    """Generate a small city to try things on, with a camera that flies over it"""

    bl_idname = "budgeted_gs.add_demo_city"
    bl_label = "Add Demo City"
    bl_options = {"UNDO"}

    filepath: StringProperty(
        description="Where to keep the city. Empty uses the add-on's folder", options={"SKIP_SAVE"}
    )
    splats: IntProperty(name="Splats", default=1_000_000, min=1000, options={"SKIP_SAVE"})
    frames: IntProperty(name="Frames", default=_DEMO_FRAMES, min=2, options={"SKIP_SAVE"})

    def act(self, context: Context) -> None:
        default = session.installation().folder.with_name(f"demo-city-{self.splats}.ply")
        city = calls.WriteDemoCity(absolute(self.filepath or str(default)), self.splats, self.frames)
        worker, survey = session.backend().errands, surveyor([city.path], "merge", build=not self.interactive)

        def then(result: tuple[list[CameraFields], Surveys]) -> None:
            (capture,) = add_captures(result[1], "merge", "SEPARATE", True)
            camera_paths.add_path(result[0], capture, "Flight")

        self.run("Adding the demo city", lambda progress: (worker.call(city, progress), survey(progress)), then)


class Reload(CaptureAction):
    """Read the capture's file again, and rebuild its tree if that is needed"""

    bl_idname = "budgeted_gs.reload"
    bl_label = "Reload"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        _point_at(self, capture_path(self.capture.data))


class Relink(FileChooser, CaptureAction):
    """Choose the capture's file anew. Other missing captures are looked for beside it"""

    bl_idname = "budgeted_gs.relink"
    bl_label = "Relink"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default=_FILTER, options={"HIDDEN"})

    def act(self, context: Context) -> None:
        path = absolute(self.filepath)
        for mesh in {obj.data for obj in captures.in_scene(context.scene)} - {self.capture.data}:
            old = Path(capture_path(mesh))
            if not old.exists() and old.name != Path(path).name and Path(path).with_name(old.name).exists():
                mesh.budgeted_gs_path = str(Path(path).with_name(old.name))
        _point_at(self, path)


def _point_at(operator: CaptureAction, path: str) -> None:
    key, method = captures.key_of(operator.capture), operator.capture.data.budgeted_gs.method
    session.backend().library.forget(path)

    def then(surveys: Surveys) -> None:
        mesh = find_again(key).data
        session.state.places.clear()
        applied = Matrix(captures.capture_to_object(mesh))
        captures.describe(mesh, path, surveys[path])
        mesh.transform(applied)

    operator.run(f"Reloading {capture_name(path)}", surveyor([path], method, build=not operator.interactive), then)


class DropHandler(bpy.types.FileHandler):
    bl_idname = "BUDGETED_GS_FH_capture"
    bl_label = "Gaussian Splat Capture"
    bl_import_operator = ImportCapture.bl_idname
    bl_file_extensions = ";".join(_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return context.area is not None and context.area.type in {"VIEW_3D", "OUTLINER"}


def _import_menu(menu: bpy.types.Menu, context: Context) -> None:
    menu.layout.operator(ImportCapture.bl_idname, text="Gaussian Splat Capture (.ply, .spz, .sog, .splat, .glb, .usd)")
    menu.layout.operator(camera_paths.ImportCameras.bl_idname, text="Capture Cameras (.json, COLMAP, .xml, .csv, .xmp)")


CLASSES = (ImportCapture, AddDemoCity, Reload, Relink, DropHandler)


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_import_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_import_menu)
