"""The surface of captures in the world, put together from tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.recent import Recent
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance
from budgeted_gs.schedule.view import shown
from budgeted_gs.surface.keeping import capture_key, kept_mesh
from budgeted_gs.surface.meshing import EMPTY, Mesh
from budgeted_gs.surface.tiles import choose_tiles
from budgeted_gs.tree.keepsakes import Keepsakes, digest

_STAGE = "Fusing the surface"


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray  # (V, 3) float32, in the world
    triangles: np.ndarray  # (F, 3) int32, facing out of the solid
    colours: np.ndarray  # (V, 3) float32, display-encoded, after the instance's colour matrix
    key: str  # equal keys mean equal surfaces


_surfaces: Recent[Surface] = Recent(2)


def surface_near(
    renderer: Renderer,
    instances: Sequence[Instance],
    foci: np.ndarray,
    progress: Progress = silent,
    *,
    resolution: int = 64,
    only: np.ndarray | None = None,
) -> Surface:
    """Each capture's whole body, finest at `foci`, which are (n, 2, 3) boxes in the world.

    Far from them, `resolution` cells lie along a capture's longest side. With `only`, a (2, 3) box, the tiles that
    cannot reach into it are left out. The arrays are read-only, since the same ones may be given again.
    """
    instances, foci = shown(instances), np.asarray(foci, np.float64).reshape(-1, 2, 3)
    if not np.isfinite(foci).all():
        raise BudgetedError("The boxes that a surface is fine at must be finite")
    captures = [capture_key(renderer, instance) for instance in instances]
    placed = captures, [(one.transform.tolist(), one.colour_matrix.tolist()) for one in instances]

    def fuse() -> Surface:
        tiles = choose_tiles(instances, foci, resolution, only)
        meshes, done, total = [], 0, sum(map(len, tiles))
        with Keepsakes() as kept:
            for instance, own_tiles in zip(instances, tiles, strict=True):
                parts = []
                for tile in own_tiles:
                    progress(_STAGE, done / total)
                    parts.append(kept_mesh(renderer, instance, tile, kept))
                    done += 1
                meshes.append(_in_world(_joined(parts), instance))
        whole = _joined(meshes)
        for array in whole:
            array.flags.writeable = False
        return Surface(*whole, digest(placed, tiles))

    return _surfaces.get(digest(placed, foci.tobytes(), resolution, only is None or only.tobytes()), fuse)


def _joined(meshes: Sequence[Mesh]) -> Mesh:
    vertices, triangles, colours = zip(EMPTY, *meshes, strict=True)
    firsts = np.cumsum([0, *map(len, vertices[:-1])]).tolist()
    renumbered = [rows + first for rows, first in zip(triangles, firsts, strict=True)]
    return Mesh(np.concatenate(vertices), np.concatenate(renumbered), np.concatenate(colours))


def _in_world(mesh: Mesh, instance: Instance) -> Mesh:
    axes, shift = instance.transform[:3, :3], instance.transform[:3, 3]
    return Mesh(
        (mesh.vertices @ axes.T + shift).astype(np.float32),
        mesh.triangles[:, ::-1] if np.linalg.det(axes) < 0 else mesh.triangles,
        np.maximum(mesh.colours @ instance.colour_matrix.T, 0).astype(np.float32),
    )
