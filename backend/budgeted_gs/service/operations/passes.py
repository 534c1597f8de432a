"""The passes that hold facts and not colour, by Cycles' conventions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.lighting.geometry import dots, normals_of, pixels_of, points_of, splat_reach
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Region
from budgeted_gs.service.operations.pixels import shrink
from budgeted_gs.service.payloads import CaptureGroup, DataPasses
from budgeted_gs.transforms import moved

NO_DEPTH = np.float32(1e10)  # Blender's depth where there is nothing


def data_passes(
    wanted: DataPasses | None,
    drawer: Renderer,
    request: FrameRequest,
    camera: Camera,
    area: Region,
    depth: np.ndarray,
    matte: np.ndarray,
) -> dict[str, np.ndarray]:
    """`request` is the frame's, which may have more samples than `camera` has pixels."""
    passes = {"Depth": np.minimum(depth, NO_DEPTH)}
    if not wanted:
        return passes
    names, groups, is_seen = wanted["names"], wanted["groups"], np.isfinite(depth)
    points = points_of(camera, area, depth)
    if "Position" in names:
        passes["Position"] = np.nan_to_num(points)
    if "Normal" in names:
        passes["Normal"] = normals_of(camera, points, depth, splat_reach(request.instances))
    if "Mist" in names:
        (start, length, power), offsets = wanted["mist"], points - camera.position.astype(np.float32)
        distances = depth if camera.model == "orthographic" else np.sqrt(dots(offsets, offsets))
        mist = np.where(is_seen, np.clip((distances - start) / max(length, 1e-9), 0, 1) ** power, 1)
        passes["Mist"] = 1 - matte * (1 - mist)
    covers = _covers(groups, drawer, request, matte)
    owners = np.argmax(covers, axis=0) if groups else np.zeros(depth.shape, np.int64)
    if "Object Index" in names:
        passes["Object Index"] = np.array([*(group["index"] for group in groups), 0], np.float32)[owners] * is_seen
    if "Vector" in names:
        passes["Vector"] = np.zeros((*depth.shape, 4), np.float32)
        for number, group in enumerate(groups):
            own = is_seen & (owners == number)
            passes["Vector"][own] = _motion(points[own], camera, wanted, group)
    for name in wanted["masks"]:
        own_covers = (cover for cover, group in zip(covers, groups, strict=True) if group["mask"] == name)
        passes[name] = sum(own_covers, np.zeros_like(matte))
    return passes


def _covers(
    groups: Sequence[CaptureGroup], drawer: Renderer, request: FrameRequest, matte: np.ndarray
) -> list[np.ndarray]:
    """Each group's share of each pixel. Three at a time are painted red, green and blue, and the rest black."""
    if len(groups) < 2:
        return [matte] * len(groups)
    covers: list[np.ndarray] = []
    for first in range(0, len(groups), 3):
        paints = np.zeros((len(request.instances), 3))
        for channel, group in enumerate(groups[first : first + 3]):
            paints[group["instances"], channel] = 1
        painted = [replace(one, paint=tuple(paint)) for one, paint in zip(request.instances, paints, strict=True)]
        rgba = shrink(drawer.render(replace(request, instances=painted)).rgba, request.area.width // matte.shape[1])
        covers += [rgba[..., channel].copy() for channel in range(3)]
    return covers[: len(groups)]


def _motion(points: np.ndarray, camera: Camera, wanted: DataPasses, group: CaptureGroup) -> np.ndarray:
    """In pixels, with y up: from now to the frame before, and from the frame after to now."""
    now, steps = np.array(pixels_of(camera, points)[:2]), []
    for sign, other, move in zip((1, -1), wanted["cameras"], np.array(group["moves"], np.float32), strict=True):
        then = np.array(pixels_of(Camera(**other), moved(points, move[:3]))[:2])
        steps.append(sign * (then - now).T * [1, -1])
    return np.hstack(steps)
