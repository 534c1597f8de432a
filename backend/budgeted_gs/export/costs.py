"""Roughly what each step of an export takes, in microseconds of one CPU core. Their ratios share out its progress."""

from typing import NamedTuple


class SurveyCosts(NamedTuple):
    choosing: float
    surveying: float
    drafting: float


def surveying(splats: int, regions: int, views: int, drafted: int) -> SurveyCosts:
    """`drafted` is the sum of the counts that are then taken."""
    each = sum(drawing_and_merging(splats // regions, views))
    return SurveyCosts(
        1e6 + 0.3 * splats + 10_000 * views, regions * each, (8 if regions > 1 else 1) * splats + drafted
    )


def drawing_and_merging(splats: int, views: int) -> tuple[float, float]:
    """For one region."""
    return views * (0.4 * min(splats, 800_000) + 20_000), 8 * splats


def refining(splats: int, regions: int, steps: int) -> float:
    return steps * (0.15 * splats + 50_000 * regions)


def judging(splats: int) -> float:
    """Building a tier's tree, and drawing it from the views that are held out."""
    return 12 * splats + 1e6


def writing(splats: int, format: str, report: bool) -> float:
    return (13 if format == "3d-tiles" else 1) * splats + (judging(splats) + 1.3e6 if report else 0)
