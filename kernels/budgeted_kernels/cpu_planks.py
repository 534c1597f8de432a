"""The paper's equivalent planks: equation 8, weighted by opacity times volume."""

from budgeted_kernels.datatypes import Array, Int, Real, Vector, Work, Writable2
from budgeted_kernels.language import each, maximum, minimum, sqrt
from budgeted_kernels.moments import Moments, SplatRow, trace
from budgeted_kernels.nodes import SIZE_REACH, halves, magnitude_code
from budgeted_kernels.packing import principal_axes
from budgeted_kernels.records import Table, Written

# A solid box of half-extent 3σ has a variance of 3σ², so equation 8 adds three times each covariance, and the plank's
# own σ² is a third of its inertia.
BOX_VARIANCE = 3.0


def weighted_volume(splat: SplatRow, unit: Real) -> Real:
    sx, sy, sz = splat.scales
    return splat.opacity * (sx * unit) * (sy * unit) * (sz * unit) + 1e-30


def offset_from(origin: Vector, splat: SplatRow) -> Vector:
    x, y, z = splat.position
    return x - origin[0], y - origin[1], z - origin[2]


def factor_planks(
    work: Work, splats: Table[SplatRow], moments: Table[Moments], starts: Array[Int], planks: Table[SplatRow[Written]]
) -> None:
    """Plank k conserves the weighted volume, centroid and inertia of splats `starts[k]` to `starts[k + 1]`."""
    for k in each(work):
        first, end, plank = starts[k], starts[k + 1], planks[k]
        unit, origin = 1.0 / (sqrt(trace(moments[first].covariance)) + 1e-12), splats[first].position
        volume, opacity, x, y, z = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(first, end):
            weight, (dx, dy, dz) = weighted_volume(splats[i], unit), offset_from(origin, splats[i])
            volume, opacity = volume + weight, opacity + splats[i].opacity + 1e-30
            x, y, z = x + weight * dx, y + weight * dy, z + weight * dz
        centroid = origin[0] + x / volume, origin[1] + y / volume, origin[2] + z / volume

        c = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for field in range(len(plank.sh)):
            plank.sh[field] = 0.0
        for i in range(first, end):
            splat, own = splats[i], moments[i].covariance
            share, (dx, dy, dz) = weighted_volume(splat, unit) / volume, offset_from(centroid, splat)
            c = (
                c[0] + share * (own[0] + dx * dx / BOX_VARIANCE),
                c[1] + share * (own[1] + dx * dy / BOX_VARIANCE),
                c[2] + share * (own[2] + dx * dz / BOX_VARIANCE),
                c[3] + share * (own[3] + dy * dy / BOX_VARIANCE),
                c[4] + share * (own[4] + dy * dz / BOX_VARIANCE),
                c[5] + share * (own[5] + dz * dz / BOX_VARIANCE),
            )
            for field in range(len(plank.sh)):
                plank.sh[field] += splat.sh[field] * ((splat.opacity + 1e-30) / opacity)

        variances, q = principal_axes(c)
        sx, sy, sz = sqrt(variances[0]), sqrt(variances[1]), sqrt(variances[2])
        plank.position, plank.scales, plank.wxyz = centroid, (sx, sy, sz), q
        plank.opacity = minimum(volume / maximum(sx * unit * sy * unit * sz * unit, 1e-30), 1.0)


def set_sizes(work: Work, sizes: Array[Real], reaches: Array[Real], words: Writable2[Int]) -> None:
    for i in each(work):
        words[i, SIZE_REACH] = halves(magnitude_code(sizes[i]), magnitude_code(reaches[i]))
