"""Finding the point of a capture that lies under the mouse."""

from dataclasses import replace

import bpy
import numpy as np
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from budgeted_gs.service.library import Placement, rows
from budgeted_gs.service.payloads import plain_camera
from budgeted_gs.service.previews import Picture, ViewportView

from .. import cameras, session, settings
from ..placements import Placed, placement_of
from ..render import native
from . import contents, drawing


def capture_point(context: bpy.types.Context, mouse: tuple[int, int]) -> Vector | None:
    """Read from the picture on screen, so it costs nothing. Native mode has none, and draws one pixel instead."""
    if session.state.backend is None:
        return None
    x, y = mouse[0] + 0.5, context.region.height - mouse[1] - 0.5
    if native.in_use(context.scene):
        placed = contents.in_viewport(context, context.evaluated_depsgraph_get())
        point = _one_pixel(context, x, y, [one.placement for one in placed]).point_at(0.5, 0.5)
    else:
        picture = session.state.backend.previews.picture(drawing.viewport_key(context))
        point = picture.point_at(x / context.region.width, y / context.region.height) if picture else None
    return None if point is None else Vector(point)


def unhidden_capture_point(context: bpy.types.Context, mouse: tuple[int, int]) -> Vector | None:
    """None also where a mesh stands in front."""
    point = capture_point(context, mouse)
    if point is None:
        return None
    start = region_2d_to_origin_3d(context.region, context.region_data, mouse)
    direction = region_2d_to_vector_3d(context.region, context.region_data, mouse)
    reach = (point - start).dot(direction)
    hit, *_, obj, _ = context.scene.ray_cast(
        context.evaluated_depsgraph_get(), start, direction, distance=max(reach, 0)
    )
    return None if hit and obj.display_type in {"SOLID", "TEXTURED"} else point


def capture_colour(context: bpy.types.Context, capture: bpy.types.Object, mouse: tuple[int, int]) -> np.ndarray | None:
    """Under the mouse, as the capture's splats have it: with no grading, and no selection over it."""
    placement = placement_of(capture, context.evaluated_depsgraph_get())
    plain = replace(
        placement, colour_matrix=rows(np.eye(3)), edits=placement.edits + contents.hiding_edits(capture.data)
    )
    picture = _one_pixel(context, mouse[0] + 0.5, context.region.height - mouse[1] - 0.5, [plain])
    return picture.colour_at(0, 0)


def owner_of(context: bpy.types.Context, point: Vector) -> bpy.types.Object | None:
    placed = placed_at(context, point)
    return bpy.data.objects.get(placed.owner) if placed else None


def placed_at(context: bpy.types.Context, point: Vector) -> Placed | None:
    """The capture whose body the point lies deepest in. A separated part comes before the whole that it stands in."""

    def outsideness(one: Placed) -> float:
        low, high = np.array(one.bounds)
        local = (np.linalg.inv(one.placement.transform) @ [*point, 1])[:3]
        share = float((np.abs(2 * local - low - high) / (high - low + 0.2 * (high - low).max())).max())
        return share - len(one.placement.recipe.parts) * (share <= 1)

    return min(contents.in_viewport(context, context.evaluated_depsgraph_get()), key=outsideness, default=None)


def _one_pixel(context: bpy.types.Context, x: float, y: float, placements: list[Placement]) -> Picture:
    backend, whole = session.backend(), cameras.of_viewport(context)
    camera = replace(whole, width=1, height=1, cx=whole.cx - x + 0.5, cy=whole.cy - y + 0.5)
    instances = map(backend.library.live_instance, placements)
    view = ViewportView(plain_camera(camera), list(filter(None, instances)), settings.renderer(context.scene), c=1.0)
    return backend.previews.draw_now(view)
