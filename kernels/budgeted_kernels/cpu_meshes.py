"""The depth of triangles."""

from typing import Annotated

import numpy as np

from budgeted_kernels.datatypes import Array2, Array3, Int, Real, Work, Writable2
from budgeted_kernels.language import each

Double = Annotated[float, np.float64]
Vertex = tuple[Real, Real, Real, Real]  # homogeneous pixel coordinates x, y, w, and depth


def _project(matrices: Array3[Double], copy: Int, positions: Array2[Real], vertex: Int) -> Vertex:
    m = matrices
    x, y, z = positions[vertex, 0], positions[vertex, 1], positions[vertex, 2]
    return (
        m[copy, 0, 0] * x + m[copy, 0, 1] * y + m[copy, 0, 2] * z + m[copy, 0, 3],
        m[copy, 1, 0] * x + m[copy, 1, 1] * y + m[copy, 1, 2] * z + m[copy, 1, 3],
        m[copy, 2, 0] * x + m[copy, 2, 1] * y + m[copy, 2, 2] * z + m[copy, 2, 3],
        m[copy, 3, 0] * x + m[copy, 3, 1] * y + m[copy, 3, 2] * z + m[copy, 3, 3],
    )


def _edge(a: Vertex, b: Vertex) -> tuple[Real, Real, Real]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _extent(a: Real, aw: Real, b: Real, bw: Real, c: Real, cw: Real, size: Int) -> tuple[Int, Int]:
    if max(a, b, c) < 0 or min(a - size * aw, b - size * bw, c - size * cw) > 0:
        return 0, 0
    if min(aw, bw, cw) <= 0:
        return 0, size
    low, high = min(a / aw, b / bw, c / cw), max(a / aw, b / bw, c / cw)
    return int(min(low, size) + 0.5) if low > 0 else 0, int(min(high, size) + 0.5) if high > 0 else 0


def rasterize(
    work: Work,
    matrices: Array3[Double],
    positions: Array2[Real],
    triangles: Array2[Int],
    near: Real,
    far: Real,
    depth: Writable2[Real],
) -> None:
    """Edge functions in homogeneous coordinates, so that a triangle which passes the eye needs no clipping."""
    for copy in each(work):
        for triangle in range(len(triangles)):
            a = _project(matrices, copy, positions, triangles[triangle, 0])
            b = _project(matrices, copy, positions, triangles[triangle, 1])
            c = _project(matrices, copy, positions, triangles[triangle, 2])
            if not max(a[3], b[3], c[3]) >= near:
                continue
            left, right = _extent(a[0], a[2], b[0], b[2], c[0], c[2], depth.shape[1])
            top, bottom = _extent(a[1], a[2], b[1], b[2], c[1], c[2], depth.shape[0])
            bc, ca, ab = _edge(b, c), _edge(c, a), _edge(a, b)
            facing = bc[0] * a[0] + bc[1] * a[1] + bc[2] * a[2]
            for row in range(top, bottom):
                for column in range(left, right):
                    x, y = column + 0.5, row + 0.5
                    u = (bc[0] * x + bc[1] * y + bc[2]) * facing
                    v = (ca[0] * x + ca[1] * y + ca[2]) * facing
                    w = (ab[0] * x + ab[1] * y + ab[2]) * facing
                    if u >= 0 and v >= 0 and w >= 0:
                        z = (u * a[3] + v * b[3] + w * c[3]) / (u + v + w)
                        if near <= z <= far and z < depth[row, column]:
                            depth[row, column] = z


def spread_depth(work: Work, depth: Writable2[Real], distance: Writable2[Int], reach: Int) -> None:
    """Two chamfer sweeps give each empty pixel within `reach` the depth of the nearest covered one."""
    height, width = depth.shape
    for step in (1, -1):
        for i in range(1, height):
            row = i if step > 0 else height - 1 - i
            for j in range(1, width):
                column = j if step > 0 else width - 1 - j
                for y, x in ((row - step, column), (row, column - step)):
                    if distance[y, x] + 1 < distance[row, column] and distance[y, x] < reach:
                        distance[row, column] = distance[y, x] + 1
                        depth[row, column] = depth[y, x]
