"""Lighting the meshes of each frame, between Blender's evaluating the scene and an engine's reading it."""

from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from budgeted_gs.errors import BudgetedError, DamagedTreeError
from budgeted_gs.lighting.terms import Surroundings
from budgeted_gs.progress import silent
from budgeted_gs.service.client import WorkerStoppedError
from budgeted_gs.service.payloads import Moment, plain_camera

from .. import cameras, captures, session, settings
from ..render import compositing, failing
from . import asking, rig


@dataclass
class _Frame:
    is_pending: bool = False
    surroundings: Surroundings | None = None


_frame = _Frame()


def surroundings() -> Surroundings | None:
    """Of the frame in hand, for the captures' own render, which comes after the meshes'."""
    return _frame.surroundings


def _before_frame(scene: Scene, *_: Any) -> None:
    if scene.budgeted_gs.role == "NONE":
        _frame.is_pending, _frame.surroundings = compositing.is_joining(scene), None
        if not _frame.is_pending:  # its world may be another scene's too
            rig.switch_off()


def _after_evaluation(scene: Scene, depsgraph: Depsgraph) -> None:
    """Once for each frame: motion blur and each further view layer evaluate it again."""
    if not _frame.is_pending or depsgraph.mode != "RENDER" or scene.budgeted_gs.role != "NONE":
        return
    _frame.is_pending = False
    try:
        try:
            _light(scene.original, depsgraph)
        except (WorkerStoppedError, DamagedTreeError) as error:
            session.recover_from(error)
            _light(scene.original, depsgraph)
    except BudgetedError as error:
        failing.fail_in_mid_render(str(error))


def _light(scene: Scene, depsgraph: Depsgraph) -> None:
    evaluated, backend = scene.evaluated_get(depsgraph), session.backend
    if not (placed := captures.placements(depsgraph)):
        return rig.switch_off()
    instances = backend().library.exact_instances([one.placement for one in placed], silent)
    camera = plain_camera(cameras.of_object(scene.camera, depsgraph, evaluated))
    moment = Moment(camera=camera, instances=list(filter(None, instances)))
    if not (make_call := asking.light_call(scene, depsgraph, moment, settings.render_detail(evaluated))):
        return rig.switch_off()
    light = backend().drawing.call(call := make_call())
    rig.fill(scene, call, light)
    _frame.surroundings = light["surroundings"]


def _after_render(*_: Any) -> None:
    _frame.is_pending, _frame.surroundings = False, None
    if bpy.app.background:  # in a window, the preview decides
        rig.empty()


HANDLERS = (
    ("render_pre", _before_frame),
    ("frame_change_post", _after_evaluation),
    ("render_complete", _after_render),
    ("render_cancel", _after_render),
)
