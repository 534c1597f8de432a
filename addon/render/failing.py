"""Failing an EEVEE or Cycles render whose captures cannot be drawn, instead of saving frames without them.

Only a scene's own engine can stop a render. A helper scene's engine and a handler cannot, so captures are checked
before the render starts, while its settings can still be changed.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any

import bpy

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import silent
from budgeted_gs.service.library import Placement

from .. import captures, session
from ..nodes import assign
from . import compositing

_problem = ""
_changed: dict[str, dict[str, Any]] = {}  # the render settings to put back, by scene


def raise_pending_problem() -> None:
    if _problem and bpy.app.background:
        raise BudgetedError(_problem)


def fail_in_mid_render(problem: str) -> None:
    global _problem
    _problem = problem
    if bpy.app.background:
        print(f"Error: {problem}", file=sys.stderr, flush=True)
        os._exit(1)
    session.start_timer(_tell_the_artist)


def _check_captures(scene: bpy.types.Scene, *_: Any) -> None:
    global _problem
    _problem = ""
    if scene.render.engine == compositing.ENGINE or not (compositing.is_set_up(scene) or scene.budgeted_gs.use_native):
        return
    try:
        if scene.budgeted_gs.use_native and bpy.app.version < (5, 3):
            raise BudgetedError("This scene uses native mode, which needs Blender 5.3 or later")
        roots = [layer.layer_collection for layer in scene.view_layers if layer.use]
        meshes = {obj.data for root in roots for obj in _rendered(root) if captures.is_capture(obj)}
        if meshes:
            session.backend().library.exact_instances(
                [Placement(captures.whole_recipe(mesh)) for mesh in meshes], silent
            )
    except BudgetedError as error:
        _problem = str(error)
        # The engine reports the problem. It is not safe to change under a window, where an empty border stops instead.
        stopper: dict[str, Any] = {"engine": compositing.ENGINE}
        if not bpy.app.background:
            stopper = {"use_border": True, "border_min_x": 0.0, "border_max_x": 0.0}
            session.start_timer(_tell_the_artist, 0.5)  # after Blender's own complaint about the border
        _changed[scene.name] = {name: getattr(scene.render, name) for name in stopper}
        assign(scene.render, **stopper)


def _rendered(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    if layer.exclude or layer.collection.hide_render:
        return
    for obj in layer.collection.objects:
        if not obj.hide_render:
            yield obj
            yield from (part for part in captures.instanced_by(obj) if not part.hide_render)
    for child in layer.children:
        yield from _rendered(child)


def _put_settings_back(*_: Any) -> None:
    while _changed:
        name, settings = _changed.popitem()
        assign(bpy.data.scenes[name].render, **settings)


def _tell_the_artist() -> float | None:
    if _changed and bpy.app.is_job_running("RENDER"):
        return 0.1
    _put_settings_back()
    session.complain(f"The render failed: {_problem}")
    return None


HANDLERS = (
    ("render_init", _check_captures),
    ("render_cancel", _put_settings_back),
    ("render_complete", _put_settings_back),
)


def unregister() -> None:
    session.stop_timer(_tell_the_artist)
