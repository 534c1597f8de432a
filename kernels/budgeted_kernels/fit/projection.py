"""Projecting rows of splats for one view, and the way back from a splat's sums over pixels to its own gradient."""

from budgeted_kernels.datatypes import Array, Int, Mask, Real, Vector, Work, Writable
from budgeted_kernels.fit.blending import GradientSums, is_touched
from budgeted_kernels.fit.shading import shade, store_sh_gradient
from budgeted_kernels.language import (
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
from budgeted_kernels.moments import Flat, SplatRow
from budgeted_kernels.projection import (
    Projected,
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
from budgeted_kernels.records import Access, Field, Fields, Record, Run, Table, Written
from budgeted_kernels.views import ViewRow

REACH = 3.4  # standard deviations at which a splat of opacity 1 fades out
RUN_SHIFT = 8


class Change(Record[Access]):
    """A number for each way in which a splat can change: a gradient, one of Adam's moments, or a rate.

    In a gradient, the direction from which SH is read counts as fixed.
    """

    position = Fields[Vector]()
    log_scales = Fields[Vector]()
    turn = Fields[Vector]()  # a small rotation vector, in the splat's own axes
    opacity = Field[Real]()  # `backproject` gives the gradient of its logarithm, and Adam steps its logit
    sh = Run()


def frame_slopes(view: ViewRow, axis: Int, pixels: Real) -> Vector:
    """The frame's middle, its half side with room for dilation, and the most that the Jacobian stretches a splat."""
    lean = maximum(magnitude(view.slope_limits[2 * axis]), magnitude(view.slope_limits[2 * axis + 1]))
    middle, half = 0.5 * pixels - view.centre[axis], 0.5 * pixels + 2.0
    return middle / view.focal[axis], half / view.focal[axis], sqrt(1.0 + view.perspective * lean * lean)


def is_within(frame: Vector, slope: Real, radius: Real) -> Mask:
    return magnitude(slope - frame[0]) < frame[1] + frame[2] * radius


def mark_visible(
    work: Work,
    rows: Table[SplatRow],
    near: Array[Int],
    view: ViewRow,
    width: Real,
    height: Real,
    visible: Writable[Mask],
) -> None:
    """`near` may say, for each run of rows, whether any of it can be in the frame."""
    across, down = frame_slopes(view, 0, width), frame_slopes(view, 1, height)
    count = i32(len(rows))
    for first in each_strip(work):
        bits = i32(0)
        if len(near) == 0 or near[first >> RUN_SHIFT] != 0:
            splat = rows[items_from(first, count)]
            (px, py, pz), (sx, sy, sz) = splat.position, splat.scales
            x, y, z = to_camera(view, px, py, pz)
            shrink = foreshortening(view, z)
            radius = REACH * maximum(sx, maximum(sy, sz)) * shrink
            is_in_frame = is_within(across, x * shrink, radius) & is_within(down, y * shrink, radius)
            bits = i32(mask_bits((z > view.near) & (z < view.far) & is_in_frame))
        for place in range(min(strip_width(), count - first)):
            visible[first + place] = ((bits >> place) & 1) != 0


def project_rows(
    work: Work, rows: Table[SplatRow], visible: Array[Int], view: ViewRow, projected: Table[Projected[Written]]
) -> None:
    for first in each_strip(work):
        k = items_from(first, i32(visible.shape[0]))
        splat = rows[visible[k]]
        position = splat.position
        x, y, z = to_camera(view, position[0], position[1], position[2])
        shrink = foreshortening(view, z)
        slopes = x * shrink, y * shrink
        sharp = screen_covariance(view, slopes, shrink, splat.wxyz, splat.scales)
        covariance, opacity = blurred(sharp, view.dilation + view.blur), splat.opacity
        if view.blur > 0.0:
            opacity *= sqrt(sharp[3] / covariance[3])
        px, py = to_pixel(view, 0, slopes[0]), to_pixel(view, 1, slopes[1])
        store_shape(projected[k], px, py, covariance, opacity, z)
        direction = view_direction(view, position[0], position[1], position[2])
        sh = splat.sh
        projected[k].rgb = shade(sh, 0, direction), shade(sh, 1, direction), shade(sh, 2, direction)


def covariance_gradient(conic: Flat, second_moments: Flat) -> Flat:
    """Twice the gradient with respect to the screen covariance: the conic, the second moments, and the conic again."""
    (a, b, c), (xx, xy, yy) = conic, second_moments
    top, side = a * xx + b * xy, a * xy + b * yy
    return top * a + side * b, top * b + side * c, (b * xx + c * xy) * b + (b * xy + c * yy) * c


def position_gradient(view: ViewRow, axis: Int, slope: Real, shrink: Real, by_pixel: Real, by_row: Vector) -> Vector:
    """Through one pixel coordinate, and through that coordinate's row of the Jacobian."""
    jx, jy, jz = jacobian_row(view, axis, slope, shrink)
    zx, zy, zz, at = view.axes[6], view.axes[7], view.axes[8], 3 * axis
    gain, nearness = view.focal[axis] * shrink, view.perspective * shrink
    by_slope = gain * by_pixel
    if slope > view.slope_limits[2 * axis] and slope < view.slope_limits[2 * axis + 1]:
        by_slope -= gain * nearness * dot(by_row[0], by_row[1], by_row[2], zx, zy, zz)
    by_depth = -view.perspective * slope * by_slope - nearness * dot(by_row[0], by_row[1], by_row[2], jx, jy, jz)
    return (
        by_slope * view.axes[at] + by_depth * zx,
        by_slope * view.axes[at + 1] + by_depth * zy,
        by_slope * view.axes[at + 2] + by_depth * zz,
    )


def mixed(p: Real, u: Vector, q: Real, v: Vector, scales: Vector) -> Vector:
    return (
        (p * u[0] + q * v[0]) * scales[0] * scales[0],
        (p * u[1] + q * v[1]) * scales[1] * scales[1],
        (p * u[2] + q * v[2]) * scales[2] * scales[2],
    )


def backproject(
    work: Work,
    rows: Table[SplatRow],
    visible: Array[Int],
    view: ViewRow,
    projected: Table[Projected],
    sums: Table[GradientSums],
    gradients: Table[Change[Written]],
) -> None:
    """Leaves alone the rows of splats that no pixel touched."""
    for k in each(work):
        if is_touched(sums[k]):
            splat, own, gradient = rows[visible[k]], sums[k], gradients[k]
            position = splat.position
            cx, cy, cz = to_camera(view, position[0], position[1], position[2])
            shrink, scales = foreshortening(view, cz), splat.scales
            w, x, y, z = splat.wxyz
            a, b, c = projected[k].conic
            gxx, gxy, gyy = covariance_gradient((a, b, c), own.second_moments)
            if view.blur > 0.0:  # the opacity that was lost to keep the mass
                xx, xy, yy, area = screen_covariance(view, (cx * shrink, cy * shrink), shrink, (w, x, y, z), scales)
                push, unit = own.push, 1.0 / area
                gxx, gxy, gyy = gxx + push * (yy * unit - a), gxy - push * (xy * unit + b), gyy + push * (xx * unit - c)
            # u and v are the Jacobian's rows in the splat's own axes.
            jx, jy, jz = jacobian_row(view, 0, cx * shrink, shrink)
            u = rotate(-w, x, y, z, jx, jy, jz)
            jx, jy, jz = jacobian_row(view, 1, cy * shrink, shrink)
            v = rotate(-w, x, y, z, jx, jy, jz)
            du, dv = mixed(gxx, u, gxy, v, scales), mixed(gxy, u, gyy, v, scales)
            push_x, push_y = own.first_moments
            by_x, by_y = a * push_x + b * push_y, b * push_x + c * push_y
            first = position_gradient(view, 0, cx * shrink, shrink, by_x, rotate(w, x, y, z, du[0], du[1], du[2]))
            second = position_gradient(view, 1, cy * shrink, shrink, by_y, rotate(w, x, y, z, dv[0], dv[1], dv[2]))
            gradient.position = first[0] + second[0], first[1] + second[1], first[2] + second[2]
            gradient.log_scales = du[0] * u[0] + dv[0] * v[0], du[1] * u[1] + dv[1] * v[1], du[2] * u[2] + dv[2] * v[2]
            gradient.turn = (
                du[1] * u[2] - du[2] * u[1] + dv[1] * v[2] - dv[2] * v[1],
                du[2] * u[0] - du[0] * u[2] + dv[2] * v[0] - dv[0] * v[2],
                du[0] * u[1] - du[1] * u[0] + dv[0] * v[1] - dv[1] * v[0],
            )
            gradient.opacity = own.push
            drawn, pull = projected[k].rgb, own.colour
            rgb = (
                pull[0] if drawn[0] > 0.0 else 0.0,
                pull[1] if drawn[1] > 0.0 else 0.0,
                pull[2] if drawn[2] > 0.0 else 0.0,
            )
            store_sh_gradient(gradient.sh, view_direction(view, position[0], position[1], position[2]), rgb)
