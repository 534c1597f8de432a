"""Resampling between the overlapping faces of a cube and an equirectangular image."""

from budgeted_kernels.datatypes import Array2, Array3, Pair, Real, Work, Writable2, Writable3
from budgeted_kernels.language import angle, clamp, dot, each, f32, floor, i32, length, magnitude, maximum, sqrt
from budgeted_kernels.records import Access, Field, Fields, Record, Run

# Faces cross-fade where the tangent from their axis is within this of 1, since each sorts and projects differently.
FEATHER = 0.12


class Face(Record[Access]):
    rotation = Run(9)  # 3x3, from the camera's axes into the face's
    focal = Field[Real]()
    centre = Fields[Pair]()  # from the corner of the region that was drawn


class PanoramaLens(Record[Access]):
    focal = Fields[Pair]()  # pixels for each radian
    centre = Fields[Pair]()  # from the corner of the region that is drawn


def face_weight(along: Real, u: Real, v: Real) -> Real:
    tangent = maximum(magnitude(u), magnitude(v)) / maximum(along, 1e-9)
    return clamp((1.0 + FEATHER - tangent) / (2.0 * FEATHER), 0.0, 1.0)


def add_face(
    work: Work,
    longitudes: Array2[Real],
    latitudes: Array2[Real],
    face: Face,
    face_rgba: Array3[Real],
    face_depth: Array2[Real],
    rgba: Writable3[Real],
    depth: Writable2[Real],
) -> None:
    """`longitudes` and `latitudes` are the sine and cosine for each column and row of the panorama."""
    width, face_width, face_height = i32(depth.shape[1]), i32(face_depth.shape[1]), i32(face_depth.shape[0])
    turn = face.rotation
    for i in each(work):
        row, column = i // width, i % width
        dx, dy, dz = (
            longitudes[column, 0] * latitudes[row, 1],
            latitudes[row, 0],
            longitudes[column, 1] * latitudes[row, 1],
        )
        x, y = dot(turn[0], turn[1], turn[2], dx, dy, dz), dot(turn[3], turn[4], turn[5], dx, dy, dz)
        z = dot(turn[6], turn[7], turn[8], dx, dy, dz)
        weight = face_weight(z, x, y)
        if weight > 0.0:
            weight /= weight + face_weight(magnitude(x), y, z) + face_weight(magnitude(y), x, z)
            u = clamp(face.focal * x / z + face.centre[0] - 0.5, 0.0, f32(face_width - 1))
            v = clamp(face.focal * y / z + face.centre[1] - 0.5, 0.0, f32(face_height - 1))
            left, top, across, down = i32(u), i32(v), u - floor(u), v - floor(v)
            right, bottom = min(left + 1, face_width - 1), min(top + 1, face_height - 1)
            for k in range(4):
                above = face_rgba[top, left, k] + across * (face_rgba[top, right, k] - face_rgba[top, left, k])
                below = face_rgba[bottom, left, k] + across * (face_rgba[bottom, right, k] - face_rgba[bottom, left, k])
                rgba[row, column, k] += weight * (above + down * (below - above))
            if z >= maximum(magnitude(x), magnitude(y)):
                depth[row, column] = face_depth[i32(v + 0.5), i32(u + 0.5)] / z


def face_stop_depth(
    work: Work, face: Face, lens: PanoramaLens, distances: Array2[Real], stop_depth: Writable2[Real]
) -> None:
    width = i32(stop_depth.shape[1])
    turn = face.rotation
    for i in each(work):
        row, column = i // width, i % width
        x = (f32(column) + 0.5 - face.centre[0]) / face.focal
        y = (f32(row) + 0.5 - face.centre[1]) / face.focal
        dx, dy = dot(turn[0], turn[3], turn[6], x, y, 1.0), dot(turn[1], turn[4], turn[7], x, y, 1.0)
        dz = dot(turn[2], turn[5], turn[8], x, y, 1.0)
        u = clamp(lens.focal[0] * angle(dx, dz) + lens.centre[0], 0.0, f32(distances.shape[1]) - 1.0)
        v = clamp(
            lens.focal[1] * angle(dy, sqrt(dx * dx + dz * dz)) + lens.centre[1], 0.0, f32(distances.shape[0]) - 1.0
        )
        stop_depth[row, column] = distances[i32(v), i32(u)] / length(x, y, 1.0)
