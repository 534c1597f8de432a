"""Between our rows of splats and pixels, and the separate columns that gsplat's kernels take."""

from budgeted_kernels.blending import MERGED_ALPHA_MAX, to_byte
from budgeted_kernels.language import Array, Int, Real, Work, as_element, each, f32, held_row, log2, sqrt
from budgeted_kernels.projection import CONIC, OPACITY, PROJECTED_FIELDS, RADIUS_X, RADIUS_Y, RGB, TWO_LN_2, X, Y


def flatten_peaks(work: Work, projected: Array) -> None:
    """gsplat would speckle an opacity above 1 (see `MERGED_ALPHA_MAX`), so such a node is widened to cover as much."""
    for s in each(work):
        if projected[s, OPACITY] > 1.0:
            widening = 1.0 + 0.5 * TWO_LN_2 * log2(projected[s, OPACITY])
            for k in range(3):
                projected[s, CONIC + k] = projected[s, CONIC + k] / widening
            projected[s, RADIUS_X] = projected[s, RADIUS_X] * sqrt(widening)
            projected[s, RADIUS_Y] = projected[s, RADIUS_Y] * sqrt(widening)
            projected[s, OPACITY] = MERGED_ALPHA_MAX


def split_splats(
    work: Work, projected: Array, x: Int, y: Int, centres: Array, conics: Array, colours: Array, opacities: Array
) -> None:
    """gsplat draws whole images, so the centres are counted from the area's corner, `x` and `y`."""
    for s in each(work):
        splat = held_row(projected, s, PROJECTED_FIELDS)
        centres[s, 0], centres[s, 1], opacities[s] = splat[s, X] - f32(x), splat[s, Y] - f32(y), splat[s, OPACITY]
        conics[s, 0], conics[s, 1], conics[s, 2] = splat[s, CONIC], splat[s, CONIC + 1], splat[s, CONIC + 2]
        colours[s, 0], colours[s, 1], colours[s, 2] = splat[s, RGB], splat[s, RGB + 1], splat[s, RGB + 2]


def join_pixels(work: Work, rgb: Array, alpha: Array, white: Real, rgba: Array) -> None:
    """`white` is 1 for a float image and 255 for bytes."""
    for pixel in each(work):
        for channel in range(4):
            value = rgb[pixel, channel] if channel < 3 else alpha[pixel]
            rgba[pixel, channel] = as_element(rgba, to_byte(value) if white > 1.0 else value)
