"""The GPU's loop nest for the way back through a tile.

A block takes `AT_ONCE` splats at a time, in two steps. First each thread is a pixel, and notes every splat's weight and
push there. Then each thread is one splat on one row of pixels, and sums that row, so few sums need an atomic.
"""

from budgeted_kernels.blending import falloff_terms, splat_alpha
from budgeted_kernels.datatypes import Array, Array3, Int, Real, Work, Writable2
from budgeted_kernels.fit.blending import WEIGHT_SUMS, GradientSums, WeightSums, along, pixel_at, retrace
from budgeted_kernels.gpu_tiles import TILE, TILE_SHIFT
from budgeted_kernels.language import GPU_TEAM, f32, i32, member, shared_floats, tally, team_count, team_sync, teams
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table

PITCH = GPU_TEAM + 1  # between two splats' notes; odd, so that neither step meets a bank conflict
STAGED = 9
AT_ONCE = 13  # splats: as many as leave their notes room in 32 KB


def sum_row(
    weights: Array[Real],
    pushes: Array[Real],
    colours: Array[Real],
    splat: Int,
    line: Int,
    offset: tuple[Real, Real],
    sums: Writable2[Real],
    s: Int,
) -> None:
    """`offset` is that of the row's first pixel from the splat."""
    total, squares, red, green, blue, pushed, by_x, by_xx = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(TILE):
        pixel, dx = line * TILE + k, offset[0] + f32(k)
        weight, push = weights[splat * PITCH + pixel], pushes[splat * PITCH + pixel]
        total, squares, red = total + weight, squares + weight * weight, red + weight * colours[3 * pixel]
        green, blue = green + weight * colours[3 * pixel + 1], blue + weight * colours[3 * pixel + 2]
        pushed, by_x, by_xx = pushed + push, by_x + push * dx, by_xx + push * dx * dx
    if total > 0.0 and i32(sums.shape[1]) == WEIGHT_SUMS:
        tally(sums, s, WeightSums.weight, total)
        tally(sums, s, WeightSums.squared_weight, squares)
    elif total > 0.0:
        tally(sums, s, GradientSums.colour.start, red)
        tally(sums, s, GradientSums.colour.start + 1, green)
        tally(sums, s, GradientSums.colour.start + 2, blue)
        tally(sums, s, GradientSums.push, pushed)
        tally(sums, s, GradientSums.first_moments.start, by_x)
        tally(sums, s, GradientSums.first_moments.start + 1, pushed * offset[1])
        tally(sums, s, GradientSums.second_moments.start, by_xx)
        tally(sums, s, GradientSums.second_moments.start + 1, by_x * offset[1])
        tally(sums, s, GradientSums.second_moments.start + 2, pushed * offset[1] * offset[1])


def retrace_tiles(
    work: Work,
    projected: Table[Projected],
    starts: Array[Int],
    splats: Array[Int],
    rgba: Array3[Real],
    gradient: Array3[Real],
    sums: Writable2[Real],
) -> None:
    """Adds to each splat's `GradientSums`, or to its `WeightSums` if `sums` is only that wide."""
    staged, colours = shared_floats(TILE * STAGED), shared_floats(3 * GPU_TEAM)
    weights, pushes = shared_floats(AT_ONCE * PITCH), shared_floats(AT_ONCE * PITCH)
    height, width = i32(rgba.shape[0]), i32(rgba.shape[1])
    columns, line, lane = (width + TILE - 1) >> TILE_SHIFT, member() >> TILE_SHIFT, member() & (TILE - 1)
    for tile in teams(work):
        left, row, end = (tile % columns) * TILE, (tile // columns) * TILE + line, starts[tile + 1]
        px, py = f32(left + lane) + 0.5, f32(row) + 0.5
        transmittance, behind, g = -1.0, 0.0, (0.0, 0.0, 0.0, 0.0)
        if row < height and left + lane < width:
            g = pixel_at(gradient, row, left + lane)
            transmittance, behind = 1.0, along(g, pixel_at(rgba, row, left + lane))
        colours[3 * member()], colours[3 * member() + 1], colours[3 * member() + 2] = g[0], g[1], g[2]
        for batch in range(starts[tile], end, AT_ONCE):
            if team_count(transmittance > 0.0) == 0:
                break
            s, at = splats[min(batch + lane, end - 1)], lane * STAGED
            if line == 0:
                own = projected[s]
                staged[at], staged[at + 1], staged[at + 2] = falloff_terms(own)
                staged[at + 3], staged[at + 4], staged[at + 5] = own.opacity, own.x, own.y
                staged[at + 6], staged[at + 7], staged[at + 8] = own.rgb
            team_sync()
            for splat in range(min(AT_ONCE, end - batch)):
                k, weight, push = splat * STAGED, 0.0, 0.0
                terms = staged[k], staged[k + 1], staged[k + 2]
                alpha = splat_alpha(terms, staged[k + 3], px - staged[k + 4], py - staged[k + 5])
                if alpha > 0.0:
                    rgb = staged[k + 6], staged[k + 7], staged[k + 8]
                    weight, push, transmittance, behind = retrace(transmittance, behind, g, alpha, rgb)
                weights[splat * PITCH + member()], pushes[splat * PITCH + member()] = weight, push
            team_sync()
            if lane < AT_ONCE and batch + lane < end:
                offset = f32(left) + 0.5 - staged[at + 4], py - staged[at + 5]
                sum_row(weights, pushes, colours, lane, line, offset, sums, s)
        team_sync()
