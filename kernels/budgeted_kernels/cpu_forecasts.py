"""Each page's curves for `forecasts`, from the ceilings of its chunks. They depend on no view."""

from budgeted_kernels.datatypes import Array, Int, Long, Real, Work
from budgeted_kernels.forecasts import OCTAVES, PageCurves
from budgeted_kernels.language import clamp, each, exp2, f32, floor, i32, log2, maximum, minimum
from budgeted_kernels.nodes import CHUNK
from budgeted_kernels.records import Table, Written

STEPS = 8  # within a chunk, whose parents' sizes are taken to follow a power of their rank
ROOT_OCTAVES = 4.0  # from a root, which has no ceiling, down to the second chunk
LAST_OCTAVES = 3.0  # from the last chunk's ceiling down to the smallest parent


def log_ceiling(ceilings: Array[Real], chunk: Int, end: Int, radius: Real) -> Real:
    if ceilings[chunk] < 1e30:
        return log2(ceilings[chunk])
    if chunk + 1 < end and ceilings[chunk + 1] < 1e30:
        return log2(ceilings[chunk + 1]) + ROOT_OCTAVES
    return log2(clamp(radius, 1e-9, 1e9))


def tabulate_pages(
    work: Work,
    chunk_starts: Array[Long],
    nodes: Array[Int],
    ceilings: Array[Real],
    radii: Array[Real],
    curves: Table[PageCurves[Written]],
) -> None:
    """`curves` start as zeros."""
    for page in each(work):
        first, end, curve = chunk_starts[page], chunk_starts[page + 1], curves[page]
        for chunk in range(first, end):
            largest = log_ceiling(ceilings, chunk, end, radii[page])
            smallest = log_ceiling(ceilings, chunk + 1, end, radii[page]) if chunk + 1 < end else largest - LAST_OCTAVES
            if chunk == first:
                curve.top = largest
            rank = maximum(0.5 * f32((chunk - first) * CHUNK), 0.5)  # two nodes to a parent
            last_rank = 0.5 * minimum(f32((chunk + 1 - first) * CHUNK), f32(nodes[page]))
            growth = exp2(log2(last_rank / rank) / f32(STEPS))
            for step in range(STEPS):
                below_top = curve.top - largest + (largest - smallest) * (f32(step) + 0.5) / f32(STEPS)
                octave, parents = i32(floor(clamp(below_top, 0.0, f32(OCTAVES - 2)))), rank * (growth - 1.0)
                curve.splits[octave + 1] += parents
                curve.errors[octave] += parents * exp2(-2.0 * maximum(below_top, 0.0))
                rank *= growth
        for octave in range(1, OCTAVES):
            curve.splits[octave] += curve.splits[octave - 1]
            curve.errors[OCTAVES - 1 - octave] += curve.errors[OCTAVES - octave]
