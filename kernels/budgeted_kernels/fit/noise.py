"""The random walk of MCMC densification, which lets nearly transparent splats explore."""

from budgeted_kernels.datatypes import Array2, Int, Real, Work
from budgeted_kernels.fit.adam import LOG2_E
from budgeted_kernels.language import each, exp2, i32
from budgeted_kernels.moments import SplatRow
from budgeted_kernels.projection import rotate
from budgeted_kernels.records import Table, Written

DEAD_OPACITY = 0.005


def jostle(work: Work, rows: Table[SplatRow[Written]], normals: Array2[Real], first: Int, amount: Real) -> None:
    """Each splat steps by a draw from its own Gaussian. `normals` is a table of (n, 3) draws, read from `first` on."""
    for i in each(work):
        splat = rows[i]
        if splat.opacity < 0.1:
            gain = amount / (1.0 + exp2(100.0 * LOG2_E * (splat.opacity - DEAD_OPACITY)))
            w, x, y, z = splat.wxyz
            sx, sy, sz = splat.scales
            k = (first + i) % i32(normals.shape[0])
            dx, dy, dz = rotate(w, x, y, z, sx * normals[k, 0], sy * normals[k, 1], sz * normals[k, 2])
            px, py, pz = splat.position
            splat.position = px + gain * dx, py + gain * dy, pz + gain * dz
