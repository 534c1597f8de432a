"""One pass of a stable radix sort of keys with values. `device.radix` runs a pass for each digit, lowest first.

The keys are dealt out in batches of `BATCH`, one to each team, and a pass has three steps:

1. `tally_digits` counts how many keys of each batch have each digit. `tallies` has a row for each value of the digit,
   and a column for each batch.
2. `accumulate_tallies` turns each row into running totals. With few batches it is skipped, and step 3 adds them up.
3. `scatter_by_digit` moves each key to its place: after all keys with a lower digit, and after the earlier keys with
   the same digit.

A key's digit is `(key >> shift) & mask`. The number of keys is `most`, or less if the array `counted` holds a smaller
number, which lets an earlier kernel set it without the host waiting to read it.
"""

from budgeted_kernels.datatypes import Array, Int, SortKey, Work, Writable
from budgeted_kernels.gpu_teams import WARPS, lower_votes, warp_peers
from budgeted_kernels.language import (
    GPU_TEAM,
    as_element,
    count_in,
    count_ones,
    i32,
    member,
    own_ints,
    shared_ints,
    team_scan,
    team_sync,
    teams,
    trailing_zeros,
    unrolled,
    warp_sync,
)
from budgeted_kernels.totals import accumulate_range

DIGIT_BITS = 8
DIGITS = GPU_TEAM  # the values of a digit: each thread of a team keeps the counts of one
KEYS_EACH = 16  # that a thread holds in its registers
BATCH_SHIFT = 12
BATCH = KEYS_EACH * GPU_TEAM


def key_count(counted: Array[Int], most: Int) -> Int:
    return min(counted[0], most) if counted.shape[0] > 0 else most


def batch_count(keys: Int) -> Int:
    return (keys + BATCH - 1) >> BATCH_SHIFT


def tally_digits(
    work: Work, counted: Array[Int], most: Int, shift: Int, mask: Int, keys: Array[SortKey], tallies: Writable[Int]
) -> None:
    found = shared_ints(DIGITS)
    count = key_count(counted, most)
    for batch in teams(work):
        if batch >= batch_count(count):
            break
        own = own_ints(KEYS_EACH)
        first = batch * BATCH + member()
        for k in unrolled(KEYS_EACH):
            own[k] = i32(keys[first + k * GPU_TEAM]) if first + k * GPU_TEAM < count else 0
        found[member()] = 0
        team_sync()
        for k in unrolled(KEYS_EACH):
            if first + k * GPU_TEAM < count:
                count_in(found, (own[k] >> shift) & mask)
        team_sync()
        tallies[member() * batch_count(count) + batch] = found[member()]


def accumulate_tallies(work: Work, counted: Array[Int], most: Int, tallies: Writable[Int]) -> None:
    batches = batch_count(key_count(counted, most))
    for digit in teams(work):
        accumulate_range(tallies, digit * batches, (digit + 1) * batches, 0)


def first_place(tallies: Array[Int], are_accumulated: Int, batch: Int, batches: Int) -> Int:
    """Where the batch's first key with this thread's digit goes. The whole team must call it."""
    row, earlier, total = member() * batches, 0, 0
    if are_accumulated != 0:
        earlier, total = tallies[row + batch - 1] if batch > 0 else 0, tallies[row + batches - 1]
    else:
        for other in range(batches):
            if other == batch:
                earlier = total
            total += tallies[row + other]
    return team_scan(total)[0] + earlier


def rank_in_warp(seen: Writable[Int], digit: Int) -> Int:
    """How many keys with the same digit come before this thread's, among those that its warp holds.

    `seen` has each warp's count of each digit so far. Of the threads that now hold one digit, the first adds them all.
    """
    peers, lane, at = warp_peers(digit), member() & 31, (member() >> 5) * DIGITS + digit
    before = seen[at]
    warp_sync()
    if lane == trailing_zeros(peers):
        seen[at] = before + count_ones(peers)
    warp_sync()
    return before + lower_votes(peers)


def scatter_by_digit(
    work: Work,
    counted: Array[Int],
    most: Int,
    shift: Int,
    mask: Int,
    keys: Array[SortKey],
    tallies: Array[Int],
    are_accumulated: Int,
    values: Array[Int],
    sorted_keys: Writable[SortKey],
    sorted_values: Writable[Int],
) -> None:
    """The batch is first sorted in shared memory, so that neighbouring threads write to neighbouring places."""
    seen, moves = shared_ints(WARPS * DIGITS), shared_ints(DIGITS)
    staged = shared_ints(BATCH)  # the keys and then the values, since both would not fit in 32 KB
    own, ranks, places = own_ints(KEYS_EACH), own_ints(KEYS_EACH), own_ints(KEYS_EACH)
    count = key_count(counted, most)
    for batch in teams(work):
        if batch >= batch_count(count):
            break
        # Each warp takes a run of the batch, and ranks its keys among those of the run with the same digit.
        first = batch * BATCH + (member() >> 5) * (32 * KEYS_EACH) + (member() & 31)
        for k in unrolled(KEYS_EACH):
            own[k] = i32(keys[first + 32 * k]) if first + 32 * k < count else -1  # -1 sorts last
        for warp in unrolled(WARPS):
            seen[warp * DIGITS + member()] = 0
        place = first_place(tallies, are_accumulated, batch, batch_count(count))
        for k in unrolled(KEYS_EACH):
            ranks[k] = rank_in_warp(seen, (own[k] >> shift) & mask)
        team_sync()

        # Each thread takes one digit. `seen` becomes where each warp's keys with it start in the sorted batch, and
        # `moves` the step from a place in that batch to one in the whole output.
        total = 0
        for warp in unrolled(WARPS):
            total += seen[warp * DIGITS + member()]
        start = team_scan(total)[0]
        moves[member()] = place - start
        for warp in unrolled(WARPS):
            seen[warp * DIGITS + member()], start = start, start + seen[warp * DIGITS + member()]
        team_sync()

        # The keys go through `staged` in sorted order, and then the values follow by the same places.
        for k in unrolled(KEYS_EACH):
            ranks[k] += seen[(member() >> 5) * DIGITS + ((own[k] >> shift) & mask)]
            staged[ranks[k]] = own[k]
        team_sync()
        for k in unrolled(KEYS_EACH):
            at = k * GPU_TEAM + member()
            places[k] = moves[(staged[at] >> shift) & mask] + at
            if batch * BATCH + at < count:
                sorted_keys[places[k]] = as_element(sorted_keys, staged[at])
        team_sync()
        for k in unrolled(KEYS_EACH):
            staged[ranks[k]] = values[min(first + 32 * k, count - 1)]
        team_sync()
        for k in unrolled(KEYS_EACH):
            if batch * BATCH + k * GPU_TEAM + member() < count:
                sorted_values[places[k]] = staged[k * GPU_TEAM + member()]
