"""The paper's equivalent planks: equation 8, weighted by opacity times volume."""

from budgeted_kernels.language import Array, Int, Real, Work, each, i32, maximum, minimum, sqrt
from budgeted_kernels.moments import COVARIANCE, SPLAT_OPACITY, SPLAT_SCALES, SPLAT_SH, SPLAT_WXYZ
from budgeted_kernels.nodes import SIZE_REACH, halves, magnitude_code
from budgeted_kernels.packing import principal_axes

# A solid box of half-extent 3σ has a variance of 3σ², so equation 8 adds three times each covariance, and the plank's
# own σ² is a third of its inertia.
BOX_VARIANCE = 3.0


def weighted_volume(splats: Array, i: Int, unit: Real) -> Real:
    x, y, z = splats[i, SPLAT_SCALES] * unit, splats[i, SPLAT_SCALES + 1] * unit, splats[i, SPLAT_SCALES + 2] * unit
    return splats[i, SPLAT_OPACITY] * x * y * z + 1e-30


def factor_planks(work: Work, splats: Array, moments: Array, starts: Array, planks: Array) -> None:
    """Plank k conserves the weighted volume, centroid and inertia of splats `starts[k]` to `starts[k + 1]`."""
    for k in each(work):
        first, end = starts[k], starts[k + 1]
        unit = 1.0 / (
            sqrt(moments[first, COVARIANCE] + moments[first, COVARIANCE + 3] + moments[first, COVARIANCE + 5]) + 1e-12
        )
        volume, opacity, x, y, z = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(first, end):
            weight = weighted_volume(splats, i, unit)
            volume, opacity = volume + weight, opacity + splats[i, SPLAT_OPACITY] + 1e-30
            x += weight * (splats[i, 0] - splats[first, 0])
            y += weight * (splats[i, 1] - splats[first, 1])
            z += weight * (splats[i, 2] - splats[first, 2])
        x, y, z = splats[first, 0] + x / volume, splats[first, 1] + y / volume, splats[first, 2] + z / volume

        c = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for field in range(SPLAT_SH, i32(splats.shape[1])):
            planks[k, field] = 0.0
        for i in range(first, end):
            share = weighted_volume(splats, i, unit) / volume
            dx, dy, dz = splats[i, 0] - x, splats[i, 1] - y, splats[i, 2] - z
            c = (
                c[0] + share * (moments[i, COVARIANCE] + dx * dx / BOX_VARIANCE),
                c[1] + share * (moments[i, COVARIANCE + 1] + dx * dy / BOX_VARIANCE),
                c[2] + share * (moments[i, COVARIANCE + 2] + dx * dz / BOX_VARIANCE),
                c[3] + share * (moments[i, COVARIANCE + 3] + dy * dy / BOX_VARIANCE),
                c[4] + share * (moments[i, COVARIANCE + 4] + dy * dz / BOX_VARIANCE),
                c[5] + share * (moments[i, COVARIANCE + 5] + dz * dz / BOX_VARIANCE),
            )
            for field in range(SPLAT_SH, i32(splats.shape[1])):
                planks[k, field] += splats[i, field] * ((splats[i, SPLAT_OPACITY] + 1e-30) / opacity)

        variances, q = principal_axes(c)
        sx, sy, sz = sqrt(variances[0]), sqrt(variances[1]), sqrt(variances[2])
        planks[k, 0], planks[k, 1], planks[k, 2] = x, y, z
        planks[k, SPLAT_SCALES], planks[k, SPLAT_SCALES + 1], planks[k, SPLAT_SCALES + 2] = sx, sy, sz
        planks[k, SPLAT_WXYZ], planks[k, SPLAT_WXYZ + 1], planks[k, SPLAT_WXYZ + 2], planks[k, SPLAT_WXYZ + 3] = q
        planks[k, SPLAT_OPACITY] = minimum(volume / maximum(sx * unit * sy * unit * sz * unit, 1e-30), 1.0)


def set_sizes(work: Work, sizes: Array, reaches: Array, words: Array) -> None:
    for i in each(work):
        words[i, SIZE_REACH] = halves(magnitude_code(sizes[i]), magnitude_code(reaches[i]))
