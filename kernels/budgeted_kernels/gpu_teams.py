"""What the threads of a GPU's team work out together: within each warp first, and then across the warps.

WGSL cannot count on warps, so there the functions named `..._through_memory` do a warp's part in shared memory.
"""

from budgeted_kernels.datatypes import Int, Mask, Real
from budgeted_kernels.language import (
    GPU_TEAM,
    LARGEST_INT,
    bits_float,
    count_in,
    count_ones,
    float_bits,
    mark_in,
    member,
    shared_floats,
    shared_ints,
    team_sync,
    unrolled,
    warp_read,
    warp_sync,
    warp_votes,
)
from budgeted_kernels.totals import added

WARPS = GPU_TEAM // 32


def lower_votes(votes: Int) -> Int:
    """How many of `warp_votes` are from threads before this one."""
    return count_ones(votes & (LARGEST_INT >> (31 - (member() & 31))))


def warp_scan(count: Int) -> tuple[Int, Int]:
    """The sum of the counts of the warp's earlier threads, and then of all 32."""
    lane = member() & 31
    for step in unrolled(5):
        lower = warp_read(count, (lane - (1 << step)) & 31)
        count = added(count, lower if lane >= 1 << step else 0)
    lower = warp_read(count, (lane - 1) & 31)
    return lower if lane > 0 else 0, warp_read(count, 31)


def scan_by_warps(count: Int) -> tuple[Int, Int]:
    totals = shared_ints(WARPS)
    lane, warp = member() & 31, member() >> 5
    before, count = warp_scan(count)
    team_sync()  # others may still be reading the last call's totals
    if lane == 31:
        totals[warp] = count
    team_sync()
    total = 0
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


def warp_peers(byte: Int) -> Int:
    """A bit for each thread of the warp that gave the same byte."""
    peers = -1
    for bit in unrolled(8):
        own = (byte >> bit) & 1
        peers &= warp_votes(own) ^ (own - 1)
    return peers


def peers_through_memory(byte: Int) -> Int:
    """Each warp has a word for every value of the low four bits, and one for every value of the high four."""
    threads = shared_ints(GPU_TEAM)
    low, high = (member() & ~31) + (byte & 15), (member() & ~31) + 16 + (byte >> 4)
    warp_sync()
    threads[member()] = 0
    warp_sync()
    mark_in(threads, low, 1 << (member() & 31))
    mark_in(threads, high, 1 << (member() & 31))
    warp_sync()
    return threads[low] & threads[high]


def scan_through_memory(count: Int) -> tuple[Int, Int]:
    counts = shared_ints(GPU_TEAM)
    warp_sync()
    counts[member()] = count
    warp_sync()
    before, total = 0, 0
    for other in range(member() & ~31, (member() | 31) + 1):
        before, total = total if other == member() else before, added(total, counts[other])
    return before, total


def read_through_memory(value: Int, lane: Int) -> Int:
    values = shared_ints(GPU_TEAM)
    warp_sync()
    values[member()] = value
    warp_sync()
    return values[(member() & ~31) + lane]


def count_through_memory(vote: Mask) -> Int:
    count = shared_ints(1)
    team_sync()
    if member() == 0:
        count[0] = 0
    warp_sync()
    if vote:
        count_in(count, 0)
    warp_sync()
    return count[0]
