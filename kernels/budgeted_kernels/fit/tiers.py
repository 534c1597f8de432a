"""What views see of each splat, and standard splats from merged or transformed Gaussians."""

from budgeted_kernels.datatypes import Array, Array2, Int, Quaternion, Real, Vector, Work
from budgeted_kernels.fit.blending import WeightSums
from budgeted_kernels.language import dot, each, i32, log2, maximum, minimum, sqrt
from budgeted_kernels.moments import OPACITY_MAX, Moments, SplatRow, Viewing, mean_areas, stored_opacity
from budgeted_kernels.packing import principal_axes
from budgeted_kernels.projection import Projected, foreshortening, rotate
from budgeted_kernels.records import Access, Field, Record, Table, Written
from budgeted_kernels.views import ViewRow

PI = 3.141592653589793
GROWTH = 0.28  # of the variance, for each doubling of an opacity above 1


class Seen(Record[Access]):
    """What was seen of a splat, summed over views. T² is its mean squared transmittance in a view."""

    contribution = Field[Real]()  # its blending weights
    exposure = Field[Real]()  # T² times the pixels on a unit of area: what a unit of squared error there costs
    shown = Field[Real]()  # T²
    framed = Field[Real]()  # 1 if it was in the frame, hidden or not


def add_view(
    work: Work,
    rows: Table[SplatRow],
    visible: Array[Int],
    view: ViewRow,
    projected: Table[Projected],
    weights: Table[WeightSums],
    share: Real,
    scale: Real,
    seen: Table[Seen[Written]],
) -> None:
    """Splats past the end of `seen` are drawn only for what they hide, so nothing is noted of them.

    `share` is the weight of a pixel of a picture that is drawn at this `scale`.
    """
    for k in each(work):
        i = visible[k]
        if i < len(seen):
            seen[i].framed += share * scale * scale
        if i < len(seen) and weights[k].weight > 0.0:
            a, b, c = projected[k].conic
            unhidden = PI * projected[k].opacity * projected[k].opacity / sqrt(maximum(a * c - b * b, 1e-30))
            shown = share * minimum(weights[k].squared_weight / unhidden, 1.0)
            pixels = view.focal[0] * foreshortening(view, projected[k].depth)
            seen[i].contribution += share * weights[k].weight
            seen[i].exposure += shown * pixels * pixels
            seen[i].shown += shown * scale * scale


def store_standard(splat: SplatRow[Written], variances: Vector, q: Quaternion, opacity: Real, dilation: Real) -> None:
    """Files hold no opacity above 1, so such a splat grows instead, dilation and all."""
    growth = GROWTH * log2(maximum(opacity, 1.0))
    splat.scales = (
        sqrt(variances[0] + growth * (variances[0] + dilation)),
        sqrt(variances[1] + growth * (variances[1] + dilation)),
        sqrt(variances[2] + growth * (variances[2] + dilation)),
    )
    splat.wxyz, splat.opacity = q, minimum(opacity, 1.0)


def merged_rows(
    work: Work, moments: Table[Moments], viewings: Table[Viewing], dilation_unit: Real, rows: Table[SplatRow[Written]]
) -> None:
    """The masses are those seen, so they are first divided by the importance."""
    for i in each(work):
        node, splat = moments[i], rows[i]
        variances, q = principal_axes(node.covariance)
        dilation, masses = viewings[i].dilation * dilation_unit, node.masses
        area, girth = mean_areas(variances[0], variances[1], variances[2])
        unit = 1.0 / (area + dilation + 1e-30)
        edge, point = sqrt(dilation) * unit, dilation * unit
        a, b, c = masses[0] * unit, masses[1] * edge, masses[2] * point
        x, y = area * unit, girth * edge
        depth = sqrt(dot(a, b, c, a, b, c) / (dot(x, y, point, x, y, point) + 1e-30)) / viewings[i].importance
        store_standard(splat, variances, q, minimum(stored_opacity(depth), OPACITY_MAX), dilation)
        splat.position = node.position
        for k in range(i32(len(node.sh))):
            splat.sh[k] = node.sh[k]


def cap_opacities(work: Work, rows: Table[SplatRow[Written]]) -> None:
    for i in each(work):
        splat = rows[i]
        if splat.opacity > 1.0:
            x, y, z = splat.scales
            store_standard(splat, (x * x, y * y, z * z), splat.wxyz, splat.opacity, 0.0)


def stretched_row(wxyz: Quaternion, matrix: Array2[Real], row: Int, scales: Vector) -> Vector:
    """A row of the matrix times the splat's scaled axes."""
    w, x, y, z = wxyz
    a, b, c = rotate(-w, x, y, z, matrix[row, 0], matrix[row, 1], matrix[row, 2])
    return a * scales[0], b * scales[1], c * scales[2]


def transform_shapes(work: Work, rows: Table[SplatRow[Written]], matrix: Array2[Real]) -> None:
    """By any linear map."""
    for i in each(work):
        splat = rows[i]
        sx, sy, sz = splat.scales
        size = maximum(maximum(sx, sy), maximum(sz, 1e-30))
        scales = sx / size, sy / size, sz / size
        ax, ay, az = stretched_row(splat.wxyz, matrix, 0, scales)
        bx, by, bz = stretched_row(splat.wxyz, matrix, 1, scales)
        cx, cy, cz = stretched_row(splat.wxyz, matrix, 2, scales)
        xx, xy, xz = dot(ax, ay, az, ax, ay, az), dot(ax, ay, az, bx, by, bz), dot(ax, ay, az, cx, cy, cz)
        yy, yz, zz = dot(bx, by, bz, bx, by, bz), dot(bx, by, bz, cx, cy, cz), dot(cx, cy, cz, cx, cy, cz)
        variances, q = principal_axes((xx, xy, xz, yy, yz, zz))
        store_standard(splat, variances, q, splat.opacity, 0.0)
        sx, sy, sz = splat.scales
        splat.scales = sx * size, sy * size, sz * size
