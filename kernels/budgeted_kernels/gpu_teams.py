"""The GPU's `team_scan` and `team_sum`: within each warp by shuffles, then across warps through shared memory."""

from budgeted_kernels.language import (
    GPU_TEAM,
    LARGEST_INT,
    Int,
    Real,
    bits_float,
    count_ones,
    float_bits,
    member,
    shared_floats,
    shared_ints,
    team_sync,
    unrolled,
    warp_read,
)
from budgeted_kernels.totals import added

WARPS = GPU_TEAM // 32


def lower_votes(votes: Int) -> Int:
    """How many of `warp_votes` are from threads before this one."""
    return count_ones(votes & (LARGEST_INT >> (31 - (member() & 31))))


def scan_by_warps(count: Int) -> tuple[Int, Int]:
    totals = shared_ints(WARPS)
    lane, warp = member() & 31, member() >> 5
    for step in unrolled(5):
        lower = warp_read(count, (lane - (1 << step)) & 31)
        count = added(count, lower if lane >= 1 << step else 0)
    lower = warp_read(count, (lane - 1) & 31)
    team_sync()  # others may still be reading the last call's totals
    if lane == 31:
        totals[warp] = count
    team_sync()
    before, total = lower if lane > 0 else 0, 0
    for other in unrolled(WARPS):
        if other == warp:
            before = added(before, total)
        total = added(total, totals[other])
    return before, total


def sum_by_warps(x: Real) -> Real:
    sums = shared_floats(WARPS)
    for step in unrolled(5):
        x += bits_float(warp_read(float_bits(x), (member() & 31) ^ (1 << step)))
    team_sync()
    if member() & 31 == 0:
        sums[member() >> 5] = x
    team_sync()
    total = 0.0
    for warp in unrolled(WARPS):
        total += sums[warp]
    return total
