"""Between our gradients and those of gsplat's backward kernel."""

from budgeted_kernels.fit.blending import COLOUR_GRADIENT, PUSH, PUSH_X, PUSH_XX
from budgeted_kernels.language import Array, Work, each, where
from budgeted_kernels.projection import CONIC, OPACITY


def split_pixels(work: Work, rgba: Array, rgb: Array, alpha: Array) -> None:
    for pixel in each(work):
        rgb[pixel, 0], rgb[pixel, 1], rgb[pixel, 2] = rgba[pixel, 0], rgba[pixel, 1], rgba[pixel, 2]
        alpha[pixel] = rgba[pixel, 3]


def join_gradients(
    work: Work,
    projected: Array,
    by_centres: Array,
    by_conics: Array,
    by_colours: Array,
    by_opacities: Array,
    sums: Array,
) -> None:
    """A row that was not drawn holds no shape, so its zeros are never multiplied by it."""
    for s in each(work):
        for channel in range(3):
            sums[s, COLOUR_GRADIENT + channel] = by_colours[s, channel]
        sums[s, PUSH] = where(by_opacities[s] != 0.0, by_opacities[s] * projected[s, OPACITY], 0.0)
        sums[s, PUSH_XX], sums[s, PUSH_XX + 1] = -2.0 * by_conics[s, 0], -by_conics[s, 1]
        sums[s, PUSH_XX + 2] = -2.0 * by_conics[s, 2]
        # The centre's gradient is the conic times the first moments of the push.
        a, b, c = projected[s, CONIC], projected[s, CONIC + 1], projected[s, CONIC + 2]
        x, y, determinant = by_centres[s, 0], by_centres[s, 1], a * c - b * b
        is_solved = (x != 0.0 or y != 0.0) and determinant > 0.0
        sums[s, PUSH_X] = where(is_solved, (c * x - b * y) / determinant, 0.0)
        sums[s, PUSH_X + 1] = where(is_solved, (a * y - b * x) / determinant, 0.0)
