"""Projecting rows of splats for one view, and the way back from a splat's sums over pixels to its own gradient.

A row of gradients has the layout of a row of splats. It is taken with respect to the position, the logarithms of the
scales and of the opacity, the SH coefficients, and in place of the quaternion's x, y and z a small turn about the
splat's own axes. The direction from which SH is read counts as fixed.
"""

from budgeted_kernels.fit.blending import COLOUR_GRADIENT, PUSH, PUSH_X, PUSH_XX, is_touched
from budgeted_kernels.fit.shading import shade, store_sh_gradient
from budgeted_kernels.language import (
    Array,
    Int,
    Real,
    Work,
    dot,
    each,
    each_strip,
    i32,
    items_from,
    magnitude,
    mask_bits,
    maximum,
    sqrt,
    strip_width,
)
from budgeted_kernels.moments import SPLAT_OPACITY, SPLAT_SCALES, SPLAT_WXYZ, Flat, Vector
from budgeted_kernels.packing import Quaternion
from budgeted_kernels.projection import (
    AXES,
    BLUR,
    CENTRE,
    CONIC,
    DILATION,
    FAR,
    FOCAL,
    NEAR,
    PERSPECTIVE,
    RGB,
    SLOPE_LIMITS,
    blurred,
    foreshortening,
    jacobian_row,
    rotate,
    screen_covariance,
    store_shape,
    to_camera,
    to_pixel,
    view_direction,
)

REACH = 3.4  # standard deviations at which a splat of opacity 1 fades out


def scales_of(rows: Array, i: Int) -> Vector:
    return rows[i, SPLAT_SCALES], rows[i, SPLAT_SCALES + 1], rows[i, SPLAT_SCALES + 2]


def rotation_of(rows: Array, i: Int) -> Quaternion:
    return rows[i, SPLAT_WXYZ], rows[i, SPLAT_WXYZ + 1], rows[i, SPLAT_WXYZ + 2], rows[i, SPLAT_WXYZ + 3]


def frame_slopes(view: Array, axis: Int, pixels: Real) -> Vector:
    """The frame's middle, its half side with room for dilation, and the most that the Jacobian stretches a splat."""
    lean = maximum(magnitude(view[0, SLOPE_LIMITS + 2 * axis]), magnitude(view[0, SLOPE_LIMITS + 2 * axis + 1]))
    middle, half = 0.5 * pixels - view[0, CENTRE + axis], 0.5 * pixels + 2.0
    return middle / view[0, FOCAL + axis], half / view[0, FOCAL + axis], sqrt(1.0 + view[0, PERSPECTIVE] * lean * lean)


def is_within(frame: Vector, slope: Real, radius: Real) -> Int:
    return magnitude(slope - frame[0]) < frame[1] + frame[2] * radius


def mark_visible(work: Work, rows: Array, view: Array, width: Real, height: Real, visible: Array) -> None:
    across, down = frame_slopes(view, 0, width), frame_slopes(view, 1, height)
    count = i32(rows.shape[0])
    for first in each_strip(work):
        i = items_from(first, count)
        x, y, z = to_camera(view, 0, rows[i, 0], rows[i, 1], rows[i, 2])
        sx, sy, sz = scales_of(rows, i)
        shrink = foreshortening(view, 0, z)
        radius = REACH * maximum(sx, maximum(sy, sz)) * shrink
        is_ahead = (z > view[0, NEAR]) & (z < view[0, FAR])
        bits = mask_bits(is_ahead & is_within(across, x * shrink, radius) & is_within(down, y * shrink, radius))
        for place in range(min(strip_width(), count - first)):
            visible[first + place] = ((bits >> place) & 1) != 0


def project_rows(work: Work, rows: Array, visible: Array, view: Array, projected: Array) -> None:
    for first in each_strip(work):
        k = items_from(first, i32(visible.shape[0]))
        i = visible[k]
        x, y, z = to_camera(view, 0, rows[i, 0], rows[i, 1], rows[i, 2])
        shrink = foreshortening(view, 0, z)
        slopes = x * shrink, y * shrink
        sharp = screen_covariance(view, 0, slopes, shrink, rotation_of(rows, i), scales_of(rows, i))
        covariance, opacity = blurred(sharp, view[0, DILATION] + view[0, BLUR]), rows[i, SPLAT_OPACITY]
        if view[0, BLUR] > 0.0:
            opacity *= sqrt(sharp[3] / covariance[3])
        px, py = to_pixel(view, 0, 0, slopes[0]), to_pixel(view, 0, 1, slopes[1])
        store_shape(projected, k, px, py, covariance, opacity, z)
        direction = view_direction(view, 0, rows[i, 0], rows[i, 1], rows[i, 2])
        for channel in range(3):
            projected[k, RGB + channel] = shade(rows, i, channel, direction)


def covariance_gradient(projected: Array, sums: Array, k: Int) -> Flat:
    """Twice the gradient with respect to the screen covariance: the conic, the second moments, and the conic again."""
    a, b, c = projected[k, CONIC], projected[k, CONIC + 1], projected[k, CONIC + 2]
    xx, xy, yy = sums[k, PUSH_XX], sums[k, PUSH_XX + 1], sums[k, PUSH_XX + 2]
    top, side = a * xx + b * xy, a * xy + b * yy
    return top * a + side * b, top * b + side * c, (b * xx + c * xy) * b + (b * xy + c * yy) * c


def position_gradient(view: Array, axis: Int, slope: Real, shrink: Real, by_pixel: Real, by_row: Vector) -> Vector:
    """Through one pixel coordinate, and through that coordinate's row of the Jacobian."""
    jx, jy, jz = jacobian_row(view, 0, axis, slope, shrink)
    zx, zy, zz, at = view[0, AXES + 6], view[0, AXES + 7], view[0, AXES + 8], AXES + 3 * axis
    gain, nearness = view[0, FOCAL + axis] * shrink, view[0, PERSPECTIVE] * shrink
    by_slope = gain * by_pixel
    if slope > view[0, SLOPE_LIMITS + 2 * axis] and slope < view[0, SLOPE_LIMITS + 2 * axis + 1]:
        by_slope -= gain * nearness * dot(by_row[0], by_row[1], by_row[2], zx, zy, zz)
    by_depth = -view[0, PERSPECTIVE] * slope * by_slope - nearness * dot(by_row[0], by_row[1], by_row[2], jx, jy, jz)
    return (
        by_slope * view[0, at] + by_depth * zx,
        by_slope * view[0, at + 1] + by_depth * zy,
        by_slope * view[0, at + 2] + by_depth * zz,
    )


def mixed(p: Real, u: Vector, q: Real, v: Vector, scales: Vector) -> Vector:
    return (
        (p * u[0] + q * v[0]) * scales[0] * scales[0],
        (p * u[1] + q * v[1]) * scales[1] * scales[1],
        (p * u[2] + q * v[2]) * scales[2] * scales[2],
    )


def backproject(
    work: Work, rows: Array, visible: Array, view: Array, projected: Array, sums: Array, gradients: Array
) -> None:
    """Leaves alone the rows of splats that no pixel touched."""
    for k in each(work):
        if is_touched(sums, k):
            i = visible[k]
            cx, cy, cz = to_camera(view, 0, rows[i, 0], rows[i, 1], rows[i, 2])
            shrink, scales = foreshortening(view, 0, cz), scales_of(rows, i)
            w, x, y, z = rotation_of(rows, i)
            a, b, c = projected[k, CONIC], projected[k, CONIC + 1], projected[k, CONIC + 2]
            gxx, gxy, gyy = covariance_gradient(projected, sums, k)
            if view[0, BLUR] > 0.0:  # the opacity that was lost to keep the mass
                xx, xy, yy, area = screen_covariance(view, 0, (cx * shrink, cy * shrink), shrink, (w, x, y, z), scales)
                push, unit = sums[k, PUSH], 1.0 / area
                gxx, gxy, gyy = gxx + push * (yy * unit - a), gxy - push * (xy * unit + b), gyy + push * (xx * unit - c)
            # u and v are the Jacobian's rows in the splat's own axes.
            jx, jy, jz = jacobian_row(view, 0, 0, cx * shrink, shrink)
            u = rotate(-w, x, y, z, jx, jy, jz)
            jx, jy, jz = jacobian_row(view, 0, 1, cy * shrink, shrink)
            v = rotate(-w, x, y, z, jx, jy, jz)
            du, dv = mixed(gxx, u, gxy, v, scales), mixed(gxy, u, gyy, v, scales)
            by_x, by_y = a * sums[k, PUSH_X] + b * sums[k, PUSH_X + 1], b * sums[k, PUSH_X] + c * sums[k, PUSH_X + 1]
            first = position_gradient(view, 0, cx * shrink, shrink, by_x, rotate(w, x, y, z, du[0], du[1], du[2]))
            second = position_gradient(view, 1, cy * shrink, shrink, by_y, rotate(w, x, y, z, dv[0], dv[1], dv[2]))
            gradients[k, 0], gradients[k, 1] = first[0] + second[0], first[1] + second[1]
            gradients[k, 2], gradients[k, SPLAT_SCALES] = first[2] + second[2], du[0] * u[0] + dv[0] * v[0]
            gradients[k, SPLAT_SCALES + 1] = du[1] * u[1] + dv[1] * v[1]
            gradients[k, SPLAT_SCALES + 2] = du[2] * u[2] + dv[2] * v[2]
            gradients[k, SPLAT_WXYZ], gradients[k, SPLAT_OPACITY] = 0.0, sums[k, PUSH]
            gradients[k, SPLAT_WXYZ + 1] = du[1] * u[2] - du[2] * u[1] + dv[1] * v[2] - dv[2] * v[1]
            gradients[k, SPLAT_WXYZ + 2] = du[2] * u[0] - du[0] * u[2] + dv[2] * v[0] - dv[0] * v[2]
            gradients[k, SPLAT_WXYZ + 3] = du[0] * u[1] - du[1] * u[0] + dv[0] * v[1] - dv[1] * v[0]
            rgb = (
                sums[k, COLOUR_GRADIENT] if projected[k, RGB] > 0.0 else 0.0,
                sums[k, COLOUR_GRADIENT + 1] if projected[k, RGB + 1] > 0.0 else 0.0,
                sums[k, COLOUR_GRADIENT + 2] if projected[k, RGB + 2] > 0.0 else 0.0,
            )
            store_sh_gradient(gradients, k, view_direction(view, 0, rows[i, 0], rows[i, 1], rows[i, 2]), rgb)
