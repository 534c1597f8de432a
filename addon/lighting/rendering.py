"""Lighting the meshes of each frame, between Blender's evaluating the scene and an engine's reading it."""

from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from budgeted_gs.errors import BudgetedError, DamagedTreeError
from budgeted_gs.lighting.terms import Shading
from budgeted_gs.service.client import WorkerStoppedError
from budgeted_gs.service.payloads import Moment, plain_camera

from .. import cameras, session, settings
from ..placements import exact_instances, placed_in
from ..render import compositing, failing
from . import asking, rig


@dataclass
class _Frame:
    unlit_layers: set[str] = field(default_factory=set)
    shading: Shading | None = None


_frame = _Frame()


def shading() -> Shading | None:
    """Of the frame in hand and the joined view layer, for the captures' own render, which comes after the meshes'."""
    return _frame.shading


def _before_frame(scene: Scene, *_: Any) -> None:
    if scene.budgeted_gs.role == "NONE":
        _frame.unlit_layers = set(scene.view_layers.keys() if compositing.is_joining(scene) else ())
        _frame.shading = None
        if not _frame.unlit_layers:  # its world may be another scene's too
            rig.switch_off()


def _after_evaluation(scene: Scene, depsgraph: Depsgraph) -> None:
    """Once for each view layer: motion blur evaluates it again."""
    if not _frame.unlit_layers or depsgraph.mode != "RENDER" or scene.budgeted_gs.role != "NONE":
        return
    if depsgraph.view_layer.name not in _frame.unlit_layers:
        return
    _frame.unlit_layers.remove(depsgraph.view_layer.name)
    try:
        try:
            _light(scene.original, depsgraph)
        except (WorkerStoppedError, DamagedTreeError) as error:
            session.recover_from(error)
            _light(scene.original, depsgraph)
    except BudgetedError as error:
        failing.fail_in_mid_render(str(error))


def _light(scene: Scene, depsgraph: Depsgraph) -> None:
    evaluated = scene.evaluated_get(depsgraph)
    if not (placed := placed_in(depsgraph)):
        return rig.switch_off()
    instances = exact_instances(placed)
    camera = plain_camera(cameras.of_object(scene.camera, depsgraph, evaluated))
    moment = Moment(camera=camera, instances=instances)
    if not (make_call := asking.light_call(scene, depsgraph, moment, settings.render_detail(evaluated))):
        return rig.switch_off()
    light = session.backend().drawing.call(call := make_call())
    rig.fill(scene, call, light)
    if depsgraph.view_layer.name == compositing.layer_of(scene).name:
        _frame.shading = {**call.shading, "surroundings": light["surroundings"]}


def _after_render(*_: Any) -> None:
    _frame.unlit_layers, _frame.shading = set(), None
    if bpy.app.background:  # in a window, the preview decides
        rig.empty()


HANDLERS = (
    ("render_pre", _before_frame),
    ("frame_change_post", _after_evaluation),
    ("render_complete", _after_render),
    ("render_cancel", _after_render),
)
