"""Where meshes meet the ground. Splats give only their centres' depths, so there the fused surface says where it is."""

from functools import cached_property

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.lighting.geometry import dots, normals_of, points_of, unit
from budgeted_gs.lighting.terms import Triangles
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.scene import Region

_THICKNESS = 0.015  # of the depth: how far the splats of a surface stand off it
_LONGEST = 0.2  # of the depth: the most of a grazing ray that counts as inside that layer


class Contact:
    def __init__(self, surface: Triangles | None, camera: Camera, area: Region, reach: float) -> None:
        """`reach` is `splat_reach`."""
        self._camera, self._area, self._reach = camera, area, reach
        is_usable = surface and len(surface["triangles"]) and camera.model != "equirectangular"
        self._meshes = [{**surface, "transforms": np.eye(4)[None]}] if surface and is_usable else []

    def clear_of_ground(self, stop: np.ndarray) -> np.ndarray:
        """Ends rays early where a mesh stands just before the surface, whose splats would otherwise veil it."""
        if not (self._meshes and np.isfinite(stop).any()):
            return stop
        depth, layer = self._surface
        return np.where((stop < depth) & np.isfinite(stop), np.fmin(stop, depth - layer), stop)

    def snapped(self, depth: np.ndarray) -> np.ndarray:
        """The splats' depth, made the surface's where they are one thing, so that a shadow's edge is smooth."""
        if not self._meshes:
            return depth
        surface, layer = self._surface
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(surface - depth) < layer, surface, depth)

    @cached_property
    def _surface(self) -> tuple[np.ndarray, np.ndarray]:
        """Its depth, and the depth that a ray spends among its splats, which is NaN where there is none."""
        camera, depth = self._camera, mesh_depth(self._meshes, self._camera, self._area, 0)
        points, known = points_of(camera, self._area, depth), np.where(np.isfinite(depth), depth, np.float32(np.nan))
        rays, scale = points - camera.position.astype(np.float32), known
        if camera.model == "orthographic":
            rays, scale = camera.camera_to_world[:3, 2].astype(np.float32), 0 * known + camera.width / camera.fx
        cosines = np.abs(dots(normals_of(camera, points, depth), unit(rays)))
        thickness = scale * _THICKNESS / np.maximum(cosines, _THICKNESS / _LONGEST)
        return depth, (thickness + self._reach * np.sqrt(np.maximum(1 - cosines**2, 0))).astype(np.float32)
