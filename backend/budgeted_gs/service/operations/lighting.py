"""The light that captures give to meshes, as the images and the surface that Blender's engines then use."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import OpenEXR

from budgeted_gs.camera import Camera
from budgeted_gs.lighting import ambient, probes
from budgeted_gs.lighting.geometry import pixels_of, points_of
from budgeted_gs.lighting.lamps import smoothstep
from budgeted_gs.lighting.looks import Looks, all_around
from budgeted_gs.lighting.shading import Shader
from budgeted_gs.lighting.shadow_maps import Ball
from budgeted_gs.lighting.terms import Lamp, Probe, Shading, Surroundings
from budgeted_gs.progress import Progress, span
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Instance, Region
from budgeted_gs.service import calls
from budgeted_gs.service.operations.pixels import resized, to_scene_linear
from budgeted_gs.service.operations.stage import stage
from budgeted_gs.surface.fusing import surface_near

_STAGE = "Lighting the meshes"
_SPLATS_PER_PIXEL, _LEAST_SPLATS = 0.6, 150_000  # of a panorama
_NEAREST = 0.02  # that a probe sees, as a share of its meshes' radius
_FAR = 3  # times the distance between meshes
_FARTHEST = 60_000  # that a half float holds
_WIDEST_GLASS = 2048  # pixels


@calls.LightMeshes.operation
def light_meshes(call: calls.LightMeshes, progress: Progress) -> calls.MeshLight:
    with stage.renderer(call.renderer) as drawer:
        instances, viewer = stage.instances(call.moment["instances"]), Camera(**call.moment["camera"])
        surface = surface_near(drawer, instances, call.boxes, span(progress, 0, 0.6))
        world, suns = _world(call.world if isinstance(call.world, str) else tuple(call.world), call.width)
        looks, places = Looks(drawer, instances), list(probes.probe_places(call.boxes, call.families))
        original = np.array(call.shading["original_light"] or (1, 1, 1), np.float32)
        seen, found = [], []
        for number, (centre, radius) in enumerate(places):
            progress(_STAGE, 0.6 + 0.3 * number / len(places))
            camera = all_around(centre, call.width, _NEAREST * radius)
            rgba, depth = looks.take(camera, max(int(_SPLATS_PER_PIXEL * call.width**2 / 2), _LEAST_SPLATS))
            light = _radiance(rgba / np.float32(255), call)
            arriving = light[..., :3] * original + (1 - light[..., 3:]) * world
            seen.append((camera, light, depth))
            found.append(Probe(centre=centre.tolist(), radius=radius, ambient=ambient.ambient_of(arriving)))
        around = Surroundings(
            probes=found, suns=suns, surface={"positions": surface.vertices, "triangles": surface.triangles}
        )
        result = calls.MeshLight(surroundings=around, surface_key=surface.key, textures=None)
        if call.folder is None:
            return result
        shading: Shading = {**call.shading, "surroundings": around}
        shader = Shader(shading, looks, viewer)
        for camera, light, depth in seen if shader.has_effect else ():
            light[..., :3] *= _coarse_factor(shader, camera, depth)
        atlas = [np.dstack([_over(light, world), np.minimum(depth, _FARTHEST)]) for _, light, depth in seen]
        colours = np.column_stack([surface.colours, np.ones(len(surface.colours), np.float32)])[None]
        result["textures"] = calls.LightTextures(
            probes=_saved(np.concatenate(atlas), call.folder),
            sky=_saved(_far_part(*seen[0][1:], places) if call.surface_glows else seen[0][1], call.folder),
            glass=_saved(_behind_glass(call, drawer, instances, shader, world), call.folder) if call.glass else None,
            surface_colours=_radiance(colours, call)[0, :, :3] * original,
        )
        return result


def _radiance(display: np.ndarray, call: calls.LightMeshes) -> np.ndarray:
    white = float(to_scene_linear(np.ones((1, 1, 4), np.float32), call.colours)[..., :3].mean())
    return probes.as_radiance(to_scene_linear(display.copy(), call.colours), display, white)


def _coarse_factor(shader: Shader, camera: Camera, depth: np.ndarray) -> np.ndarray:
    """At half size, which is enough for the shadows in a reflection."""
    small = camera.resized(camera.width // 2, camera.height // 2)
    factor = shader.factor(small, Region(0, 0, small.width, small.height), depth[::2, ::2])
    return resized(factor, camera.width, camera.height)


def _over(light: np.ndarray, world: np.ndarray) -> np.ndarray:
    return light[..., :3] + (1 - light[..., 3:]) * world


def _far_part(light: np.ndarray, depth: np.ndarray, places: Sequence[Ball]) -> np.ndarray:
    """Of the first probe's panorama: what looks much the same from all the meshes, and so can serve as their world."""
    far = max(_FAR * float(np.linalg.norm(centre - places[0][0])) + 2 * radius for centre, radius in places)
    return light * smoothstep(0.7 * far, far, depth)[..., None]


def _behind_glass(
    call: calls.LightMeshes, drawer: Renderer, instances: Sequence[Instance], shader: Shader, world: np.ndarray
) -> np.ndarray:
    """The camera's own picture where glass is, over the world. Its alpha is the captures'."""
    assert call.glass is not None
    camera, area = Camera(**call.moment["camera"]), Region(*call.glass)
    scale = min(_WIDEST_GLASS / max(area.width, area.height), 1)
    camera = replace(camera, width=area.width, height=area.height, cx=camera.cx - area.x, cy=camera.cy - area.y)
    if scale < 1:
        camera = camera.resized(max(round(area.width * scale), 1), max(round(area.height * scale), 1))
    whole = Region(0, 0, camera.width, camera.height)
    frame = drawer.render(FrameRequest(replace(camera, aperture_radius=0.0), instances, **call.detail))
    light = to_scene_linear(frame.rgba, call.colours)
    if shader.has_effect:
        light[..., :3] *= shader.factor(camera, whole, frame.depth)
    points = points_of(camera, whole, np.full(frame.depth.shape, 1e4, np.float32))
    columns, rows, _ = pixels_of(all_around(camera.position, call.width, 0), points)
    light[..., :3] = _over(light, world[rows.astype(int).clip(0, len(world) - 1), columns.astype(int) % call.width])
    return light


@lru_cache(maxsize=1)
def _world(world: str | tuple[float, ...], width: int) -> tuple[np.ndarray, list[Lamp]]:
    if not isinstance(world, str):
        return np.broadcast_to(np.array(world, np.float32), (width // 2, width, 3)), []
    (part,) = OpenEXR.File(world).parts
    sky, suns = ambient.split_sun(np.maximum(np.nan_to_num(next(iter(part.channels.values())).pixels[..., :3]), 0))
    return resized(sky, width, width // 2), suns


def _saved(rgba: np.ndarray, folder: str) -> str:
    """Named by what it holds, so that Blender loads it again only when that changes."""
    halves = np.minimum(rgba, _FARTHEST).astype(np.float16)
    path = Path(folder, f"{hashlib.sha1(halves, usedforsecurity=False).hexdigest()[:20]}.exr")
    if not path.exists():
        OpenEXR.File({"compression": OpenEXR.NO_COMPRESSION}, {"RGBA": halves}).write(str(path))
    return str(path)
