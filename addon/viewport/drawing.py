"""Each redraw of a viewport: ask for its view, and show the newest picture. Nothing here waits for the backend."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, zip_longest
from typing import Any

import bpy

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service.payloads import InstanceFields, abbreviated, plain_camera
from budgeted_gs.service.previews import Picture, ViewportView

from .. import cameras, session, settings
from ..lighting import preview
from ..placements import Placed
from ..render import native, view_transform
from ..render.compositing import ENGINE
from . import contents, display, in_front, mesh_depth, shaders

_POLL_SECONDS = 1 / 120
_PANEL_SECONDS = 0.25
_FILE_CHECK_SECONDS = 2.0

_shown: dict[int, Picture | None] = {}  # by viewport
_last_done = {"panels": 0.0, "file check": 0.0}
_in_panels: Any = None
_handler: Any = None


def viewport_key(context: bpy.types.Context) -> int:
    return context.region.as_pointer()


def draw(context: bpy.types.Context, depsgraph: bpy.types.Depsgraph, backdrop: Sequence[float] | None = None) -> None:
    viewport, is_native = viewport_key(context), native.in_use(context.scene) and backdrop is None
    placed = contents.in_viewport(context, depsgraph)
    if not (placed or is_native) or session.backend_python() is None:
        _forget(viewport)
        return
    if backdrop is None:
        with display.drawing("LESS_EQUAL"):
            mesh_depth.restore(context, depsgraph)
            in_front.reserve_pixels(context, depsgraph)
    instances = _instances(context, placed)
    drawn, view = list(compress(placed, instances)), _view(context, abbreviated(list(filter(None, instances))))
    if is_native or not drawn:
        _forget(viewport)
    if is_native:
        native.follow(viewport, view, drawn)
    elif drawn:
        view = replace(view, shading=preview.shading_for(context, viewport, view))
        picture = _shown[viewport] = session.backend().previews.want(viewport, view)
        session.start_timer(_watch_for_pictures)
        if picture:
            display.show_picture(context, viewport, picture, view, backdrop)
            _note_counts(picture, view, drawn)
        else:
            drawn = []
    _show_sketches(context, placed, drawn)


def _instances(context: bpy.types.Context, placed: list[Placed]) -> list[InstanceFields | None]:
    """None for each capture whose tree is not ready. Asking for it starts the work."""
    backend = session.backend()
    if _is_due("file check", _FILE_CHECK_SECONDS):
        backend.library.notice_changes()
    before = backend.library.running  # first, or a build that ends in between would never bring a redraw
    instances = [backend.library.live_instance(one.placement) for one in placed]
    if building := {*before, *backend.library.running}:
        backend.wake(settings.renderer(context.scene))
        session.watch(*building)
    return instances


def _note_counts(picture: Picture, view: ViewportView, drawn: list[Placed]) -> None:
    if picture.view.instances == view.instances:
        counts = dict(zip_longest((one.capture for one in drawn), picture.counts or ()))
        if session.state.counts | counts != session.state.counts:
            session.state.counts |= counts
            session.start_timer(session.redraw_panels)


def _view(context: bpy.types.Context, instances: list[InstanceFields]) -> ViewportView:
    scene = context.scene
    return ViewportView(
        plain_camera(cameras.of_viewport(context)),
        instances,
        settings.renderer(scene),
        **settings.viewport_detail(scene),
        colour_by_level=scene.budgeted_gs.colour_by_level,
        frame_rate=scene.budgeted_gs.frame_rate,
        least_scale=scene.budgeted_gs.navigation_quality / 100,
    )


def _show_sketches(context: bpy.types.Context, placed: list[Placed], drawn: list[Placed]) -> None:
    sketches = session.state.sketches
    for one in placed if sketches else ():
        if one in drawn:
            sketches.pop(one.placement.recipe.path, None)
        elif sketch := sketches.get(one.placement.recipe.path):
            display.show_sketch(context, sketch, one.placement)


def _draw_over_other_engines() -> None:
    context = bpy.context
    is_own_view = context.space_data.shading.type == "RENDERED" and context.scene.render.engine == ENGINE
    if not is_own_view or view_transform.to_undo(context.scene):
        try:
            draw(context, context.view_layer.depsgraph)
        except BudgetedError as error:
            session.state.problem = str(error)


def _regions() -> Iterator[bpy.types.Region]:
    return (region for area in session.areas("VIEW_3D") for region in area.regions if region.type == "WINDOW")


def _watch_for_pictures() -> float | None:
    """Runs only while pictures are on their way."""
    global _in_panels
    if session.state.backend is None:
        return None
    previews = session.state.backend.previews
    busy = previews.busy
    regions = {region.as_pointer(): region for region in _regions()}
    for viewport, picture in list(_shown.items()):
        if viewport not in regions:
            _forget(viewport)
        elif previews.picture(viewport) is not picture or (not busy and display.needs_another_redraw(viewport)):
            regions[viewport].tag_redraw()
    news = previews.latest, previews.error
    if news != _in_panels and (not busy or _is_due("panels", _PANEL_SECONDS)):
        _in_panels = news
        session.redraw_panels()
    return _POLL_SECONDS if busy else None


def _is_due(chore: str, seconds: float) -> bool:
    due = time.monotonic() - _last_done[chore] > seconds
    if due:
        _last_done[chore] = time.monotonic()
    return due


def _forget(viewport: int) -> None:
    if viewport in _shown:
        del _shown[viewport]
        display.release(viewport)
        if session.state.backend:
            session.state.backend.previews.drop(viewport)


def _forget_all(*_: Any) -> None:
    for viewport in list(_shown):
        _forget(viewport)


HANDLERS = (("load_pre", _forget_all),)


def register() -> None:
    global _handler
    _handler = bpy.types.SpaceView3D.draw_handler_add(_draw_over_other_engines, (), "WINDOW", "POST_VIEW")


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handler, "WINDOW")
    session.stop_timer(_watch_for_pictures)
    _forget_all()
    shaders.release()
