"""The size and the error of a view's cuts, forecast from the index before any node is read.

A cut has one more node for each parent that is split, and the squared switch size of each that is not as its error.
"""

from budgeted_kernels.choosing import FIRST_KNOT, KNOTS, Knot
from budgeted_kernels.datatypes import Array, Real, Work
from budgeted_kernels.language import clamp, exp2, f32, i32, maximum, member, members, minimum, team_sum, teams
from budgeted_kernels.pages import Gauge, PageRow
from budgeted_kernels.records import Access, Field, Record, Run, Table, Written

OCTAVES = 20


class PageCurves(Record[Access]):
    """A page's totals at its largest switch size, at half of that, and so on."""

    splits = Run(OCTAVES)  # the parents that are larger
    errors = Run(OCTAVES)  # the squared sizes of the others, in units of the largest
    top = Field[Real]()  # the logarithm of the largest


def curve_at(curve: Array[Real], below_top: Real) -> Real:
    at = clamp(below_top, 0.0, f32(OCTAVES) - 1.001)
    before = curve[i32(at)]
    return before + (at - f32(i32(at))) * (curve[i32(at) + 1] - before)


def add_forecast(
    work: Work,
    pages: Table[PageRow],
    curves: Table[PageCurves],
    gauges: Table[Gauge],
    pixels: Real,
    coverage: Array[Real],
    forecast: Table[Knot[Written]],
) -> None:
    """A team for each knot, so that every sum is made in one order. `coverage` is one value, or none if unknown."""
    for knot in teams(work):
        size, error = 0.0, 0.0
        for row in members(i32(len(pages))):
            share = gauges[row].share_in_view
            if share > 0.0:
                own = curves[pages[row].shape]
                top = own.top + gauges[row].log_typical_gain
                below_top = top - FIRST_KNOT - f32(knot)
                size += share * curve_at(own.splits, below_top)
                error += share * curve_at(own.errors, below_top) * exp2(2.0 * minimum(top, 40.0))
        size, error = team_sum(size), team_sum(error)
        if member() == 0:
            forecast[knot].size += size
            forecast[knot].error += error
            if knot == KNOTS - 1:
                forecast[knot].covered += pixels * (maximum(coverage[0], 1e-3) if coverage.shape[0] > 0 else 1.0)
