"""Light and shadow in Rendered viewports. They are found in the background, once the scene and the view have rested."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Scene

from budgeted_gs.errors import BudgetedError
from budgeted_gs.lighting.terms import Shading
from budgeted_gs.progress import Progress
from budgeted_gs.service import calls
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.payloads import Moment
from budgeted_gs.service.previews import SceneShading, ViewportView

from .. import session, settings
from ..render import compositing, view_transform
from . import asking, contents, rig

_REST_SECONDS = 0.3

_Found = tuple[calls.LightMeshes, calls.MeshLight]


@dataclass
class _State:
    view: ViewportView | None = None  # of the Rendered viewport that changed last
    views: dict[int, ViewportView] = field(default_factory=dict)
    is_stale: bool = True
    job: Job[_Found | None] | None = None
    key: str = ""  # of what was last asked for
    shading: SceneShading | None = None


_state = _State()


def shading_for(context: Context, viewport: int, view: ViewportView) -> SceneShading | None:
    """The newest there is. It is safe to call while drawing."""
    if context.space_data.shading.type != "RENDERED" or not _is_shaded(context.scene):
        if _state.view and not _has_rendered_viewport():
            _look_again()
        return None
    if _state.views.get(viewport) != view:
        _state.view = _state.views[viewport] = view
        _look_again()
    return _state.shading


def is_busy() -> bool:
    return bpy.app.timers.is_registered(_step)


def _is_shaded(scene: Scene) -> bool:
    return compositing.is_joining(scene) or (scene.render.engine == compositing.ENGINE and scene.budgeted_gs.use_lamps)


def _has_rendered_viewport() -> bool:
    is_rendered = any(area.spaces.active.shading.type == "RENDERED" for area in session.areas("VIEW_3D"))
    return is_rendered and _is_shaded(bpy.context.scene)


def _look_again() -> None:
    _state.is_stale = True
    if not _state.job:
        session.stop_timer(_step)
    session.start_timer(_step, _REST_SECONDS)


def _step() -> float | None:
    global _state
    job, scene = _state.job, bpy.context.scene
    if bpy.app.is_job_running("RENDER") or (job and not job.finished):
        return _REST_SECONDS
    if not (_state.view and _has_rendered_viewport()):
        _state = _State()
        rig.empty()
        if compositing.is_joining(scene) or scene.render.engine == compositing.ENGINE:
            view_transform.colours(scene)  # so that a render's own thread need not make a scene to measure it
        return None
    _state.job = None
    try:
        if job and (found := job.wait()):
            _show(scene, *found)
        if _state.is_stale:
            _state.is_stale = False
            _ask(scene, _state.view)
    except BudgetedError as error:
        session.state.problem = str(error)
    return _REST_SECONDS if _state.job or _state.is_stale else None


def _ask(scene: Scene, view: ViewportView) -> None:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    instances = [one.copy() for one in view.instances]
    for one in instances:
        one["edits"] = [edit for edit in one["edits"] if not edit["only_in_viewport"]]
    moment, detail = Moment(camera=view.camera, instances=instances), settings.viewport_detail(scene)
    make_call = asking.light_call(scene, depsgraph, moment, detail) if compositing.is_joining(scene) else None
    if not make_call:
        _state.key = ""
        rig.empty()
        return _use(contents.shading(scene.evaluated_get(depsgraph), depsgraph, with_meshes=False))
    worker, state = session.backend().building, _state

    def work(progress: Progress) -> _Found | None:
        call = make_call()
        camera = call.moment["camera"] if call.glass else None  # nothing else is worth doing again for a new view
        key = _key({**vars(call), "moment": call.moment["instances"], "camera": camera})
        if key == state.key:
            return None
        state.key = key
        return call, worker.call(call, progress)

    _state.job = Job("Lighting the meshes", work)


def _show(scene: Scene, call: calls.LightMeshes, light: calls.MeshLight) -> None:
    if compositing.is_joining(scene):
        compositing.keep_in_step(scene)
        rig.fill(scene, call, light)
        rig.show_in_viewports(scene, bool(light["textures"]))
        _use({**call.shading, "surroundings": light["surroundings"]})


def _use(shading: Shading) -> None:
    if (key := _key(shading)) != (_state.shading and _state.shading.key):
        _state.shading = SceneShading(key, shading)
        session.redraw_viewports()


def _key(facts: object) -> str:
    def digest(array: np.ndarray) -> str:
        return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()

    return hashlib.sha256(json.dumps(facts, default=digest).encode()).hexdigest()


def _after_change(scene: Scene, depsgraph: Any = None) -> None:
    if not bpy.app.background and (_state.view or _is_shaded(scene)) and not bpy.app.is_job_running("RENDER"):
        _look_again()


def _start_afresh(*_: Any) -> None:
    """After the rig was emptied or filled by something else."""
    global _state
    _state = _State()
    if not bpy.app.background:
        session.start_timer(_redraw)


def _redraw() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return _REST_SECONDS
    session.redraw_viewports()
    _look_again()
    return None


HANDLERS = (
    *((event, _after_change) for event in ("depsgraph_update_post", "frame_change_post")),
    *(
        (event, _start_afresh)
        for event in ("save_post", "load_post", "undo_post", "redo_post", "render_complete", "render_cancel")
    ),
)


def unregister() -> None:
    session.stop_timer(_step)
    session.stop_timer(_redraw)
