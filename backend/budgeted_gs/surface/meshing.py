"""From a tile's hits to its mesh.

A capture is a skin with no inside, and a signed distance to it cancels where it is thin. So the hits are wrapped in a
closed shell, which is simplified while it still has a thickness, and then shrunk onto them.
"""

import itertools
from typing import NamedTuple

import numpy as np

from budgeted_gs.body import within
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance
from budgeted_gs.surface.hits import MARGIN, SIDE, Hits
from budgeted_gs.surface.tiles import CELLS, Tile

_OVERLAP = 1  # cells by which a tile reaches into its neighbours, so that no light passes between them
_CLEARANCE = 0.7  # cells between the hits and the shell that is simplified
_COLOUR_RELIEF = np.array([0.5, 0.2, -0.3])  # cells more for each channel, so that edges of colour are kept too
_LEFT_CLEAR = 0.02  # of that distance, so that the two sides of a thin sheet stay in order
_MOST_TRIANGLES = 2400
_ROUNDS = 30


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3) float32
    triangles: np.ndarray  # (F, 3) int32
    colours: np.ndarray  # (V, 3) float32


EMPTY = Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32), np.empty((0, 3), np.float32))


def tile_mesh(renderer: Renderer, instance: Instance, tile: Tile) -> Mesh:
    """In the capture's own coordinates and colours."""
    hits = Hits(renderer, instance, tile)
    corners, triangles = _boundary(_solid(hits.on_rays))
    if not len(triangles):
        return EMPTY
    points, colours = hits.nearest(corners)
    outward = corners - points
    outward /= np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-6)
    clearance = _CLEARANCE + colours.clip(0, 1) @ _COLOUR_RELIEF
    shell, triangles = _simplified(points + outward * clearance[:, None], triangles)
    points, colours = hits.nearest(shell)
    vertices = hits.origin + tile.cell * (points + _LEFT_CLEAR * (shell - points))
    return Mesh(vertices.astype(np.float32), triangles.astype(np.int32), colours)


def _solid(on_rays: np.ndarray) -> np.ndarray:
    """The grid's points to either side of each hit, and those in the crevices between them."""
    on_rays = on_rays[within(on_rays, np.array([MARGIN - _OVERLAP, MARGIN + CELLS + _OVERLAP]))]
    solid = np.zeros((SIDE,) * 3, bool)
    for rounded in np.floor(on_rays), np.ceil(on_rays):
        solid[tuple(rounded.astype(int).T)] = True
    for combine, axis in itertools.product((np.logical_or, np.logical_and), range(3)):
        solid = combine(solid, combine(np.roll(solid, 1, axis), np.roll(solid, -1, axis)))
    return solid


def _boundary(solid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and outward triangles: a square across each edge of the grid that leaves the solid."""
    strides, flat, squares = np.array([SIDE**2, SIDE, 1]), solid.ravel(), []
    for axis in range(3):
        along, across = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        ring, following = np.array([-along - across, -across, 0, -along]), np.roll(flat, -strides[axis])
        squares += [
            np.flatnonzero(flat > following)[:, None] + ring,
            np.flatnonzero(flat < following)[:, None] + ring[::-1],
        ]
    cells, corners = np.unique(np.concatenate(squares), return_inverse=True)
    triangles = corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return np.column_stack(np.unravel_index(cells, solid.shape)) + 0.5, triangles


def _simplified(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import pyfqmr  # it has no build for Python 3.15, where the rest must still import

    simplifier = pyfqmr.Simplify()
    simplifier.setMesh(vertices, triangles)
    target = min(len(triangles) // 5, _MOST_TRIANGLES)
    simplifier.simplify_mesh(
        target_count=target,
        aggressiveness=3,
        alpha=1e-3,
        K=1,
        update_rate=3,
        max_iterations=_ROUNDS,
        preserve_border=False,
        verbose=False,
    )
    return simplifier.getMesh()[:2]
