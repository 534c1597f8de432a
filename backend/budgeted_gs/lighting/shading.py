"""How much darker or brighter meshes and lamps make each pixel of a view of the captures.

A capture's colours already hold its light. So a shadow is a ratio, as on a shadow catcher: the light that arrives past
the meshes, over the light that would arrive without them. Sunlight that the capture itself stops is in neither, so a
shadow that it already has is not doubled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.lighting import ambient, lamps
from budgeted_gs.lighting.casters import Casters
from budgeted_gs.lighting.contact import Contact
from budgeted_gs.lighting.geometry import dots, normals_of, points_of, smoothed, splat_reach
from budgeted_gs.lighting.looks import Looks
from budgeted_gs.lighting.shadow_maps import Ball, lit_share
from budgeted_gs.lighting.terms import Lamp, Shading
from budgeted_gs.scene import Region

_ROUGHNESS, _ROUGH_REACH = 0.006, 0.1  # how far a pixel may lie from the true surface: of its depth, and of a splat
_CASCADES = 4  # maps of a sun's shadows over a view, each four times as wide as the last
_NEAR_MESHES = 2, 8  # the radii of the maps around some meshes, as multiples of their own


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Those that have a depth."""

    points: np.ndarray
    normals: np.ndarray
    depths: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "_Pixels":
        return _Pixels(self.points[chosen], self.normals[chosen], self.depths[chosen])


class Shader:
    def __init__(self, shading: Shading, looks: Looks, viewer: Camera) -> None:
        """Shadows are finest near the meshes and the `viewer`."""
        around = shading["surroundings"]
        self._shading, self._looks, self._reach = shading, looks, splat_reach(looks.instances)
        self._probes, self._world_suns = (around["probes"], around["suns"]) if around else ([], [])
        self._surface = around["surface"] if around else None
        self._casters = Casters(shading["casters"]) if shading["casters"] and shading["shadow_strength"] else None
        self._balls: list[Ball] = [
            (np.array(probe["centre"]), size * probe["radius"]) for probe in self._probes for size in _NEAR_MESHES
        ]
        self._view_balls = [*self._balls, *_along_view(viewer, looks.corners())] if looks.instances else []

    @property
    def has_effect(self) -> bool:
        return bool(self._looks.instances and (self._casters or self._shading["original_light"] is not None))

    def factor(self, camera: Camera, area: Region, depth: np.ndarray) -> np.ndarray:
        """(height, width, 3), to multiply linear light by."""
        original, depth = self._shading["original_light"], np.ascontiguousarray(depth)
        if self._casters:
            depth = Contact(self._surface, camera, area, self._reach).snapped(depth)
        factor, is_seen = np.ones((*depth.shape, 3), np.float32), np.isfinite(depth)
        points = points_of(camera, area, depth)
        scale = depth[is_seen] if camera.model != "orthographic" else np.full(is_seen.sum(), camera.width / camera.fx)
        pixels = _Pixels(
            points[is_seen], normals_of(camera, points, depth, self._reach)[is_seen], scale.astype(np.float32)
        )
        if self._casters:
            baked = [*self._world_suns, *(self._shading["lamps"] if original is None else ())]
            whole, stopped = self._ambient(self._casters, pixels, area, depth, is_seen)
            factor[is_seen] = self._shadow(pixels, baked, whole, stopped)
        if original is not None:
            factor *= np.array(original, np.float32)
            factor[is_seen] += self._lamplight(pixels)
        return factor

    def _ambient(
        self, casters: Casters, pixels: _Pixels, area: Region, depth: np.ndarray, is_seen: np.ndarray
    ) -> Sequence[np.ndarray]:
        """The irradiance from all around, and the part of it that meshes stop."""
        result = np.zeros((*depth.shape, 6), np.float32)
        if self._probes:
            rows, columns = np.nonzero(is_seen)
            fans = (rows + area.y) % ambient.BLOCK * ambient.BLOCK + (columns + area.x) % ambient.BLOCK
            offsets = (pixels.points - np.array(probe["centre"], np.float32) for probe in self._probes)
            fans += ambient.BLOCK**2 * np.argmin([dots(offset, offset) for offset in offsets], axis=0)
            light = np.concatenate([ambient.as_fans(probe["ambient"]) for probe in self._probes]) * ambient.BLOCK**2
            directions = np.concatenate([ambient.as_fans(ambient.DIRECTIONS)] * len(self._probes))
            result[is_seen] = casters.ambient(pixels.points, pixels.normals, fans.astype(np.int32), directions, light)
        return np.hsplit(smoothed(result, depth, ambient.BLOCK)[is_seen], 2)

    def _shadow(self, pixels: _Pixels, baked: Sequence[Lamp], whole: np.ndarray, stopped: np.ndarray) -> np.ndarray:
        """`baked` lamps stand for light that the capture holds already."""
        for lamp in baked:
            arriving, passing = self._from_lamp(lamp, pixels)
            matters = np.flatnonzero((arriving > 0) & ((passing < 1) | (stopped @ ambient.LUMINANCE > 0)))
            if lamp["kind"] == "SUN" and len(matters):
                arriving[matters] *= self._past_captures(lamp, pixels[matters], self._balls)
            colour = np.array(lamp["colour"], np.float32)
            whole += arriving[:, None] * colour
            stopped += (arriving * (1 - passing))[:, None] * colour
        return self._at_strength(np.clip(1 - stopped / np.maximum(whole, 1e-12), 0, 1))

    def _lamplight(self, pixels: _Pixels) -> np.ndarray:
        """The capture's colour serves as its albedo."""
        light = np.zeros_like(pixels.points)
        for lamp in self._shading["lamps"]:
            arriving, passing = self._from_lamp(lamp, pixels)
            arriving *= self._at_strength(passing)
            if lamp["casts_shadows"] and len(lit := np.flatnonzero(arriving)):
                arriving[lit] *= self._past_captures(lamp, pixels[lit], self._view_balls)
            light += arriving[:, None] * (np.array(lamp["colour"], np.float32) / np.float32(np.pi))
        return light

    def _from_lamp(self, lamp: Lamp, pixels: _Pixels) -> tuple[np.ndarray, np.ndarray]:
        """Its irradiance, and the share of that which gets past the meshes."""
        arriving = lamps.irradiance(lamp, pixels.points, pixels.normals).astype(np.float32)
        passing, lit = np.ones_like(arriving), np.flatnonzero(arriving)
        if self._casters and lamp["casts_shadows"]:
            passing[lit] = self._casters.passing(pixels.points[lit], lamps.targets_on(lamp), lamp["kind"] == "SUN")
        return arriving, passing

    def _past_captures(self, lamp: Lamp, pixels: _Pixels, balls: Sequence[Ball]) -> np.ndarray:
        slack = _ROUGHNESS * pixels.depths + np.float32(_ROUGH_REACH * self._reach)
        return lit_share(self._looks, lamp, pixels.points, pixels.normals, slack, balls)

    def _at_strength(self, share: np.ndarray) -> np.ndarray:
        strength = self._shading["shadow_strength"]
        return 1 - strength * (1 - share) if strength <= 1 else share**strength


def _along_view(camera: Camera, corners: np.ndarray) -> list[Ball]:
    """From one that holds every capture, down to one just before the camera."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    whole = 0.7 * float(np.linalg.norm(high - low)) + 1e-6
    away = float(np.linalg.norm(camera.position - camera.position.clip(low, high)))
    ahead = camera.camera_to_world[:3, 2] * (camera.model != "equirectangular")
    radii = (whole / 4**level for level in range(1, _CASCADES))
    return [((low + high) / 2, whole), *((camera.position + ahead * (away + radius / 2), radius) for radius in radii)]
