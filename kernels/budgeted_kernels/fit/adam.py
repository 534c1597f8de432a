"""Adam on the splats that a view touched. Each counts its own steps, and moves in its own axes and size."""

from budgeted_kernels.datatypes import Array, Int, Quaternion, Real, Vector, Work, Writable
from budgeted_kernels.fit.blending import GradientSums, is_touched
from budgeted_kernels.fit.projection import Change
from budgeted_kernels.language import clamp, each, exp2, f32, i32, log2, maximum, sqrt
from budgeted_kernels.moments import SplatRow
from budgeted_kernels.projection import Projected, foreshortening, rotate
from budgeted_kernels.records import Table, Written
from budgeted_kernels.views import ViewRow

LOG2_E = 1.4426950408889634
EPSILON = 1e-4
THIN_AXIS = 0.3  # a splat moves along any axis as if it were at least this share of its longest
OPACITY_LEAST = 0.004  # any fainter is never drawn, so could never come back
OPACITY_MOST = 0.9995


def turned(wxyz: Quaternion, turn: Vector) -> Quaternion:
    """By a small rotation vector in the splat's own axes."""
    w, x, y, z = wxyz
    ax, ay, az = 0.5 * turn[0], 0.5 * turn[1], 0.5 * turn[2]
    nw, nx = w - x * ax - y * ay - z * az, x + w * ax + y * az - z * ay
    ny, nz = y + w * ay + z * ax - x * az, z + w * az + x * ay - y * ax
    unit = 1.0 / sqrt(nw * nw + nx * nx + ny * ny + nz * nz)
    return nw * unit, nx * unit, ny * unit, nz * unit


def grown(scale: Real, log_growth: Real) -> Real:
    return clamp(scale * exp2(LOG2_E * log_growth), 1e-12, 1e12)


def turn_gradient_into_step(
    change: Change[Written],
    rates: Change,
    momentum: Real,
    memory: Real,
    steps: Real,
    means: Change[Written],
    squares: Change[Written],
) -> None:
    """Only the squares' bias is corrected, so that a splat's first steps are short."""
    unbias = 1.0 / (1.0 - exp2(steps * log2(memory)))
    for field in range(i32(len(change.columns))):
        gradient = clamp(change.columns[field], -1e15, 1e15)
        mean = gradient + momentum * (means.columns[field] - gradient)
        square = memory * squares.columns[field] + (1.0 - memory) * gradient * gradient + 1e-30
        means.columns[field], squares.columns[field] = mean, square
        change.columns[field] = -rates.columns[field] * mean / (sqrt(square * unbias) + EPSILON)


def take_step(splat: SplatRow[Written], step: Change, units: Vector, opacity: Real) -> None:
    """The step of the position is along the splat's own axes, in `units`. `opacity` is the splat's, clamped."""
    (px, py, pz), (sx, sy, sz), (w, x, y, z) = splat.position, splat.scales, splat.wxyz
    move, growth = step.position, step.log_scales
    dx, dy, dz = rotate(w, x, y, z, move[0] * units[0], move[1] * units[1], move[2] * units[2])
    splat.position = px + dx, py + dy, pz + dz
    splat.scales = grown(sx, growth[0]), grown(sy, growth[1]), grown(sz, growth[2])
    splat.wxyz = turned((w, x, y, z), step.turn)
    odds = opacity * exp2(LOG2_E * step.opacity)
    splat.opacity = odds / (odds + 1.0 - opacity)
    for field in range(i32(len(splat.sh))):
        splat.sh[field] += step.sh[field]


def adam_step(
    work: Work,
    rows: Table[SplatRow[Written]],
    visible: Array[Int],
    view: ViewRow,
    projected: Table[Projected],
    sums: Table[GradientSums],
    changes: Table[Change[Written]],
    rates: Change,
    opacity_cost: Real,
    size_cost: Real,
    momentum: Real,
    memory: Real,
    means: Table[Change[Written]],
    squares: Table[Change[Written]],
    steps: Writable[Int],
) -> None:
    """`changes` come in as gradients, and are used up. Splats past the end of `means` stay as they are."""
    for k in each(work):
        if visible[k] < len(means) and is_touched(sums[k]):
            i = visible[k]
            splat, change = rows[i], changes[k]
            (w, x, y, z), (sx, sy, sz) = splat.wxyz, splat.scales
            pixel = 1.0 / (foreshortening(view, projected[k].depth) * view.focal[0])
            least = maximum(THIN_AXIS * maximum(sx, maximum(sy, sz)), 0.5 * pixel)
            units = maximum(sx, least), maximum(sy, least), maximum(sz, least)
            by_position, by_scale = change.position, change.log_scales
            gx, gy, gz = rotate(-w, x, y, z, by_position[0], by_position[1], by_position[2])
            change.position = gx * units[0], gy * units[1], gz * units[2]
            change.log_scales = (
                by_scale[0] + size_cost * sx / pixel,
                by_scale[1] + size_cost * sy / pixel,
                by_scale[2] + size_cost * sz / pixel,
            )
            opacity = clamp(splat.opacity, OPACITY_LEAST, OPACITY_MOST)
            change.opacity = (change.opacity + opacity_cost * opacity) * (1.0 - opacity)
            steps[i] += 1
            turn_gradient_into_step(change, rates, momentum, memory, f32(steps[i]), means[i], squares[i])
            take_step(splat, change, units, opacity)
