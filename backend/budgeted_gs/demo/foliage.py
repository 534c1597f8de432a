"""Tree crowns: clumps of leaves, each leaf a small flat splat."""

import numpy as np

from budgeted_gs.demo.plan import Plant
from budgeted_gs.demo.surfaces import Points

_CLUMPS = 9
_LEAF_SHAPE = np.array([1.0, 0.75, 0.25], np.float32)


def grow_leaves(plants: list[Plant], count: int, random: np.random.Generator) -> Points:
    x, y, z, radius = np.array([plant[:4] for plant in plants], np.float32).repeat(_CLUMPS, axis=0).T
    colour = np.array([plant.colour for plant in plants], np.float32).repeat(_CLUMPS, axis=0)
    colour *= random.uniform(0.88, 1.14, (len(x), 1))
    clump_direction = _unit(random.standard_normal((len(x), 3), np.float32))
    clump_centre = np.stack([x, y, z], axis=1) + clump_direction * radius[:, None] * 0.53
    clump_radius = radius * random.uniform(0.42, 0.6, len(x)).astype(np.float32)
    area = np.cumsum(clump_radius**2, dtype=np.float64)
    leaves = np.diff(np.rint(area / area[-1] * count).astype(np.int64), prepend=0)

    def each(values: np.ndarray) -> np.ndarray:
        return values.repeat(leaves, axis=0)

    outward = _unit(random.standard_normal((count, 3), np.float32) + 0.5 * each(clump_direction))
    depth = 1.08 - 0.4 * random.random((count, 1), np.float32) ** 2
    positions = each(clump_centre) + outward * depth * each(clump_radius)[:, None]
    facing = _unit(outward + 0.6 * random.standard_normal((count, 3), np.float32))
    facing[:, 2] = np.abs(facing[:, 2])
    size = min(1.0, 1.2 * float(area[-1] / max(count, 1)) ** 0.5)
    scales = size * random.uniform(0.6, 1.3, (count, 3)).astype(np.float32) * _LEAF_SHAPE
    # The shortest turn from +Z to the leaf's normal.
    wxyz = _unit(np.stack([1 + facing[:, 2], -facing[:, 1], facing[:, 0], np.zeros(count, np.float32)], axis=1))
    normals = _unit(outward + 0.7 * each(clump_direction) + 0.3 * facing)
    shade = (0.35 + 0.65 * depth) * (0.8 + 0.4 * random.random((count, 1), np.float32))
    return Points(positions, scales, wxyz, normals, each(colour) * shade, np.full(count, 0.03, np.float32))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
