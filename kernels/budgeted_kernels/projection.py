"""From a 3-D Gaussian to the 2-D one that rasterizers blend, with gsplat's conventions."""

from budgeted_kernels.datatypes import Int, Mask, Pair, Quaternion, Real, Vector
from budgeted_kernels.language import clamp, dot, log2, maximum, sqrt, where
from budgeted_kernels.records import Access, Field, Fields, Record, Written
from budgeted_kernels.views import ViewRow

ALPHA_MIN = 1.0 / 255.0
TWO_LN_2 = 1.3862943611198906

Covariance = tuple[Real, Real, Real, Real]  # on screen: xx, xy, yy and the determinant


class Projected(Record[Access]):
    """A splat on screen, in pixels. One whose `radius_x` is 0 is not drawn."""

    x = Field[Real]()
    y = Field[Real]()
    conic = Fields[Vector]()  # the inverse covariance's xx, xy and yy
    opacity = Field[Real]()
    rgb = Fields[Vector]()
    depth = Field[Real]()
    radius_x = Field[Real]()  # beyond these, alpha is under `ALPHA_MIN`
    radius_y = Field[Real]()


PROJECTED_FIELDS = Projected.WIDTH


def to_camera(view: ViewRow, px: Real, py: Real, pz: Real) -> Vector:
    eye, axes, shift = view.eye, view.axes, view.shift
    x, y, z = px - eye[0], py - eye[1], pz - eye[2]
    return (
        dot(axes[0], axes[1], axes[2], x, y, z) + shift[0],
        dot(axes[3], axes[4], axes[5], x, y, z) + shift[1],
        dot(axes[6], axes[7], axes[8], x, y, z) + shift[2],
    )


def foreshortening(view: ViewRow, z: Real) -> Real:
    return where(view.perspective > 0.0, 1.0 / z, 1.0)


def to_pixel(view: ViewRow, axis: Int, slope: Real) -> Real:
    return view.focal[axis] * slope + view.centre[axis]


def jacobian_row(view: ViewRow, axis: Int, slope: Real, shrink: Real) -> Vector:
    """How pixel coordinate `axis` changes with a point in the capture. `slope` is x or y times `shrink`."""
    lean = view.perspective * clamp(slope, view.slope_limits[2 * axis], view.slope_limits[2 * axis + 1])
    gain, row = view.focal[axis] * shrink, 3 * axis
    return (
        gain * (view.axes[row] - lean * view.axes[6]),
        gain * (view.axes[row + 1] - lean * view.axes[7]),
        gain * (view.axes[row + 2] - lean * view.axes[8]),
    )


def rotate(w: Real, x: Real, y: Real, z: Real, vx: Real, vy: Real, vz: Real) -> Vector:
    """Turns a vector by a unit quaternion. Negate `w` to turn it back."""
    tx, ty, tz = 2.0 * (y * vz - z * vy), 2.0 * (z * vx - x * vz), 2.0 * (x * vy - y * vx)
    return vx + w * tx + y * tz - z * ty, vy + w * ty + z * tx - x * tz, vz + w * tz + x * ty - y * tx


def screen_covariance(
    view: ViewRow,
    slopes: Pair,
    shrink: Real,
    rotation: Quaternion,
    scales: Vector,
) -> Covariance:
    """Before dilation."""
    w, x, y, z = rotation
    jx, jy, jz = jacobian_row(view, 0, slopes[0], shrink)
    ax, ay, az = rotate(-w, x, y, z, jx, jy, jz)
    jx, jy, jz = jacobian_row(view, 1, slopes[1], shrink)
    bx, by, bz = rotate(-w, x, y, z, jx, jy, jz)
    ax, ay, az = ax * scales[0], ay * scales[1], az * scales[2]
    bx, by, bz = bx * scales[0], by * scales[1], bz * scales[2]
    # As a cross product, the determinant of a needle does not cancel to noise.
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    return (
        dot(ax, ay, az, ax, ay, az),
        dot(ax, ay, az, bx, by, bz),
        dot(bx, by, bz, bx, by, bz),
        dot(nx, ny, nz, nx, ny, nz),
    )


def blurred(covariance: Covariance, variance: Real) -> Covariance:
    xx, xy, yy, determinant = covariance
    return xx + variance, xy, yy + variance, determinant + variance * (xx + yy + variance)


def store_shape(
    splat: Projected[Written], x: Real, y: Real, covariance: Covariance, opacity: Real, depth: Real
) -> Mask:
    """Strip-wise. Fills all of a projected row but its colour, and says whether it is drawn."""
    xx, xy, yy, determinant = covariance
    inverse = 1.0 / determinant
    level = maximum(TWO_LN_2 * log2(opacity * 255.0), 0.0) * 1.001  # a margin for rounding
    drawn = (level > 0.0) & (inverse > 0.0)  # false too if the shape overflowed
    splat.x, splat.y, splat.depth, splat.opacity = x, y, depth, opacity
    splat.conic = yy * inverse, -xy * inverse, xx * inverse
    splat.radius_x = where(drawn, sqrt(level * xx), 0.0)
    splat.radius_y = where(drawn, sqrt(level * yy), 0.0)
    return drawn


def view_direction(view: ViewRow, px: Real, py: Real, pz: Real) -> Vector:
    """In the capture's own axes, so that view-dependent colour turns with the capture."""
    is_perspective, eye, forward = view.perspective > 0.0, view.eye, view.forward
    x = where(is_perspective, px - eye[0], forward[0])
    y = where(is_perspective, py - eye[1], forward[1])
    z = where(is_perspective, pz - eye[2], forward[2])
    unit = 1.0 / sqrt(maximum(dot(x, y, z, x, y, z), 1e-30))
    return x * unit, y * unit, z * unit
