"""Between our rows of splats and pixels, and the separate columns that gsplat's kernels take."""

from budgeted_kernels.blending import MERGED_ALPHA_MAX, to_byte
from budgeted_kernels.datatypes import Array, Array2, Channel, Int, Real, Work, Writable, Writable2
from budgeted_kernels.language import as_element, each, f32, held_row, log2, sqrt
from budgeted_kernels.projection import TWO_LN_2, Projected
from budgeted_kernels.records import Table, Written


def flatten_peaks(work: Work, projected: Table[Projected[Written]]) -> None:
    """gsplat would speckle an opacity above 1 (see `MERGED_ALPHA_MAX`), so such a node is widened to cover as much."""
    for s in each(work):
        splat = projected[s]
        if splat.opacity > 1.0:
            widening, (xx, xy, yy) = 1.0 + 0.5 * TWO_LN_2 * log2(splat.opacity), splat.conic
            splat.conic, splat.opacity = (xx / widening, xy / widening, yy / widening), MERGED_ALPHA_MAX
            splat.radius_x, splat.radius_y = splat.radius_x * sqrt(widening), splat.radius_y * sqrt(widening)


def split_splats(
    work: Work,
    projected: Table[Projected],
    x: Int,
    y: Int,
    centres: Writable2[Real],
    conics: Writable2[Real],
    colours: Writable2[Real],
    opacities: Writable[Real],
) -> None:
    """gsplat draws whole images, so the centres are counted from the area's corner, `x` and `y`."""
    for s in each(work):
        splat = held_row(projected, s)
        centres[s, 0], centres[s, 1], opacities[s] = splat.x - f32(x), splat.y - f32(y), splat.opacity
        conics[s, 0], conics[s, 1], conics[s, 2] = splat.conic
        colours[s, 0], colours[s, 1], colours[s, 2] = splat.rgb


def join_pixels(work: Work, rgb: Array2[Real], alpha: Array[Real], white: Real, rgba: Writable2[Channel]) -> None:
    """`white` is 1 for a float image and 255 for bytes."""
    for pixel in each(work):
        for channel in range(4):
            value = rgb[pixel, channel] if channel < 3 else alpha[pixel]
            rgba[pixel, channel] = as_element(rgba, to_byte(value) if white > 1.0 else value)
