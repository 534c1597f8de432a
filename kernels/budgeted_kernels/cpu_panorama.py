"""Resampling between the overlapping faces of a cube and an equirectangular image."""

from budgeted_kernels.language import (
    Array,
    Real,
    Work,
    angle,
    clamp,
    dot,
    each,
    f32,
    floor,
    i32,
    length,
    magnitude,
    maximum,
    sqrt,
)

# Faces cross-fade where the tangent from their axis is within this of 1, since each sorts and projects differently.
FEATHER = 0.12

# A `face` is the 3x3 rotation into it, then these.
FACE_FOCAL = 9
FACE_CENTRE = 10  # 2, from the corner of the region that was drawn


def face_weight(along: Real, u: Real, v: Real) -> Real:
    tangent = maximum(magnitude(u), magnitude(v)) / maximum(along, 1e-9)
    return clamp((1.0 + FEATHER - tangent) / (2.0 * FEATHER), 0.0, 1.0)


def add_face(
    work: Work,
    longitudes: Array,
    latitudes: Array,
    face: Array,
    face_rgba: Array,
    face_depth: Array,
    rgba: Array,
    depth: Array,
) -> None:
    """`longitudes` and `latitudes` are the sine and cosine for each column and row of the panorama."""
    width, face_width, face_height = i32(depth.shape[1]), i32(face_depth.shape[1]), i32(face_depth.shape[0])
    for i in each(work):
        row, column = i // width, i % width
        dx, dy, dz = (
            longitudes[column, 0] * latitudes[row, 1],
            latitudes[row, 0],
            longitudes[column, 1] * latitudes[row, 1],
        )
        x, y = dot(face[0], face[1], face[2], dx, dy, dz), dot(face[3], face[4], face[5], dx, dy, dz)
        z = dot(face[6], face[7], face[8], dx, dy, dz)
        weight = face_weight(z, x, y)
        if weight > 0.0:
            weight /= weight + face_weight(magnitude(x), y, z) + face_weight(magnitude(y), x, z)
            u = clamp(face[FACE_FOCAL] * x / z + face[FACE_CENTRE] - 0.5, 0.0, f32(face_width - 1))
            v = clamp(face[FACE_FOCAL] * y / z + face[FACE_CENTRE + 1] - 0.5, 0.0, f32(face_height - 1))
            left, top, across, down = i32(u), i32(v), u - floor(u), v - floor(v)
            right, bottom = min(left + 1, face_width - 1), min(top + 1, face_height - 1)
            for k in range(4):
                above = face_rgba[top, left, k] + across * (face_rgba[top, right, k] - face_rgba[top, left, k])
                below = face_rgba[bottom, left, k] + across * (face_rgba[bottom, right, k] - face_rgba[bottom, left, k])
                rgba[row, column, k] += weight * (above + down * (below - above))
            if z >= maximum(magnitude(x), magnitude(y)):
                depth[row, column] = face_depth[i32(v + 0.5), i32(u + 0.5)] / z


def face_stop_depth(work: Work, face: Array, lens: Array, distances: Array, stop_depth: Array) -> None:
    """`lens` is the panorama's fx, fy, cx and cy, from the corner of `distances`."""
    width = i32(stop_depth.shape[1])
    for i in each(work):
        row, column = i // width, i % width
        x = (f32(column) + 0.5 - face[FACE_CENTRE]) / face[FACE_FOCAL]
        y = (f32(row) + 0.5 - face[FACE_CENTRE + 1]) / face[FACE_FOCAL]
        dx, dy = dot(face[0], face[3], face[6], x, y, 1.0), dot(face[1], face[4], face[7], x, y, 1.0)
        dz = dot(face[2], face[5], face[8], x, y, 1.0)
        u = clamp(lens[0] * angle(dx, dz) + lens[2], 0.0, f32(distances.shape[1]) - 1.0)
        v = clamp(lens[1] * angle(dy, sqrt(dx * dx + dz * dz)) + lens[3], 0.0, f32(distances.shape[0]) - 1.0)
        stop_depth[row, column] = distances[i32(v), i32(u)] / length(x, y, 1.0)
