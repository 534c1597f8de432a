"""The GPU's blend loop: a team for each tile, and in it a warp for each 8x4 pixels."""

from budgeted_kernels.blending import (
    Area,
    Pixel,
    composite,
    falloff_terms,
    finished,
    splat_alpha,
    tile_columns,
    tile_rows,
    write_pixel,
)
from budgeted_kernels.datatypes import Array, Array2, Channel, Int, Real, Work, Writable, Writable2, Writable3
from budgeted_kernels.gpu_teams import WARPS, warp_scan
from budgeted_kernels.gpu_tiles import TILE, TILE_SHIFT
from budgeted_kernels.language import (
    GPU_TEAM,
    INFINITY,
    count_ones,
    f32,
    held_row,
    i32,
    member,
    shared_floats,
    shared_ints,
    team_count,
    team_sync,
    teams,
    unrolled,
    warp_sync,
    where,
)
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table

STAGED = 12  # floats for each splat in shared memory; a multiple of four, for wide loads
BLANK = GPU_TEAM  # after them, one that adds nothing
AT_ONCE = 4  # splats between two tests of whether a ray has ended
PITCH = 36  # of the rows of `touched`, so that neither writing nor reading them meets a bank conflict
VISITS = GPU_TEAM + AT_ONCE  # room for a warp's list


def touched_warps(splat: Projected, area: Area, tile_row: Int, tile_column: Int) -> Int:
    """A bit for each 8x4 block of the tile, two to a row."""
    first_row, end_row = tile_rows(splat, area, 2)
    touched, left = 0, 4 * tile_column
    for row in range(max(first_row, 4 * tile_row), min(end_row, 4 * tile_row + 4)):
        first, end = tile_columns(splat, area, 2, row)
        halves = i32(max(first, left) < min(end, left + 2)) + 2 * i32(max(first, left + 2) < min(end, left + 4))
        touched |= halves << (2 * (row & 3))
    return touched


def stage(splat: Projected, staged: Writable[Real]) -> None:
    at = member() * STAGED
    staged[at], staged[at + 1], staged[at + 2] = falloff_terms(splat)
    staged[at + 3], staged[at + 4], staged[at + 5] = splat.opacity, splat.x, splat.y
    staged[at + 8], staged[at + 9], staged[at + 10] = splat.rgb
    staged[at + 11] = splat.depth


def list_visits(touched: Array[Int], visits: Writable[Int]) -> Int:
    """Lists the staged splats that touch this warp, then some blanks. Returns the end of the splats."""
    lane, warp = member() & 31, member() >> 5
    mine = 0  # a bit for each of the eight splats that this thread looks at
    for k in unrolled(8):
        mine |= ((touched[k * PITCH + lane] >> warp) & 1) << k
    at, end = warp_scan(count_ones(mine))
    at, end = at + warp * VISITS, end + warp * VISITS
    for k in unrolled(8):
        if (mine >> k) & 1 != 0:
            visits[at] = 8 * lane + k
            at += 1
    if lane < AT_ONCE:
        visits[end + lane] = BLANK
    warp_sync()
    return end


def blend_visits(
    pixel: Pixel,
    ray: tuple[Real, Real, Real, Real],
    staged: Array[Real],
    visits: Array[Int],
    end: Int,
    stops: Int,
    occlusion: Int,
) -> Pixel:
    """Callers give the two flags as constants, so that the loop has no branch on them."""
    px, py, stop, enough = ray
    for first in range((member() >> 5) * VISITS, end, AT_ONCE):
        if pixel[0] <= enough:
            break
        for visit in unrolled(AT_ONCE):
            k = visits[first + visit] * STAGED
            terms, rgb = (staged[k], staged[k + 1], staged[k + 2]), (staged[k + 8], staged[k + 9], staged[k + 10])
            alpha = splat_alpha(terms, staged[k + 3], px - staged[k + 4], py - staged[k + 5])
            pixel = composite(
                pixel, where(stops == 0 or staged[k + 11] < stop, alpha, 0.0), rgb, staged[k + 11], occlusion
            )
    return pixel


def blend_tiles(
    work: Work,
    projected: Table[Projected],
    x: Int,
    y: Int,
    width: Int,
    height: Int,
    starts: Array[Int],
    splats: Array[Int],
    enough: Real,
    stop_depth: Array2[Real],
    occlusion: Int,
    white: Real,
    channels: Writable3[Channel],
    plane: Writable2[Real],
) -> None:
    """The team stages a batch of splats, and each warp visits only those that touch its pixels.

    `blending.finished` says what `channels` and `plane` receive.
    """
    staged, touched, visits = shared_floats((BLANK + 1) * STAGED), shared_ints(8 * PITCH), shared_ints(WARPS * VISITS)
    if member() < STAGED:
        staged[BLANK * STAGED + member()] = 0.0
    own = (member() & 7) * PITCH + (member() >> 3)
    area, columns = (x, y, width, height), (width + TILE - 1) >> TILE_SHIFT
    for tile in teams(work):
        row = (tile // columns) * TILE + ((member() >> 6) << 2) + ((member() >> 3) & 3)
        column = (tile % columns) * TILE + ((member() >> 2) & 8) + (member() & 7)
        inside = row < height and column < width
        px, py, stop = f32(x + column) + 0.5, f32(y + row) + 0.5, INFINITY
        if inside and stop_depth.shape[0] > 0:
            stop = stop_depth[row, column]
        pixel = (1.0 if inside else -1.0, 0.0, 0.0, 0.0, 0.0)
        end = starts[tile + 1]
        for batch in range(starts[tile], end, GPU_TEAM):
            if team_count(pixel[0] > enough) == 0:
                break
            touched[own] = 0
            if batch + member() < end:
                splat = held_row(projected, splats[batch + member()])
                stage(splat, staged)
                touched[own] = touched_warps(splat, area, tile // columns, tile % columns)
            team_sync()
            ray, last = (px, py, stop, enough), list_visits(touched, visits)
            if occlusion != 0:
                pixel = blend_visits(pixel, ray, staged, visits, last, 1, 1)
            elif stop_depth.shape[0] > 0:
                pixel = blend_visits(pixel, ray, staged, visits, last, 1, 0)
            else:
                pixel = blend_visits(pixel, ray, staged, visits, last, 0, 0)
        if inside:
            write_pixel(finished(pixel, occlusion, white), channels, plane, row, column)
        team_sync()
