"""Native mode, for Blender 5.3 and later: each capture's current cut as a Gaussian-splat point cloud."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object, Scene
from mathutils import Matrix

from budgeted_gs.errors import BudgetedError
from budgeted_gs.service import calls
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.payloads import Detail, Moment, plain_camera
from budgeted_gs.service.previews import ViewportView

from .. import cameras, session, settings
from ..placements import Placed, exact_instances, placed_in
from .compositing import ENGINE
from .failing import fail_in_mid_render

AVAILABLE = bpy.app.version >= (5, 3)
_VIEWPORT_SPLATS = 2_000_000  # where the artist sets no budget; every cut is copied into Blender
_LAYOUT = {"rotation": ("QUATERNION", "value"), "radiance:base": ("FLOAT4", "vector")}
_POLL_SECONDS = 0.05


@dataclass
class _Following:
    views: dict[Hashable, ViewportView] = field(default_factory=dict)
    wanted: tuple[ViewportView, list[Placed]] | None = None
    job: Job[list[calls.PointCloud]] | None = None
    placed: list[Placed] = field(default_factory=list)
    frame_pending: bool = False


_following = _Following()


def in_use(scene: Scene) -> bool:
    return AVAILABLE and scene.budgeted_gs.use_native


def clouds(scene: Scene) -> list[Object]:
    found = (obj for obj in scene.objects if obj.type == "POINTCLOUD" and obj.budgeted_gs.is_native)
    return sorted(found, key=lambda obj: obj.name)


def remove_clouds(objects: list[Object]) -> None:
    bpy.data.batch_remove([*objects, *{obj.data for obj in objects}])


def follow(viewport: Hashable, view: ViewportView, placed: list[Placed]) -> None:
    """The clouds follow the viewport that changed last. Safe to call while drawing."""
    if _following.views.get(viewport) != view:
        _following.views[viewport] = view
        _following.wanted = view, placed
        session.start_timer(step)


def step() -> float | None:
    """The timer: takes in a finished cut, then asks for the newest view's."""
    job = _following.job
    if (job and not job.finished) or bpy.app.is_job_running("RENDER"):
        return _POLL_SECONDS
    _following.job = None
    if job and job.error:
        session.state.problem = str(job.error)
    elif job and in_use(bpy.context.scene):
        _fill(bpy.context.scene, _following.placed, job.result)
    if _following.wanted is None:
        return None
    (view, _following.placed), _following.wanted = _following.wanted, None
    moment = Moment(camera=view.camera, instances=view.instances)
    detail = Detail(c=view.c, max_splats=view.max_splats or _VIEWPORT_SPLATS, filter=view.filter)
    call = calls.TakeCut(moment, view.renderer, detail, view.colour_by_level)
    worker = session.backend().drawing
    _following.job = Job("Following the view", lambda progress: worker.call(call, progress))
    return _POLL_SECONDS


def fill_for_camera(scene: Scene, depsgraph: Depsgraph) -> None:
    placed, evaluated = placed_in(depsgraph), scene.evaluated_get(depsgraph)
    camera = plain_camera(cameras.of_object(scene.camera, depsgraph, evaluated))
    moment = Moment(camera=camera, instances=exact_instances(placed))
    call = calls.TakeCut(moment, settings.renderer(evaluated), settings.render_detail(evaluated))
    with session.backend().drawing.borrow(call) as cuts:
        _fill(scene, placed, cuts, depsgraph)


def _fill(scene: Scene, placed: list[Placed], cuts: list[calls.PointCloud], depsgraph: Depsgraph | None = None) -> None:
    spare = clouds(scene)
    for one, attributes in zip(placed, cuts, strict=True):
        owner = bpy.data.objects.get(one.owner)
        if owner is None:
            continue
        obj = spare.pop(0) if spare else _new_cloud(scene)
        # As a child it moves with the capture between cuts, and through the shutter for motion blur.
        owner_to_world = np.array((owner.evaluated_get(depsgraph) if depsgraph else owner).matrix_world)
        obj.parent = owner
        obj.matrix_parent_inverse = Matrix(np.linalg.pinv(owner_to_world) @ one.placement.transform)
        _set_points(obj.data, attributes)
        for area in () if depsgraph else session.areas("VIEW_3D"):
            if area.spaces.active.local_view:
                obj.local_view_set(area.spaces.active, owner.local_view_get(area.spaces.active))
    for obj in spare:
        _set_points(obj.data, {"position": np.empty((0, 3), np.float32)})


def _new_cloud(scene: Scene) -> Object:
    cloud = bpy.data.pointclouds.new("Native Splats")
    cloud.type = "GAUSSIAN_SPLAT"
    obj = bpy.data.objects.new("Native Splats", cloud)
    obj.budgeted_gs.is_native = obj.hide_select = True
    scene.collection.objects.link(obj)
    return obj


def _set_points(cloud: Any, attributes: calls.PointCloud) -> None:
    for name in [attribute.name for attribute in cloud.attributes if attribute.name not in attributes]:
        cloud.attributes.remove(cloud.attributes[name])
    cloud.resize(len(attributes["position"]))
    for name, values in attributes.items():
        kind, member = _LAYOUT.get(name, ("FLOAT_VECTOR", "vector"))
        if len(values):
            attribute = cloud.attributes.get(name) or cloud.attributes.new(name, kind, "POINT")
            attribute.data.foreach_set(member, values.reshape(-1))
    cloud.update_tag()


def start_afresh(*_: Any) -> None:
    """After this, the next redraw asks for a cut."""
    global _following
    _following = _Following()
    session.redraw_viewports()


def _before_frame(scene: Scene, *_: Any) -> None:
    _following.frame_pending = in_use(scene) and scene.render.engine != ENGINE


def _after_evaluation(scene: Scene, depsgraph: Depsgraph) -> None:
    """Once for each rendered frame: motion blur evaluates it again, and needs the same points each time."""
    if not _following.frame_pending or depsgraph.mode != "RENDER":
        return
    _following.frame_pending = False
    try:
        fill_for_camera(scene, depsgraph)
    except BudgetedError as error:
        fail_in_mid_render(str(error))


def _empty_clouds(*_: Any) -> None:
    for scene in bpy.data.scenes:
        _fill(scene, [], [])


HANDLERS = (
    (
        ("render_pre", _before_frame),
        ("frame_change_post", _after_evaluation),
        ("save_pre", _empty_clouds),
        *((event, start_afresh) for event in ("save_post", "load_post", "undo_post", "render_complete")),
    )
    if AVAILABLE
    else ()
)


def unregister() -> None:
    session.stop_timer(step)
