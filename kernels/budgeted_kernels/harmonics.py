"""Real spherical harmonics up to degree 3, in the order and signs that 3DGS files use."""

from budgeted_kernels.datatypes import Real

SH_DC = 0.28209479177387814


def band_1(x: Real, y: Real, z: Real) -> tuple[Real, Real, Real]:
    return -0.4886025119029199 * y, 0.4886025119029199 * z, -0.4886025119029199 * x


def band_2(x: Real, y: Real, z: Real) -> tuple[Real, Real, Real, Real, Real]:
    return (
        1.0925484305920792 * x * y,
        -1.0925484305920792 * y * z,
        0.31539156525252005 * (3.0 * z * z - 1.0),
        -1.0925484305920792 * x * z,
        0.5462742152960396 * (x * x - y * y),
    )


def band_3(x: Real, y: Real, z: Real) -> tuple[Real, Real, Real, Real, Real, Real, Real]:
    xx, yy, zz = x * x, y * y, z * z
    return (
        -0.5900435899266435 * y * (3.0 * xx - yy),
        2.890611442640554 * x * y * z,
        -0.4570457994644658 * y * (5.0 * zz - 1.0),
        0.3731763325901154 * z * (5.0 * zz - 3.0),
        -0.4570457994644658 * x * (5.0 * zz - 1.0),
        1.445305721320277 * z * (xx - yy),
        -0.5900435899266435 * x * (xx - 3.0 * yy),
    )
