"""How deep points lie inside a closed triangle mesh."""

from budgeted_kernels.datatypes import Array, Array2, Int, Real, Vector, Work, Writable
from budgeted_kernels.language import clamp, each, i32, length, magnitude, minimum
from budgeted_kernels.records import Access, Fields, Record, Table
from budgeted_kernels.vectors import along, between, cross


class Triangle(Record[Access]):
    a = Fields[Vector]()
    b = Fields[Vector]()
    c = Fields[Vector]()


def side_of(a: Vector, b: Vector, point: Vector) -> Int:
    """From above, 1 to the left of the edge and -1 to its right. Two triangles never both claim a point on it."""
    is_turned = a[0] > b[0] or (a[0] == b[0] and a[1] > b[1])
    start, end = (b, a) if is_turned else (a, b)
    is_left = (end[0] - start[0]) * (point[1] - start[1]) >= (end[1] - start[1]) * (point[0] - start[0])
    return i32(1 if is_left != is_turned else -1)


def edge_distance(a: Vector, b: Vector, point: Vector) -> Real:
    edge, offset = between(a, b), between(a, point)
    share = clamp(along(edge, offset) / along(edge, edge), 0.0, 1.0)
    return length(offset[0] - share * edge[0], offset[1] - share * edge[1], offset[2] - share * edge[2])


def distance_to(a: Vector, b: Vector, c: Vector, normal: Vector, point: Vector) -> Real:
    is_over = (
        along(cross(between(a, b), between(a, point)), normal) > 0.0
        and along(cross(between(b, c), between(b, point)), normal) > 0.0
        and along(cross(between(c, a), between(c, point)), normal) > 0.0
    )
    if is_over:
        return magnitude(along(normal, between(a, point))) / length(normal[0], normal[1], normal[2])
    return minimum(edge_distance(a, b, point), minimum(edge_distance(b, c, point), edge_distance(c, a, point)))


def depths_inside(
    work: Work,
    points: Array2[Real],
    columns: Array[Int],
    triangles: Table[Triangle],
    starts: Array[Int],
    listed: Array[Int],
    winding_bits: Int,
    deepest: Real,
    depths: Writable[Real],
) -> None:
    """Up to `deepest`, and -1 outside. `listed` has the triangles near each point's column, from its `starts`.

    A point is inside if the faces above it, counted by the way that they turn, leave any of `winding_bits` set.
    """
    for i in each(work):
        point, winding, depth = (points[i, 0], points[i, 1], points[i, 2]), i32(0), deepest
        for k in range(starts[columns[i]], starts[columns[i] + 1]):
            a, b, c = triangles[listed[k]].a, triangles[listed[k]].b, triangles[listed[k]].c
            normal, side = cross(between(a, b), between(a, c)), side_of(a, b, point)
            if side_of(b, c, point) == side and side_of(c, a, point) == side:
                if along(normal, between(point, a)) * normal[2] > 0.0:
                    winding = i32(winding + side)
            if depth > 0.0:
                depth = minimum(distance_to(a, b, c, normal, point), depth)
        depths[i] = depth if winding & winding_bits != 0 else -1.0
