"""From a photo set to a standard PLY."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.errors import BudgetedError, FileError
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.fit.rows import splats_of
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.metrics import psnr
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.splats import CaptureInfo
from budgeted_gs.spool import spool_in
from budgeted_gs.train.checkpoint import Checkpoint
from budgeted_gs.train.dataset import load_dataset
from budgeted_gs.train.floor import photo_floor
from budgeted_gs.train.options import TrainOptions
from budgeted_gs.train.trainer import Trainer

__all__ = ["CollapsedError", "TrainOptions", "Trained", "train"]

# The paper's collapses end at 8 to 15 dB on held-out photos, with the training loss converged as usual.
_COLLAPSED_DB, _COLLAPSED_GAP_DB = 16.0, 10.0


class CollapsedError(BudgetedError):
    """A run whose result does not show the scene."""


@dataclass(frozen=True)
class Trained:
    path: Path
    splats: int
    psnr: float  # on the held-out photos
    ssim: float
    steps: int
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "path": str(self.path)}


def train(
    dataset: str | Path,
    budget: int | None,
    output: str | Path,
    options: TrainOptions | None = None,
    *,
    progress: Progress = silent,
) -> Trained:
    """With no `budget`, the floor is measured first and its knee is taken.

    A checkpoint is kept beside the output until the run ends, and the same call resumes from it.
    """
    options, output = options or TrainOptions(), Path(output)
    if output.suffix.lower() != ".ply" or output.is_dir():
        raise FileError(output, "must be the name of a .ply file")
    if output.exists() and not options.overwrite:
        raise FileError(output, "already exists, and overwriting is off")
    painter = painter_for(options.rasterizer)
    with spool_in(output.parent) as spool:
        photos = load_dataset(Path(dataset), options.longest_side, spool, span(progress, 0, 0.02))
        if output.exists() and any(map(output.samefile, photos.sources)):
            raise FileError(output, "holds the photo set's points, and is never replaced")
        trainer, notes, begun = Trainer(photos, options, painter), list(photos.notes), 0.02
        key = repr((photos.fingerprint, budget, replace(options, overwrite=False, rasterizer="")))
        checkpoint = Checkpoint(output.with_name(f"{output.name}.checkpoint"), key)
        if (difference := checkpoint.difference()) is not None:
            held = f"holds an unfinished run with {difference}"
            if not options.overwrite:
                raise FileError(checkpoint.path, f"{held}; repeat that to resume it, or allow overwriting")
            notes.append(f"{checkpoint.path.name} {held}, and was kept")
            checkpoint = checkpoint.beside()
        if start := checkpoint.load():
            notes.append(f"Resumed from step {start[0].step:,}")
        else:
            if checkpoint.path.exists():
                notes.append("The checkpoint is damaged, so training began afresh")
            if budget is None:
                floor = photo_floor(trainer, None, span(progress, begun, begun := 0.75))
                budget = floor.knee
                notes += [f"The budget is the floor's knee, {budget:,} splats", *floor.notes]
            checkpoint.save(*(start := trainer.start(budget)))
        rows = trainer.train(*start, checkpoint, span(progress, begun, 0.99))

        rows = rows[np.isfinite(rows).all(axis=1)]
        decibels, similarity = trainer.held_out_quality(rows)
        if cause := _collapse(trainer, rows, decibels):
            checkpoint.path.unlink(missing_ok=True)
            raise CollapsedError(f"Training failed: {cause}. Check the cameras, or try another seed")
        write_ply(output, splats_of(rows), CaptureInfo(len(rows), options.sh_degree, origin=photos.origin))
        checkpoint.path.unlink(missing_ok=True)
    progress("Done", 1)
    return Trained(output, len(rows), decibels, similarity, start[0].step, notes)


def _collapse(trainer: Trainer, rows: np.ndarray, held_out: float) -> str | None:
    images = (shot.image for shot in trainer.dataset.held_out)
    flat = np.mean([psnr(np.broadcast_to(image.mean(axis=(0, 1)) / 255, image.shape), image) for image in images])
    if held_out <= flat:
        return f"held-out photos reach {held_out:.1f} dB, no better than a flat colour"
    if held_out < _COLLAPSED_DB and (fitted := trainer.training_psnr(rows)) > held_out + _COLLAPSED_GAP_DB:
        return f"it fits its photos to {fitted:.1f} dB, but held-out ones to only {held_out:.1f} dB"
    return None
