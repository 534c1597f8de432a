"""Viewport pictures, final frames, and cuts for Blender to draw itself."""

from dataclasses import replace

import numpy as np

from budgeted_gs.body import within
from budgeted_gs.camera import Camera
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.progress import Progress, span
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Frame, FrameRequest, Instance, Region
from budgeted_gs.service import calls
from budgeted_gs.service.operations.pixels import pack_for_upload, shrink, to_scene_linear
from budgeted_gs.service.operations.stage import Stage
from budgeted_gs.service.payloads import CameraFields, FrameStatus, RendererSettings
from budgeted_gs.splats import Splats
from budgeted_kernels.harmonics import SH_DC

_NO_DEPTH = 1e10  # Blender's depth where there is nothing
_OUTSIDE_FACTOR = 64.0  # of c: about a tenth of the splats
_stage = Stage()


@calls.Wake.operation
def wake(call: calls.Wake, progress: Progress) -> None:
    with _stage.renderer(call.renderer):
        pack_for_upload(np.zeros((1, 1, 4), np.uint8))  # Numba takes a while over the first kernel that it loads


@calls.DrawPreview.operation
def draw_preview(call: calls.DrawPreview, progress: Progress) -> calls.Preview:
    with _stage.renderer(call.renderer) as drawer:
        frame = drawer.preview(_request(call), scale=call.scale)
        return {
            "colour": pack_for_upload(frame.rgba),
            "depth": frame.depth,
            "status": _status(drawer, call.renderer, frame),
        }


@calls.RenderRegion.operation
def render_region(call: calls.RenderRegion, progress: Progress) -> calls.RenderedRegion:
    supersampling = call.supersampling

    def enlarged(plain: CameraFields) -> Camera:
        return Camera(**plain).resized(plain["width"] * supersampling, plain["height"] * supersampling)

    area = Region(*(side * supersampling for side in call.region))
    middle = len(call.moments) // 2
    centres = (slice(supersampling // 2, None, supersampling),) * 2
    with _stage.renderer(call.renderer) as drawer:
        requests = [
            FrameRequest(
                enlarged(moment["camera"]),
                _stage.instances(moment["instances"]),
                **call.detail,
                region=area,
                neighbours=[(away, enlarged(camera)) for away, camera in call.neighbours],
            )
            for moment in call.moments
        ]
        stops = {}
        if occluders := call.occluders:
            where = requests[middle].camera, area, occluders["spread"] * supersampling
            stops["Front"] = mesh_depth(occluders["meshes"], *where)
            if proxies := occluders["proxies"]:
                stops["Unshadowed"] = mesh_depth(proxies, *where) - max(proxy["face_size"] for proxy in proxies)
        passes: dict[str, np.ndarray] = {}
        for index, request in enumerate(requests):
            part = span(progress, index / len(requests), (index + 1) / len(requests))
            frame = drawer.render(request, progress=part)
            if index == middle:
                depth, status = (
                    np.minimum(frame.depth[centres], np.float32(_NO_DEPTH)),
                    _status(drawer, call.renderer, frame),
                )
            layers = {name: _before(stop, frame.rgba, drawer, request, part) for name, stop in stops.items()}
            layers["Combined"] = frame.rgba
            for name, rgba in layers.items():
                linear = to_scene_linear(shrink(rgba, supersampling), call.backdrop)
                passes[name] = np.add(passes[name], linear, out=passes[name]) if index else linear
    if len(requests) > 1:
        passes = {name: total / np.float32(len(requests)) for name, total in passes.items()}
    for rgba in passes.values() if call.gamut else ():
        rgba[..., :3] = rgba[..., :3] @ np.array(call.gamut, np.float32)
    passes["Depth"] = depth
    if stops:
        passes["Free Depth"] = np.where(np.isfinite(stops["Front"][centres]), np.float32(0), depth)
    return {"passes": {name: pixels[::-1] for name, pixels in passes.items()}, "status": status}


@calls.TakeCut.operation
def take_cut(call: calls.TakeCut, progress: Progress) -> list[calls.PointCloud]:
    with _stage.renderer(call.renderer) as drawer:
        request = _request(call)
        cuts = drawer.cut(request, outside_factor=_OUTSIDE_FACTOR)
        return [_point_cloud(splats, instance) for splats, instance in zip(cuts, request.instances, strict=True)]


def _request(call: calls.DrawPreview | calls.TakeCut) -> FrameRequest:
    camera, instances = Camera(**call.moment["camera"]), _stage.instances(call.moment["instances"])
    return FrameRequest(camera, instances, **call.detail, colour_by_level=call.colour_by_level)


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


def _point_cloud(splats: Splats, instance: Instance) -> calls.PointCloud:
    # Blender quantises against the whole cloud's range, so one far floater or zero scale would blur every splat.
    low, high = np.array(instance.tree.body_bounds)
    size = max(float((high - low).max()), 1e-6)
    splats = splats[within(splats.positions, np.array([low - 2 * size, high + 2 * size]))]
    sh = splats.sh
    if not np.array_equal(instance.colour_matrix, np.eye(3)):
        sh = sh @ instance.colour_matrix.T.astype(np.float32)
        sh[:, 0] += (instance.colour_matrix.sum(axis=1) - 1) * 0.5 / SH_DC
    return {
        "position": splats.positions,
        "scale": np.clip(splats.scales, np.float32(size * 1e-7), np.float32(size)),
        "rotation": splats.wxyz,
        "radiance:base": np.column_stack([sh[:, 0], np.minimum(splats.opacities, 1)]),
        **{f"radiance:sh_{index - 1}": sh[:, index] for index in range(1, sh.shape[1])},
    }


def _status(drawer: Renderer, renderer: RendererSettings, frame: Frame) -> FrameStatus:
    return FrameStatus(
        splats=frame.splats,
        c=frame.c,
        ms=frame.ms,
        memory=frame.memory,
        memory_limit=renderer["memory"] or drawer.memory_limit,
        settled=frame.settled,
        rasterizer=drawer.rasterizer,
        device_name=drawer.device_name,
        fallback_reason=drawer.fallback_reason,
    )
