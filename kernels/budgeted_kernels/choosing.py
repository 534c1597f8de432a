"""Choosing a view's threshold: the priority above which a node is replaced by its children.

A higher threshold draws fewer and coarser splats. It is chosen in two steps, both on the device, so that the host never
waits. `choose_floor` reads the forecast, which estimates the size and the error of every cut before any node is read,
and sets the floor: the lowest threshold that the view might need. Once nodes are ranked down to that floor,
`meet_budget` has exact counts, and raises the threshold if the cut would hold too many splats.
"""

from budgeted_kernels.datatypes import Array, Array2, Int, Real, Work
from budgeted_kernels.language import (
    bits_float,
    clamp,
    each,
    exp2,
    f32,
    float_bits,
    i32,
    log2,
    maximum,
    member,
    minimum,
    team_scan,
    team_size,
    team_sync,
    teams,
    where,
)
from budgeted_kernels.records import Access, Field, Record, Table, Written

# A threshold is always one of a fixed list, so that a histogram can count the cut at all of them at once. The list is
# 0, then 512 for each doubling from 2^-14 to 2^18, then one that splits nothing. A positive float's bits rise with its
# value, so its top bits give its place in the list.
BIN_SHIFT = 14
FIRST_BIN = (127 - 14) << 9
BINS = 32 << 9
FIRST_THRESHOLD = 2.0**-14 * (1 + 1 / 512)
LAST_FINITE = 2.0**18 * (1 - 1 / 1024)
LAST_THRESHOLD = 2e30

# A forecast has a row for each knot: each threshold that is a power of two.
FIRST_KNOT = -14.0  # its base-2 logarithm
KNOTS = 33

# The threshold is at most this times c, so that a sparse picture does not spend all its error on a few blobs.
THRESHOLD_FOR_C = 4.0
# A frame's fixed costs, and those of its pixels, are about those of drawing this many splats. Merging a smaller cut
# saves little time, so its error is counted up to `MOST_CAUTION` times over, which keeps more detail.
FREE_SPLATS = 60_000.0
FREE_SPLATS_PER_PIXEL = 0.25
MOST_CAUTION = 32.0
MOST_FREE_PIXELS = 1280.0 * 720.0  # beyond this, so many splats are no longer cheap
COARSEST_C = 1e9


class Knot(Record[Access]):
    """What is forecast of the cut at one threshold."""

    size = Field[Real]()  # in splats
    error = Field[Real]()
    covered = Field[Real]()  # the pixels that the captures cover. Only the last knot has it
    log_detail = Field[Real]()  # the base-2 logarithm of the c that this threshold gives


class Levels(Record[Access]):
    """The thresholds chosen for a view."""

    floor = Field[Real]()  # nodes are ranked for every threshold from this one up
    lowest = Field[Real]()  # no floor under this could change the choice
    wanted = Field[Real]()  # what c alone asks for
    threshold = Field[Real]()  # the one that is drawn
    c = Field[Real]()  # what that threshold gives, which is more than was asked for if a budget raised it
    forecast_size = Field[Real]()  # of the cut at the floor


class Tallies(Record[Access]):
    """The counts that go with a view's `Levels`."""

    chunks = Field[Int]()  # that are ranked
    fault = Field[Int]()  # set if a chunk was missing or a buffer too small, after which kernels do nothing
    splats = Field[Int]()  # in the cut
    size_at_floor = Field[Int]()  # of the cut there, or -1 if it was not counted


def thresholds_under(x: Real) -> Int:
    """Strip-wise. How many of the listed thresholds are less than x."""
    count = ((float_bits(clamp(x, FIRST_THRESHOLD, LAST_FINITE)) - 1) >> BIN_SHIFT) - FIRST_BIN + 1
    return i32(where(x > LAST_THRESHOLD, BINS, where(x > 0.0, count, 0)))


def listed_threshold(index: Int) -> Real:
    """The threshold at a place in the list."""
    return (
        0.0
        if index <= 0
        else LAST_THRESHOLD
        if index >= BINS - 1
        else bits_float(i32((FIRST_BIN + index) << BIN_SHIFT))
    )


def rounded_up(x: Real) -> Real:
    """The least listed threshold that is not under x."""
    return listed_threshold(thresholds_under(x))


def log_size(forecast: Table[Knot], knot: Int) -> Real:
    return log2(clamp(forecast[knot].size, 1e-3, 1e30))


def between_knots(threshold: Real) -> tuple[Int, Real]:
    """The knot before a threshold, and how far the threshold lies toward the next, from 0 to 1."""
    at = clamp(log2(maximum(threshold, 1e-30)) - FIRST_KNOT, 0.0, f32(KNOTS) - 1.001)
    return i32(at), at - f32(i32(at))


def detail_at(forecast: Table[Knot], threshold: Real) -> Real:
    """The c that a threshold gives."""
    knot, share = between_knots(threshold)
    before = forecast[knot].log_detail
    return minimum(exp2(before + share * (forecast[knot + 1].log_detail - before)), COARSEST_C)


def crossing(knot: Int, before: Real, after: Real, wanted: Real) -> Real:
    """The threshold at which a line, from `before` at this knot to `after` at the next, reaches `wanted`."""
    return rounded_up(exp2(FIRST_KNOT + f32(knot) + clamp((wanted - before) / (after - before), 0.0, 1.0)))


def threshold_for_detail(forecast: Table[Knot], c: Real) -> Real:
    """The highest threshold that keeps the error within c."""
    threshold, wanted = 0.0, log2(maximum(c, 1e-30))
    for knot in range(KNOTS - 1):
        if forecast[knot].log_detail <= wanted:
            threshold = crossing(knot, forecast[knot].log_detail, forecast[knot + 1].log_detail, wanted)
    return threshold


def threshold_for_size(forecast: Table[Knot], size: Real) -> Real:
    """The lowest threshold whose cut is forecast to have no more than `size` splats."""
    threshold, wanted = 0.0, log2(clamp(size, 1.0, 1e30))
    for knot in range(KNOTS - 1):
        if log_size(forecast, knot) > wanted:
            threshold = crossing(knot, log_size(forecast, knot), log_size(forecast, knot + 1), wanted)
    return threshold


def settle(forecast: Table[Knot], c: Real, threshold: Real, levels: Levels[Written]) -> None:
    """Notes the threshold to draw, and the c that it gives."""
    levels.threshold = threshold
    levels.c = maximum(detail_at(forecast, threshold), c) if threshold > levels.wanted else c


def choose_floor(
    work: Work,
    forecast: Table[Knot[Written]],
    weights: Array[Real],
    c: Real,
    least: Real,
    size: Real,
    steadying: Real,
    levels: Levels[Written],
    tallies: Tallies[Written],
) -> None:
    """Sets the floor to where the forecast meets c or has `size` splats, whichever is coarser, and not under `least`.

    It also sets the threshold, which stands unless `meet_budget` raises it. `weights` turn each knot's error on a pixel
    into a c. Launch it with one item.
    """
    for _ in each(work):
        detail, pixels = 0.0, maximum(forecast[KNOTS - 1].covered, 1e-3)
        for knot in range(KNOTS):
            error = weights[knot] * forecast[knot].error / pixels
            sparseness = (FREE_SPLATS + FREE_SPLATS_PER_PIXEL * minimum(pixels, MOST_FREE_PIXELS)) / maximum(
                forecast[knot].size, 1.0
            )
            detail = maximum(clamp(sparseness, error, MOST_CAUTION * error), detail)
            detail = maximum(exp2(FIRST_KNOT + f32(knot)) * (1.0 / THRESHOLD_FOR_C), detail)
            forecast[knot].log_detail = log2(minimum(detail, 1e30))
        wanted = threshold_for_detail(forecast, c)
        lowest = maximum(rounded_up(wanted / steadying), least)
        floor = maximum(threshold_for_size(forecast, size), lowest)
        levels.wanted, levels.lowest, levels.floor = wanted, lowest, floor
        knot, share = between_knots(floor)
        before = log_size(forecast, knot)
        levels.forecast_size = exp2(before + share * (log_size(forecast, knot + 1) - before))
        settle(forecast, c, maximum(floor, wanted), levels)
        tallies.chunks, tallies.fault, tallies.splats, tallies.size_at_floor = 0, 0, 0, -1


def column_total(counts: Array2[Int], first_row: Int, column: Int) -> Int:
    """Adds up one of the two rows that each worker has."""
    total = i32(0)
    for row in range(first_row, i32(counts.shape[0]), 2):
        total = i32(total + counts[row, column])
    return total


def meet_budget(
    work: Work,
    counts: Array2[Int],
    forecast: Table[Knot],
    c: Real,
    budget: Int,
    steadying: Real,
    levels: Levels[Written],
    tallies: Tallies[Written],
) -> None:
    """Finds the lowest threshold from which no cut is over the budget, and draws at `steadying` times that.

    `counts` come from `selection.count_by_threshold`. Going from the coarsest threshold down, a cut's size is the nodes
    that have entered it less those that have left, and each member of the team takes one threshold at a time. Launch it
    with one team.
    """
    for _ in teams(work):
        first, entered, left, too_fine = thresholds_under(levels.floor), i32(0), i32(0), i32(0)
        for top in range(0, BINS - first, team_size()):
            index = BINS - 1 - top - member()
            is_counted = index >= first
            enters = column_total(counts, 0, index + 1) if is_counted else i32(0)
            leaves = column_total(counts, 1, index + 1) if is_counted else i32(0)
            entered_above, all_entered = team_scan(enters)
            left_above, all_left = team_scan(leaves)
            size = entered + entered_above + enters - (left + left_above + leaves)
            over = team_scan(i32(is_counted and size > budget))
            if too_fine == 0 and is_counted and size > budget and over[0] == 0:
                settle(forecast, c, maximum(rounded_up(listed_threshold(index + 1) * steadying), levels.wanted), levels)
            if index == first:
                tallies.size_at_floor = size
            entered, left, too_fine = i32(entered + all_entered), i32(left + all_left), i32(too_fine + over[1])
            team_sync()
