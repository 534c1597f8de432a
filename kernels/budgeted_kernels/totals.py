"""Running totals of counts. Each team takes a span, and no team ever waits for another."""

from budgeted_kernels.datatypes import Array, Int, Work, Writable
from budgeted_kernels.language import LARGEST_INT, i32, member, members, team_scan, team_size, teams

RUN = 4  # neighbouring counts that one thread takes at a time


def added(a: Int, b: Int) -> Int:
    """Stops at `LARGEST_INT`, so that a total that is too large cannot pass for a small one."""
    return i32(a + min(b, LARGEST_INT - a))


def sum_range(counts: Array[Int], first: Int, end: Int) -> Int:
    own = i32(0)
    for k in members(end - first):
        own = added(own, counts[first + k])
    return team_scan(own)[1]


def accumulate_range(counts: Writable[Int], first: Int, end: Int, before: Int) -> None:
    for start in range(first, end, RUN * team_size()):
        own, own_first = i32(0), start + RUN * member()
        for i in range(own_first, min(own_first + RUN, end)):
            own = added(own, counts[i])
        running, total = team_scan(own)
        running, before = added(before, running), added(before, total)
        for i in range(own_first, min(own_first + RUN, end)):
            running = added(running, counts[i])
            counts[i] = running


def sum_spans(work: Work, counts: Array[Int], span: Int, sums: Writable[Int]) -> None:
    """Of whole spans."""
    for team in teams(work):
        total = sum_range(counts, team * span, (team + 1) * span)
        if member() == 0:
            sums[team] = total


def accumulate_spans(work: Work, counts: Writable[Int], span: Int, sums: Array[Int]) -> None:
    """`sums` has those of all spans but the last."""
    for team in teams(work):
        end = min((team + 1) * span, i32(counts.shape[0]))
        accumulate_range(counts, team * span, end, sum_range(sums, 0, team))
