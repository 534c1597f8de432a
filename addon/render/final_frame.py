"""One final frame: reading the scene at each moment that matters, then drawing it in strips."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Depsgraph, RenderEngine, Scene
from mathutils import Color

from budgeted_gs.errors import BudgetedError, CancelledError, DamagedTreeError
from budgeted_gs.progress import Progress, nth
from budgeted_gs.scene import NEIGHBOUR_FRAMES, Region
from budgeted_gs.service import calls
from budgeted_gs.service.client import WorkerStoppedError
from budgeted_gs.service.payloads import CameraFields, Moment, Occluders, plain_camera

from .. import cameras, session, settings
from ..lighting import contents, rendering
from ..placements import exact_instances, placed_in
from . import compositing, multilayer, occluders, passes, view_transform

_STRIP_SAMPLES = 2_200_000  # all of a strip's passes fit in the shared memory
_MEMORY_PER_PASS = 300  # of the target, for each sample: the copies that a pass needs then take under a fifth of it
_SHADED_PASSES = 9  # the memory that points, normals and shadows take, with the spare rows that they need
_BLURRED_SPREAD = 0.03  # of the frame's width

_path: dict[tuple[str, float], CameraFields] = {}  # cameras by name and frame, kept through one render


def backdrop(scene: Scene) -> tuple[float, ...] | None:
    """The world colour in linear Rec. 709, or None for transparent film."""
    shown = scene.budgeted_gs.show_world if compositing.is_set_up(scene) else not scene.render.film_transparent
    return tuple(Color(settings.world_colour(scene)).from_scene_linear_to_rec709_linear()) if shown else None


def render(engine: RenderEngine, depsgraph: Depsgraph) -> None:
    stages = {"Starting", "Rendering"}

    def progress(stage: str, done: float) -> None:
        if engine.test_break():
            raise CancelledError
        if stage not in stages:  # a farm's log gets a line for each of these
            stages.add(stage)
            engine.update_stats("", stage)
        engine.update_progress(done)

    try:
        _render(engine, depsgraph, progress)
    except (WorkerStoppedError, DamagedTreeError) as error:
        session.recover_from(error)
        _render(engine, depsgraph, progress)


def _render(engine: RenderEngine, depsgraph: Depsgraph, progress: Progress) -> None:
    is_layer = depsgraph.scene.budgeted_gs.role == "CAPTURES" and depsgraph.scene.background_set is not None
    host = depsgraph.scene.background_set if is_layer else depsgraph.scene
    lens = host.camera if is_layer else engine.camera_override.original
    scene = host.evaluated_get(depsgraph)
    if scene.render.use_multiview:
        raise BudgetedError("Captures do not render in stereo: turn off Stereoscopy and use a camera for each eye")

    def camera() -> CameraFields:
        return plain_camera(cameras.of_object(lens, depsgraph, scene).resized(engine.resolution_x, engine.resolution_y))

    detail, renderer = settings.render_detail(scene), settings.renderer(scene)
    supersampling, behind = int(scene.budgeted_gs.supersampling), None if is_layer else backdrop(scene)
    in_the_way, shading = None, None
    if is_layer:
        blurred = scene.render.use_motion_blur or camera()["aperture_radius"] > 0
        in_the_way = Occluders(
            meshes=occluders.gather(depsgraph) if camera()["model"] != "equirectangular" else [],
            spread=3 + math.ceil(blurred * _BLURRED_SPREAD * engine.resolution_x),
        )
        shading = rendering.shading()
    if scene.budgeted_gs.use_lamps and not shading:
        shading = contents.shading(scene, depsgraph, with_meshes=False)
    border, memory, view_layer = _border(engine, scene), renderer["memory"], depsgraph.view_layer
    weight = (
        _SHADED_PASSES
        if shading or any(getattr(view_layer, name) for name in passes.SWITCHES.values())
        else 3
        if is_layer
        else 1
    )
    samples = min(_STRIP_SAMPLES, memory // (_MEMORY_PER_PASS * weight)) if memory else _STRIP_SAMPLES
    strips, colours = list(_strips(border, samples // supersampling**2)), view_transform.colours(host.original)

    # Stepping through time re-evaluates the scene, so all else has been read by now.
    shutter, visited, moved_casters = _shutter(scene), [], []
    for _ in _visit(engine, depsgraph, shutter):
        visited.append((camera(), placed_in(depsgraph)))
        if (
            shading
            and len(shutter) > 1
            and len(moved := contents.caster_transforms(depsgraph)) == len(shading["casters"])
        ):
            moved_casters.append(moved)
    beside = [-1, 1] * view_layer.use_pass_vector
    around = [(camera(), placed_in(depsgraph)) for _ in _visit(engine, depsgraph, beside)]
    neighbours = []
    if detail["max_splats"]:
        now = depsgraph.scene.frame_current + depsgraph.scene.frame_subframe
        nearby = [away for away in range(-NEIGHBOUR_FRAMES, NEIGHBOUR_FRAMES + 1) if away]
        for away in _visit(engine, depsgraph, [away for away in nearby if (lens.name, now + away) not in _path]):
            _path[lens.name, now + away] = camera()
        neighbours = [(away, _path[lens.name, now + away]) for away in nearby]

    moments = [Moment(camera=view, instances=exact_instances(placed, progress)) for view, placed in visited]
    middle = len(moments) // 2
    whole = calls.RenderRegion(
        moments,
        renderer,
        detail,
        border,
        neighbours,
        supersampling,
        behind,
        colours,
        in_the_way,
        shading,
        moved_casters if len(moved_casters) == len(moments) else (),
        passes.wanted(host.original, view_layer, visited[middle][1], around),
    )
    _draw(
        engine, whole, strips, view_layer.name, multilayer.start(host.original, border) if is_layer else None, progress
    )


def _draw(
    engine: RenderEngine,
    whole: calls.RenderRegion,
    strips: list[Region],
    layer: str,
    waiting: multilayer.WaitingPasses | None,
    progress: Progress,
) -> None:
    border = Region(*whole.region)
    for index, strip in enumerate(strips):
        part = nth(progress, index, len(strips))
        with session.backend().drawing.borrow(replace(whole, region=strip), part) as drawn:
            above_bottom = border.y + border.height - strip.y - strip.height
            result = engine.begin_result(0, above_bottom, strip.width, strip.height, layer=layer)
            for name, pixels in drawn["passes"].items():
                result.layers[0].passes[passes.blenders_name(name)].rect.foreach_set(pixels.reshape(-1))
            engine.end_result(result)
            if waiting:
                waiting.add(strip, drawn["passes"])
            status = drawn["status"]
            engine.update_stats("", f"{status['splats']:,} splats at c = {status['c']:.2g}, {status['device_name']}")


def _shutter(scene: Scene) -> list[float]:
    """The moments to draw, in frames from now."""
    render, steps = scene.render, scene.budgeted_gs.motion_samples
    if not render.use_motion_blur or render.motion_blur_shutter == 0:
        return [0.0]
    opens = {"START": 0.0, "CENTER": -0.5, "END": -1.0}[render.motion_blur_position]
    return [(opens + (step + 0.5) / steps) * render.motion_blur_shutter for step in range(steps)]


def _visit(engine: RenderEngine, depsgraph: Depsgraph, offsets: Any) -> Iterator[Any]:
    """Yields each offset with the depsgraph evaluated that many frames away."""
    if not any(offsets):
        yield from offsets
        return
    frame, subframe = depsgraph.scene.frame_current, depsgraph.scene.frame_subframe
    try:
        for offset in offsets:
            whole, part = divmod(frame + subframe + offset, 1)
            engine.frame_set(int(whole), part)
            yield offset
    finally:
        engine.frame_set(frame, subframe)


def _border(engine: RenderEngine, scene: Scene) -> Region:
    width, height, render = engine.resolution_x, engine.resolution_y, scene.render
    if not render.use_border:
        return Region(0, 0, width, height)
    shares = np.array([render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y], np.float32)
    left, right, bottom, top = (shares * np.array([width, width, height, height], np.float32)).astype(int).tolist()
    return Region(left, height - top, right - left, top - bottom)


def _strips(border: Region, pixels: int) -> Iterator[Region]:
    step = max(pixels // border.width, 1)
    for top in range(border.y, border.y + border.height, step):
        yield Region(border.x, top, border.width, min(step, border.y + border.height - top))


def _forget_path(*_: Any) -> None:
    _path.clear()


def _measure_colours(scene: Scene, *_: Any) -> None:
    """That adds and removes a scene, which crashes Blender once an animation has begun to render."""
    if scene.render.engine == compositing.ENGINE or compositing.is_set_up(scene):
        view_transform.colours(scene)


HANDLERS = ("render_init", _forget_path), ("render_init", _measure_colours)
