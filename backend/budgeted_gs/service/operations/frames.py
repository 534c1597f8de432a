"""Final frames, a strip at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.lighting.contact import Contact
from budgeted_gs.lighting.geometry import filter_reach, splat_reach
from budgeted_gs.lighting.looks import Looks
from budgeted_gs.lighting.shading import Shader
from budgeted_gs.lighting.terms import Shading
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.progress import Progress, nth
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Region
from budgeted_gs.service import calls
from budgeted_gs.service.operations.passes import data_passes
from budgeted_gs.service.operations.pixels import shrink, to_scene_linear
from budgeted_gs.service.operations.stage import stage, status_of
from budgeted_gs.service.payloads import CameraFields, FrameStatus

_LEAST_SPARE_ROWS = 32


@calls.RenderRegion.operation
def render_region(call: calls.RenderRegion, progress: Progress) -> calls.RenderedRegion:
    """Normals and shadows look at neighbouring pixels, so a strip that has them is drawn with rows to spare."""
    x, y, width, height = call.region
    camera, has_slopes = call.moments[0]["camera"], call.shading or (call.passes and "Normal" in call.passes["names"])
    spare = min(filter_reach(camera["width"]), max(height // 2, _LEAST_SPARE_ROWS)) if has_slopes else 0
    top, bottom = max(y - spare, 0), min(y + height + spare, camera["height"])
    passes, status = _render(replace(call, region=(x, top, width, bottom - top)), progress)
    return {"passes": {name: pixels[y - top :][:height][::-1] for name, pixels in passes.items()}, "status": status}


def _render(call: calls.RenderRegion, progress: Progress) -> tuple[dict[str, np.ndarray], FrameStatus]:
    samples, region, middle = call.supersampling, Region(*call.region), len(call.moments) // 2
    area, centres = Region(*(side * samples for side in region)), (slice(samples // 2, None, samples),) * 2

    def enlarged(plain: CameraFields) -> Camera:
        return Camera(**plain).resized(plain["width"] * samples, plain["height"] * samples)

    with stage.renderer(call.renderer) as drawer:
        neighbours = [(away, enlarged(camera)) for away, camera in call.neighbours]
        requests = [
            FrameRequest(
                enlarged(moment["camera"]),
                stage.instances(moment["instances"]),
                **call.detail,
                region=area,
                neighbours=neighbours,
            )
            for moment in call.moments
        ]
        around = call.shading["surroundings"] if call.shading else None
        surface = around["surface"] if around else None
        stop = None
        if call.occluders:
            where = requests[middle].camera, area
            stop = mesh_depth(call.occluders["meshes"], *where, call.occluders["spread"] * samples)
            stop = Contact(surface, *where, splat_reach(requests[middle].instances)).clear_of_ground(stop)
        totals: dict[str, np.ndarray] = {}
        for index, request in enumerate(requests):
            part = nth(progress, index, len(requests))
            frame, camera = drawer.render(request, progress=part), Camera(**call.moments[index]["camera"])
            layers = {"Combined": frame.rgba}
            if stop is not None:
                layers["Front"] = _before(stop, frame.rgba, drawer, request, part)
            layers = {name: shrink(rgba, samples) for name, rgba in layers.items()}
            matte = layers["Combined"][..., 3].copy()
            layers = {name: to_scene_linear(rgba, call.colours, call.backdrop) for name, rgba in layers.items()}
            factor = _shading(call, index, Looks(drawer, request.instances), camera, frame.depth[centres])
            if stop is not None:
                layers["Shadow"] = np.ones((*matte.shape, 3), np.float32) if factor is None else factor
                if factor is not None:
                    layers["Front"][..., :3] *= _on_front(factor, stop[centres] < frame.depth[centres], call.shading)
            elif factor is not None:  # the backdrop is not lit
                layers["Combined"][..., :3] *= factor if call.backdrop is None else 1 + (factor - 1) * matte[..., None]
            for name, pixels in layers.items():
                totals[name] = np.add(totals[name], pixels, out=totals[name]) if index else pixels
            if index == middle:
                status = status_of(drawer, call.renderer, frame)
                passes = data_passes(call.passes, drawer, request, camera, region, frame.depth[centres], matte)
    for name, total in totals.items():
        passes[name] = total / np.float32(len(requests)) if len(requests) > 1 else total
    if stop is not None:
        passes["Free Depth"] = np.where(np.isfinite(stop[centres]), np.float32(0), passes["Depth"])
    return passes, status


def _shading(
    call: calls.RenderRegion, moment: int, looks: Looks, camera: Camera, depth: np.ndarray
) -> np.ndarray | None:
    if not (shading := call.shading):
        return None
    if call.moved_casters:
        places: Sequence[np.ndarray] = call.moved_casters[moment]
        moved = zip(shading["casters"], places, strict=True)
        shading = {**shading, "casters": [{**caster, "transforms": transforms} for caster, transforms in moved]}
    shader = Shader(shading, looks, camera)
    return shader.factor(camera, Region(*call.region), depth) if shader.has_effect else None


def _on_front(factor: np.ndarray, is_hidden: np.ndarray, shading: Shading | None) -> np.ndarray:
    """Where the surface that was shaded lies behind a mesh, the leaves before that mesh have none of its shadow."""
    original = shading["original_light"] if shading else None
    return np.where(is_hidden[..., None], np.array(original or (1, 1, 1), np.float32), factor)


def _before(
    stop: np.ndarray, whole: np.ndarray, drawer: Renderer, request: FrameRequest, progress: Progress
) -> np.ndarray:
    """`whole` with rays ended at `stop`. Only the rectangle that holds meshes is drawn again."""
    front = whole.copy()
    covered = np.isfinite(stop)
    rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
    if len(rows):
        top, left, bottom, right = int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1
        region = Region(request.area.x + left, request.area.y + top, right - left, bottom - top)
        stopped = replace(request, region=region, stop_depth=np.ascontiguousarray(stop[top:bottom, left:right]))
        front[top:bottom, left:right] = drawer.render(stopped, progress=progress).rgba
    return front
