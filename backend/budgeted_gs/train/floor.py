"""Measuring error on a ladder of budgets, for a capture or a photo set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.jobs import crew_in
from budgeted_gs.export.maker import TierMaker
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.regions import Regions, region_size
from budgeted_gs.fit.optimiser import Shot, mean_psnr
from budgeted_gs.fit.painter import Painter, painter_for
from budgeted_gs.progress import Progress, nth, silent, span, spans
from budgeted_gs.spool import spool_in
from budgeted_gs.train.bounds import certificate, colour_floor_constant
from budgeted_gs.train.curve import Floor, Point
from budgeted_gs.train.trainer import Trainer
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.ordering import splat_rows

RUNGS = 9
_LEAST_SPLATS = 100
_MOST_CAP = 2_000_000  # the paper's
_FINE_TUNING = 0.1  # of the steps of training at the cap


def ladder(top: int, octaves: int) -> list[int]:
    if top < _LEAST_SPLATS:
        raise BudgetedError(f"A floor needs a ladder that reaches {_LEAST_SPLATS} splats, not {top}")
    return np.unique(np.geomspace(max(top / 2**octaves, 4), top, RUNGS).round().astype(int)).tolist()


def capture_floor(tree: Tree, options: ExportOptions, scratch: str | Path, *, progress: Progress = silent) -> Floor:
    """Each rung is a tier, measured against the capture's own render. Nothing is left in `scratch`."""
    counts, points = ladder(int(0.7 * tree.info.splats), 8), []
    with spool_in(Path(scratch)) as spool, crew_in(Path(scratch, "floor")) as crew:
        regions = Regions(tree, options, region_size(tree, options), crew)
        surveyed = 0.55 if options.preset == "quick" else 0.1
        maker = TierMaker(regions, options.cameras, options, spool, crew)
        painter = painter_for(options.rasterizer, tree.info.antialiased)
        maker.survey(counts, span(progress, 0, surveyed))
        steps = spans(span(progress, surveyed, 1), [count + 200_000 for count in counts])
        for count, step in zip(counts, steps, strict=True):
            tier = maker.of_count(count, span(step, 0, 0.8))
            step("Measuring", 0.8)
            rows = np.concatenate(list(map(splat_rows, tier.batches()))) if count <= regions.sizes[0] else None
            points.append(_point(count, maker.judge.psnr(tier), rows, maker.judge.shots, painter))
        return Floor(points, tree.info.splats, colour_floor_constant(shot.image for shot in maker.judge.shots))


def photo_floor(trainer: Trainer, cap: int | None, progress: Progress = silent) -> Floor:
    """The paper's protocol: train at a cap, then prune by opacity to each budget and fine-tune.

    The default cap is one splat for each pixel of a photo.
    """
    shots, painter, points = trainer.dataset.held_out, trainer.painter, []
    cap = cap or min(shots[0].image.size // 4, _MOST_CAP)
    counts, steps = ladder(cap, 8), max(1, round(_FINE_TUNING * trainer.steps_for(cap)))
    full = trainer.train(*trainer.start(cap), None, span(progress, 0, 0.7))
    for index, count in enumerate(counts):
        step = nth(span(progress, 0.7, 1), index, len(counts))
        rows = trainer.pruned(full, count, steps, step) if count < len(full) else full
        points.append(_point(count, mean_psnr(painter, rows, shots), rows, shots, painter))
    return Floor(points, cap, colour_floor_constant(shot.image for shot in shots))


def _point(count: int, decibels: float, rows: np.ndarray | None, shots: Sequence[Shot], painter: Painter) -> Point:
    return Point(count, decibels, [] if rows is None else [certificate(painter, rows, shot) for shot in shots])
