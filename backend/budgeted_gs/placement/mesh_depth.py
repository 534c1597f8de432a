"""The depth of a scene's meshes, at which rays through a capture stop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.scene import Region
from budgeted_kernels.cpu_meshes import rasterize, spread_depth


def mesh_depth(meshes: Sequence[Mapping[str, Any]], camera: Camera, region: Region, spread: int) -> np.ndarray:
    """(height, width), infinite where there is no mesh. A mesh has `positions`, `triangles` and `transforms`.

    Depth reaches `spread` pixels past each silhouette, to serve the pixels that a renderer's filter, depth of field
    and motion blur cover in part.
    """
    depth = np.full((region.height + 2 * spread, region.width + 2 * spread), np.inf, np.float32)
    world_to_pixel = camera.projection(region.x - spread, region.y - spread)
    for mesh in meshes:
        positions, triangles = np.array(mesh["positions"], np.float32, order="C"), np.array(mesh["triangles"], np.int32)
        if triangles.size and not 0 <= triangles.min() <= triangles.max() < len(positions):
            raise ValueError("a triangle names a vertex that its mesh lacks")
        matrices = world_to_pixel @ mesh["transforms"]
        arguments = matrices, positions.reshape(-1, 3), triangles.reshape(-1, 3), float(camera.near), float(camera.far)
        cpu_device().launch(rasterize, len(matrices), *arguments, depth, grain=len(matrices))
    cpu_device().launch(spread_depth, 1, depth, np.where(np.isfinite(depth), 0, spread + 1).astype(np.int32), spread)
    return np.ascontiguousarray(depth[spread : spread + region.height, spread : spread + region.width])
