"""Between our gradients and those of gsplat's backward kernel."""

from budgeted_kernels.datatypes import Array, Array2, Real, Work, Writable, Writable2
from budgeted_kernels.fit.blending import GradientSums
from budgeted_kernels.language import each, where
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table, Written


def split_pixels(work: Work, rgba: Array2[Real], rgb: Writable2[Real], alpha: Writable[Real]) -> None:
    for pixel in each(work):
        rgb[pixel, 0], rgb[pixel, 1], rgb[pixel, 2] = rgba[pixel, 0], rgba[pixel, 1], rgba[pixel, 2]
        alpha[pixel] = rgba[pixel, 3]


def join_gradients(
    work: Work,
    projected: Table[Projected],
    by_centres: Array2[Real],
    by_conics: Array2[Real],
    by_colours: Array2[Real],
    by_opacities: Array[Real],
    sums: Table[GradientSums[Written]],
) -> None:
    """A row that was not drawn holds no shape, so its zeros are never multiplied by it."""
    for s in each(work):
        own = sums[s]
        own.colour = by_colours[s, 0], by_colours[s, 1], by_colours[s, 2]
        own.push = where(by_opacities[s] != 0.0, by_opacities[s] * projected[s].opacity, 0.0)
        own.second_moments = -2.0 * by_conics[s, 0], -by_conics[s, 1], -2.0 * by_conics[s, 2]
        # The centre's gradient is the conic times the first moments of the push.
        a, b, c = projected[s].conic
        x, y, determinant = by_centres[s, 0], by_centres[s, 1], a * c - b * b
        is_solved = (x != 0.0 or y != 0.0) and determinant > 0.0
        own.first_moments = (
            where(is_solved, (c * x - b * y) / determinant, 0.0),
            where(is_solved, (a * y - b * x) / determinant, 0.0),
        )
