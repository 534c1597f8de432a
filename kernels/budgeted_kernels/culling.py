"""What a view can see: its frustum and crop shapes."""

from budgeted_kernels.datatypes import Array2, Int, Mask, Real, Work, Writable
from budgeted_kernels.language import dot, each, i32, magnitude, maximum
from budgeted_kernels.projection import foreshortening
from budgeted_kernels.records import Access, Field, Record, Run, Table
from budgeted_kernels.views import ViewRow


class CropRow(Record[Access]):
    matrix = Run(12)  # 3x4, into the shape's own space
    is_sphere = Field[Real]()  # 1, or 0 for a box
    keeps = Field[Real]()  # 1 if it keeps what is inside, or 0 if it cuts that


def side_gap(view: ViewRow, side: Int, across: Real, z: Real) -> Real:
    """How far a point lies outside a side. `across` is its x or y."""
    gap = across - view.sides[2 * side] * z - view.sides[2 * side + 1]
    return gap if side & 1 != 0 else -gap


def frustum_gap(view: ViewRow, x: Real, y: Real, z: Real) -> Real:
    """The radius, in camera units, that a splat at this point needs in order to show."""
    across = maximum(side_gap(view, 0, x, z), side_gap(view, 1, x, z)) * view.side_reach[0]
    down = maximum(side_gap(view, 2, y, z), side_gap(view, 3, y, z)) * view.side_reach[1]
    return maximum(maximum(across, down), maximum(view.near - z, z - view.far))


def size_gain(view: ViewRow, x: Real, y: Real, z: Real) -> Real:
    """f / d. Depth is the distance that sets a pixel's size, but beside and behind the camera it means nothing."""
    distance = maximum(maximum(z, -0.5 * z), view.side_share * maximum(magnitude(x), magnitude(y)))
    return view.size_gain * foreshortening(view, maximum(distance, 1e-12))


def is_cropped(crops: Table[CropRow], first: Int, end: Int, px: Real, py: Real, pz: Real) -> bool:
    keepers, kept, cut = False, False, False
    for k in range(first, end):
        matrix = crops[k].matrix
        x = dot(matrix[0], matrix[1], matrix[2], px, py, pz) + matrix[3]
        y = dot(matrix[4], matrix[5], matrix[6], px, py, pz) + matrix[7]
        z = dot(matrix[8], matrix[9], matrix[10], px, py, pz) + matrix[11]
        size = maximum(magnitude(x), maximum(magnitude(y), magnitude(z)))
        if crops[k].is_sphere > 0.0:
            size = dot(x, y, z, x, y, z)
        if crops[k].keeps > 0.0:
            keepers, kept = True, kept or size <= 1.0
        else:
            cut = cut or size <= 1.0
    return cut or (keepers and not kept)


def find_cropped(work: Work, positions: Array2[Real], crops: Table[CropRow], cropped: Writable[Mask]) -> None:
    for i in each(work):
        cropped[i] = is_cropped(crops, 0, i32(len(crops)), positions[i, 0], positions[i, 1], positions[i, 2])
