"""The random walk of MCMC densification, which lets nearly transparent splats explore."""

from budgeted_kernels.fit.adam import LOG2_E
from budgeted_kernels.fit.projection import rotation_of, scales_of
from budgeted_kernels.language import Array, Int, Real, Work, each, exp2, i32
from budgeted_kernels.moments import SPLAT_OPACITY
from budgeted_kernels.projection import rotate

DEAD_OPACITY = 0.005


def jostle(work: Work, rows: Array, normals: Array, first: Int, amount: Real) -> None:
    """Each splat steps by a draw from its own Gaussian. `normals` is a table of (n, 3) draws, read from `first` on."""
    for i in each(work):
        if rows[i, SPLAT_OPACITY] < 0.1:
            gain = amount / (1.0 + exp2(100.0 * LOG2_E * (rows[i, SPLAT_OPACITY] - DEAD_OPACITY)))
            w, x, y, z = rotation_of(rows, i)
            sx, sy, sz = scales_of(rows, i)
            k = (first + i) % i32(normals.shape[0])
            dx, dy, dz = rotate(w, x, y, z, sx * normals[k, 0], sy * normals[k, 1], sz * normals[k, 2])
            rows[i, 0], rows[i, 1], rows[i, 2] = rows[i, 0] + gain * dx, rows[i, 1] + gain * dy, rows[i, 2] + gain * dz
