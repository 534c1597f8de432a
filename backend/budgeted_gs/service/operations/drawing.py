"""Viewport pictures, and cuts for Blender to draw itself."""

import math

import numpy as np

from budgeted_gs.body import within
from budgeted_gs.camera import Camera
from budgeted_gs.lighting.looks import Looks
from budgeted_gs.lighting.shading import Shader
from budgeted_gs.progress import Progress
from budgeted_gs.scene import Frame, FrameRequest, Instance, Region
from budgeted_gs.service import calls
from budgeted_gs.service.operations.pixels import pack_for_upload, resized
from budgeted_gs.service.operations.stage import counts_of, stage, status_of
from budgeted_gs.splats import Splats

_SHADED_PIXELS, _GAMMA = 400_000, 2.2
_PAGES_WHILE_MOVING, _PAGES_AT_REST = 0, 400  # that a preview merges again for edits, leaving the rest to the next
_OUTSIDE_FACTOR = 64.0  # of c: about a tenth of the splats


@calls.Wake.operation
def wake(call: calls.Wake, progress: Progress) -> None:
    with stage.renderer(call.renderer):
        pack_for_upload(np.zeros((1, 1, 4), np.uint8))  # Numba takes a while over the first kernel that it loads


@calls.DrawPreview.operation
def draw_preview(call: calls.DrawPreview, progress: Progress) -> calls.Preview:
    with stage.renderer(call.renderer) as drawer:
        request = _request(call, _PAGES_WHILE_MOVING if call.is_moving else _PAGES_AT_REST)
        trees = [instance.tree for instance in request.instances]
        frame = drawer.preview(request, scale=call.scale, out=stage.images(request.area))
        if call.shading:
            _shade(frame, Shader(call.shading, Looks(drawer, request.instances), request.camera), request)
        return {
            "colour": pack_for_upload(frame.rgba),
            "depth": frame.depth,
            "status": status_of(drawer, call.renderer, frame),
            "counts": list(map(counts_of, trees)) if all(tree.is_exact for tree in trees) else None,
        }


@calls.TakeCut.operation
def take_cut(call: calls.TakeCut, progress: Progress) -> list[calls.PointCloud]:
    with stage.renderer(call.renderer) as drawer:
        request = _request(call)
        cuts = drawer.cut(request, outside_factor=_OUTSIDE_FACTOR)
        return [_point_cloud(splats, instance) for splats, instance in zip(cuts, request.instances, strict=True)]


def _shade(frame: Frame, shader: Shader, request: FrameRequest) -> None:
    """On display values and at a small size, which is near enough for a preview."""
    if shader.has_effect:
        camera, step = request.camera, math.ceil(math.sqrt(frame.depth.size / _SHADED_PIXELS))
        depth = frame.depth[step // 2 :: step, step // 2 :: step]
        small = camera.resized(depth.shape[1], depth.shape[0])
        factor = shader.factor(small, Region(0, 0, small.width, small.height), depth) ** np.float32(1 / _GAMMA)
        lit = frame.rgba[..., :3] * resized(factor, camera.width, camera.height)
        frame.rgba[..., :3] = np.minimum(lit + 0.5, frame.rgba[..., 3:])


def _request(call: calls.DrawPreview | calls.TakeCut, most_pages: int | None = None) -> FrameRequest:
    camera, instances = Camera(**call.moment["camera"]), stage.instances(call.moment["instances"], most_pages)
    return FrameRequest(camera, instances, **call.detail, colour_by_level=call.colour_by_level)


def _point_cloud(splats: Splats, instance: Instance) -> calls.PointCloud:
    # Blender quantises against the whole cloud's range, so one far floater or zero scale would blur every splat.
    low, high = np.array(instance.tree.body_bounds)
    size = max(float((high - low).max()), 1e-6)
    splats = splats[within(splats.positions, np.array([low - 2 * size, high + 2 * size]))]
    sh = (splats if np.array_equal(instance.colour_matrix, np.eye(3)) else splats.graded(instance.colour_matrix)).sh
    return {
        "position": splats.positions,
        "scale": np.clip(splats.scales, np.float32(size * 1e-7), np.float32(size)),
        "rotation": splats.wxyz,
        "radiance:base": np.column_stack([sh[:, 0], np.minimum(splats.opacities, 1)]),
        **{f"radiance:sh_{index - 1}": sh[:, index] for index in range(1, sh.shape[1])},
    }
