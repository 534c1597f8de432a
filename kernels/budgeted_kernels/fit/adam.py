"""Adam on the splats that a view touched. Each counts its own steps, and moves in its own axes and size."""

from budgeted_kernels.fit.blending import is_touched
from budgeted_kernels.fit.projection import rotation_of, scales_of
from budgeted_kernels.language import Array, Int, Real, Work, clamp, each, exp2, i32, log2, maximum, sqrt
from budgeted_kernels.moments import SPLAT_OPACITY, SPLAT_SCALES, SPLAT_SH, SPLAT_WXYZ
from budgeted_kernels.projection import DEPTH, FOCAL, foreshortening, rotate

LOG2_E = 1.4426950408889634
MOMENTUM = 0.8
MEMORY = 0.99  # of the mean squared gradient
EPSILON = 1e-4
THIN_AXIS = 0.3  # a splat moves along any axis as if it were at least this share of its longest
OPACITY_LEAST = 0.004  # any fainter is never drawn, so could never come back
OPACITY_MOST = 0.9995
STEPS = SPLAT_WXYZ  # the quaternion's w has no gradient, so its mean holds the count of steps


def turn(rows: Array, i: Int, ax: Real, ay: Real, az: Real) -> None:
    """By a small rotation vector in the splat's own axes."""
    w, x, y, z = rotation_of(rows, i)
    ax, ay, az = 0.5 * ax, 0.5 * ay, 0.5 * az
    nw, nx = w - x * ax - y * ay - z * az, x + w * ax + y * az - z * ay
    ny, nz = y + w * ay + z * ax - x * az, z + w * az + x * ay - y * ax
    unit = 1.0 / sqrt(nw * nw + nx * nx + ny * ny + nz * nz)
    rows[i, SPLAT_WXYZ], rows[i, SPLAT_WXYZ + 1] = nw * unit, nx * unit
    rows[i, SPLAT_WXYZ + 2], rows[i, SPLAT_WXYZ + 3] = ny * unit, nz * unit


def adam_step(
    work: Work,
    rows: Array,
    visible: Array,
    view: Array,
    projected: Array,
    sums: Array,
    gradients: Array,
    rates: Array,
    opacity_cost: Real,
    size_cost: Real,
    means: Array,
    squares: Array,
) -> None:
    """`rates` has the layout of a row. Rows past the end of `means` stay as they are."""
    for k in each(work):
        if visible[k] < means.shape[0] and is_touched(sums, k):
            i = visible[k]
            w, x, y, z = rotation_of(rows, i)
            sx, sy, sz = scales_of(rows, i)
            pixel = 1.0 / (foreshortening(view, 0, projected[k, DEPTH]) * view[0, FOCAL])
            least = maximum(THIN_AXIS * maximum(sx, maximum(sy, sz)), 0.5 * pixel)
            gx, gy, gz = rotate(-w, x, y, z, gradients[k, 0], gradients[k, 1], gradients[k, 2])
            ux, uy, uz = maximum(sx, least), maximum(sy, least), maximum(sz, least)
            gradients[k, 0], gradients[k, 1], gradients[k, 2] = gx * ux, gy * uy, gz * uz
            for axis in range(SPLAT_SCALES, SPLAT_SCALES + 3):
                gradients[k, axis] += size_cost * rows[i, axis] / pixel
            opacity, steps = clamp(rows[i, SPLAT_OPACITY], OPACITY_LEAST, OPACITY_MOST), means[i, STEPS] + 1.0
            gradients[k, SPLAT_OPACITY] = (gradients[k, SPLAT_OPACITY] + opacity_cost * opacity) * (1.0 - opacity)
            # Only the squares' bias is corrected, so that a splat's first steps are short.
            unbias = 1.0 / (1.0 - exp2(steps * log2(MEMORY)))
            for field in range(i32(rows.shape[1])):
                gradient = clamp(gradients[k, field], -1e15, 1e15)
                mean = gradient + MOMENTUM * (means[i, field] - gradient)
                square = MEMORY * squares[i, field] + (1.0 - MEMORY) * gradient * gradient + 1e-30
                means[i, field], squares[i, field] = mean, square
                gradients[k, field] = -rates[field] * mean / (sqrt(square * unbias) + EPSILON)
            means[i, STEPS] = steps
            dx, dy, dz = rotate(w, x, y, z, gradients[k, 0] * ux, gradients[k, 1] * uy, gradients[k, 2] * uz)
            rows[i, 0], rows[i, 1], rows[i, 2] = rows[i, 0] + dx, rows[i, 1] + dy, rows[i, 2] + dz
            for axis in range(SPLAT_SCALES, SPLAT_SCALES + 3):
                rows[i, axis] = clamp(rows[i, axis] * exp2(LOG2_E * gradients[k, axis]), 1e-12, 1e12)
            turn(rows, i, gradients[k, SPLAT_WXYZ + 1], gradients[k, SPLAT_WXYZ + 2], gradients[k, SPLAT_WXYZ + 3])
            odds = opacity * exp2(LOG2_E * gradients[k, SPLAT_OPACITY])
            rows[i, SPLAT_OPACITY] = odds / (odds + 1.0 - opacity)
            for field in range(SPLAT_SH, i32(rows.shape[1])):
                rows[i, field] += gradients[k, field]
