"""Shadow rays through meshes. One tree of boxes holds the places where meshes stand, and each mesh has its own."""

from budgeted_kernels.datatypes import Array, Array2, Array3, Int, Mask, Real, Vector, Work, Writable, Writable2
from budgeted_kernels.language import INFINITY, each, f32, maximum, minimum, trailing_zeros
from budgeted_kernels.records import Access, Field, Fields, Record, Run, Table
from budgeted_kernels.vectors import along, between, cross

FIRST_TARGETS = 8  # on a lamp. If rays to these agree, the point is in no soft edge and the rest are not traced
_DARK = 0.002


class BoxTree(Record[Access]):
    """A heap: node 1 is the root, node n holds nodes 2n and 2n + 1, and the leaves start at node `leaves`."""

    first_box = Field[Int]()
    leaves = Field[Int]()
    first_item = Field[Int]()
    leaf_size = Field[Int]()


class Box(Record[Access]):
    low = Fields[Vector]()
    high = Fields[Vector]()


class Place(Record[Access]):
    world_to_mesh = Run(12)  # 3x4
    tree = Field[Real]()  # the mesh's, or 0 for a row that only fills up a leaf


class Triangle(Record[Access]):
    corner = Fields[Vector]()
    first_side = Fields[Vector]()
    second_side = Fields[Vector]()
    opacity = Field[Real]()


def _moved(matrix: Array[Real], v: Vector, w: Real) -> Vector:
    return (
        matrix[0] * v[0] + matrix[1] * v[1] + matrix[2] * v[2] + matrix[3] * w,
        matrix[4] * v[0] + matrix[5] * v[1] + matrix[6] * v[2] + matrix[7] * w,
        matrix[8] * v[0] + matrix[9] * v[1] + matrix[10] * v[2] + matrix[11] * w,
    )


def _crosses_box(box: Box, start: Vector, inverse: Vector, end: Real) -> Mask:
    low, high = between(start, box.low), between(start, box.high)
    enters, leaves = 0.0, end
    for axis in range(3):
        a, b = low[axis] * inverse[axis], high[axis] * inverse[axis]
        enters, leaves = maximum(minimum(a, b), enters), minimum(maximum(a, b), leaves)
    return enters <= leaves * 1.0001


def _crosses_triangle(triangle: Triangle, start: Vector, direction: Vector, end: Real) -> Mask:
    """By Möller and Trumbore's test. A triangle of no area gives NaN, which fails it."""
    offset, across = between(triangle.corner, start), cross(direction, triangle.second_side)
    scale, turned = 1.0 / along(triangle.first_side, across), cross(offset, triangle.first_side)
    u, v = along(offset, across) * scale, along(direction, turned) * scale
    distance = along(triangle.second_side, turned) * scale
    return (u >= 0.0) & (v >= 0.0) & (u + v <= 1.0) & (distance > 0.0) & (distance < end)


def _node_after(node: Int) -> Int:
    """The next one that is not inside it, or 0 at the end."""
    following = (node + 1) >> trailing_zeros(node + 1)
    return following if following > 1 else 0


def _next_leaf(tree: BoxTree, boxes: Table[Box], node: Int, start: Vector, inverse: Vector, end: Real) -> Int:
    """The first leaf from `node` on that the ray crosses, or 0."""
    while node != 0:
        if not _crosses_box(boxes[tree.first_box + node], start, inverse, end):
            node = _node_after(node)
        elif node < tree.leaves:
            node *= 2
        else:
            break
    return node


def _inverse(direction: Vector) -> Vector:
    return 1.0 / (direction[0] + 1e-20), 1.0 / (direction[1] + 1e-20), 1.0 / (direction[2] + 1e-20)


def _through_mesh(
    tree: BoxTree, boxes: Table[Box], triangles: Table[Triangle], start: Vector, direction: Vector, end: Real
) -> Real:
    passing, inverse, node = 1.0, _inverse(direction), 1
    while passing > _DARK:
        node = _next_leaf(tree, boxes, node, start, inverse, end)
        if node == 0:
            return passing
        first = tree.first_item + (node - tree.leaves) * tree.leaf_size
        for index in range(first, first + tree.leaf_size):
            if _crosses_triangle(triangles[index], start, direction, end):
                passing *= 1.0 - triangles[index].opacity
        node = _node_after(node)
    return 0.0


def _through_all(
    trees: Table[BoxTree],
    boxes: Table[Box],
    places: Table[Place],
    triangles: Table[Triangle],
    start: Vector,
    direction: Vector,
    end: Real,
) -> Real:
    """The share of light that gets from `start` to `end` times `direction` further on."""
    passing, inverse, node = 1.0, _inverse(direction), 1
    while passing > _DARK:
        node = _next_leaf(trees[0], boxes, node, start, inverse, end)
        if node == 0:
            return passing
        place = places[node - trees[0].leaves]
        if place.tree > 0.0:
            matrix, mesh = place.world_to_mesh, trees[int(place.tree)]
            ray = _moved(matrix, start, 1.0), _moved(matrix, direction, 0.0)
            passing *= _through_mesh(mesh, boxes, triangles, ray[0], ray[1], end)
        node = _node_after(node)
    return 0.0


def trace_to_lamp(
    work: Work,
    trees: Table[BoxTree],
    boxes: Table[Box],
    places: Table[Place],
    triangles: Table[Triangle],
    points: Array2[Real],
    targets: Array2[Real],
    are_directions: Int,
    shares: Writable[Real],
) -> None:
    for i in each(work):
        start, first, total, count, agree = (points[i, 0], points[i, 1], points[i, 2]), 0.0, 0.0, 0, True
        while count < len(targets) and not (agree and count == FIRST_TARGETS):
            target = targets[count, 0], targets[count, 1], targets[count, 2]
            direction, end = (target, INFINITY) if are_directions else (between(start, target), 1.0)
            passing = _through_all(trees, boxes, places, triangles, start, direction, end)
            first = passing if count == 0 else first
            total, count, agree = total + passing, count + 1, agree and passing == first
        shares[i] = total / f32(count)


def trace_fans(
    work: Work,
    trees: Table[BoxTree],
    boxes: Table[Box],
    places: Table[Place],
    triangles: Table[Triangle],
    points: Array2[Real],
    normals: Array2[Real],
    fans: Array[Int],
    directions: Array3[Real],
    light: Array3[Real],
    sums: Writable2[Real],
) -> None:
    """A row of `sums` is the irradiance in red, green and blue, and then the part of each that is stopped."""
    for i in each(work):
        start, fan = (points[i, 0], points[i, 1], points[i, 2]), fans[i]
        for ray in range(directions.shape[1]):
            direction = directions[fan, ray, 0], directions[fan, ray, 1], directions[fan, ray, 2]
            cosine = along(direction, (normals[i, 0], normals[i, 1], normals[i, 2]))
            if cosine > 0.0:
                stopped = 1.0 - _through_all(trees, boxes, places, triangles, start, direction, INFINITY)
                for channel in range(3):
                    sums[i, channel] += cosine * light[fan, ray, channel]
                    sums[i, 3 + channel] += cosine * light[fan, ray, channel] * stopped
