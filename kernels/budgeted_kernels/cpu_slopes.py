"""Slopes and averages over a depth picture, which stop at the edges of things."""

from budgeted_kernels.datatypes import Array2, Array3, Int, Real, Vector, Work, Writable3
from budgeted_kernels.language import INFINITY, each, f32, length, magnitude

_SAME_SURFACE = 0.06  # of the depth


def _slope(points: Array3[Real], depth: Array2[Real], row: Int, column: Int, down: Int, across: Int) -> Vector:
    """From one neighbour to the opposite one, or from the pixel itself if an edge lies on one side."""
    top, left = max(row - down, 0), max(column - across, 0)
    bottom, right = min(row + down, depth.shape[0] - 1), min(column + across, depth.shape[1] - 1)
    here = depth[row, column]
    before, after = magnitude(depth[top, left] - here), magnitude(depth[bottom, right] - here)
    slack = _SAME_SURFACE * magnitude(here)
    is_even = bottom - top + right - left == 2 * (down + across)  # at the border, the sides cannot be compared
    if before == INFINITY or (is_even and before > 2.0 * after + slack):
        top, left = row, column
    if after == INFINITY or (is_even and after > 2.0 * before + slack):
        bottom, right = row, column
    return (
        points[bottom, right, 0] - points[top, left, 0],
        points[bottom, right, 1] - points[top, left, 1],
        points[bottom, right, 2] - points[top, left, 2],
    )


def find_normals(
    work: Work, points: Array3[Real], depth: Array2[Real], steps: Array2[Int], normals: Writable3[Real]
) -> None:
    """They are left as long as the step down the picture is, so that jumps in depth cancel in an average."""
    for row in each(work):
        for column in range(depth.shape[1]):
            if depth[row, column] < INFINITY:
                ax, ay, az = _slope(points, depth, row, column, steps[row, column], 0)
                bx, by, bz = _slope(points, depth, row, column, 0, steps[row, column])
                x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
                scale = 1.0 / (length(bx, by, bz) + 1e-20)
                normals[row, column, 0], normals[row, column, 1] = x * scale, y * scale
                normals[row, column, 2] = z * scale


def average_along(
    work: Work, values: Array3[Real], depth: Array2[Real], width: Int, down: Int, across: Int, means: Writable3[Real]
) -> None:
    """Over `width` samples, each `down` and `across` from the last. At the picture's border the run moves inward."""
    rows, columns = depth.shape[0], depth.shape[1]
    for row in each(work):
        top = max(min(row - width // 2 * down, rows - 1 - (width - 1) * down), 0)
        for column in range(columns):
            left = max(min(column - width // 2 * across, columns - 1 - (width - 1) * across), 0)
            here, count = depth[row, column], 0
            for k in range(width if here < INFINITY else 0):
                y, x = min(top + k * down, rows - 1), min(left + k * across, columns - 1)
                if magnitude(depth[y, x] - here) <= 2.0 * _SAME_SURFACE * magnitude(here):
                    count += 1
                    for channel in range(values.shape[2]):
                        means[row, column, channel] += values[y, x, channel]
            for channel in range(values.shape[2]):
                mean = means[row, column, channel] / f32(count) if count else values[row, column, channel]
                means[row, column, channel] = mean
