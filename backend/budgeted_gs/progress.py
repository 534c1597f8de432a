"""How long jobs report progress."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

Progress = Callable[[str, float], None]
"""Called with what is happening and the share of the whole job that is done. It may raise `CancelledError`."""


def silent(stage: str, done: float) -> None:
    """Reports nothing."""


def span(progress: Progress, start: float, stop: float) -> Progress:
    """Progress for a step that takes the job from `start` to `stop`."""
    return lambda stage, done: progress(stage, start + (stop - start) * done)


def nth(progress: Progress, index: int, count: int) -> Progress:
    """Progress for one of `count` equal steps."""
    return span(progress, index / count, (index + 1) / count)


def spans(progress: Progress, costs: Sequence[float]) -> list[Progress]:
    """Progress for each of the steps that make up a job, in proportion to their costs."""
    ends = [0, *accumulate(costs)]
    whole = ends[-1] or 1
    return [span(progress, start / whole, stop / whole) for start, stop in pairwise(ends)]
