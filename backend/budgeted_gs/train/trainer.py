"""Budget-centered training: the shared optimiser, with density control under a hard cap between its steps."""

import math
from dataclasses import replace

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.views import evenly
from budgeted_gs.fit.losses import PhotoLoss, ssim
from budgeted_gs.fit.optimiser import FitState, Optimiser, Tuning, mean_psnr
from budgeted_gs.fit.painter import Painter
from budgeted_gs.fit.rows import OPACITY
from budgeted_gs.progress import Progress
from budgeted_gs.splats import row_width
from budgeted_gs.train.checkpoint import Checkpoint, Stage
from budgeted_gs.train.dataset import Dataset
from budgeted_gs.train.density import controlled
from budgeted_gs.train.options import TrainOptions
from budgeted_gs.train.seeding import first_splats
from budgeted_kernels.fit.noise import jostle

TRAINING = Tuning(
    position=0.04, scale=0.015, rotation=0.01, opacity=0.05, colour=0.01, higher_sh=0.0005, decay_from=0.3
)
FINE_TUNING = replace(TRAINING, scale=0.025, decay_from=0.0)
STOP_RULE_DB = 0.5
_MOST_FIRST_SPLATS = 100_000
_ROUNDS = 90  # of density control in a whole run, if they are not then too short or too long
_GROWING = 0.35  # the share of density control's steps in which the count rises to the cap
_PRUNE_EVERY, _CHECKS = 5, 6
_OPACITY_COST, _SIZE_COST = 0.01, 1e-5  # of each splat's share of a photo's pixels
_NOISE = 0.5


class Trainer:
    def __init__(self, dataset: Dataset, options: TrainOptions, painter: Painter) -> None:
        self.dataset, self.painter, self._options = dataset, painter, options
        self._loss = PhotoLoss(painter.device, dataset.has_alpha)
        # The stop rule looks at training photos, so that the held-out ones steer nothing.
        self._probes = [dataset.training[index] for index in evenly(range(len(dataset.training)), 8)]

    def start(self, budget: int) -> tuple[Stage, FitState]:
        most = self.painter.device.free_memory() // (32 * row_width(self._options.sh_degree) + 300)
        if not 1 <= budget <= most:
            raise BudgetedError(f"Training can hold 1 to {most:,} splats in the memory that is free, not {budget:,}")
        count = min(math.ceil(self._options.initial_fraction * budget), _MOST_FIRST_SPLATS)
        random = np.random.default_rng(self._options.seed)
        return Stage(budget), FitState.fresh(first_splats(self.dataset, count, self._options.sh_degree, random))

    def train(self, stage: Stage, state: FitState, checkpoint: Checkpoint | None, progress: Progress) -> np.ndarray:
        """Returns rows of splats. A run that is resumed takes the same steps as one that was never stopped."""
        device, seed, steps = self.painter.device, self._options.seed, self.steps_for(stage.budget)
        optimiser = Optimiser(self.painter, self._loss, self._tuning(stage), state)
        normals = device.upload(np.random.default_rng(seed).standard_normal((65_521, 3), np.float32))
        resumed = stage.step
        for stage.step in optimiser.run(self.dataset.training, steps, first=resumed, seed=seed):
            if stage.frozen_at is None:
                random = np.random.default_rng([seed, stage.step])
                noise = normals, int(random.integers(len(normals))), _NOISE * (1 - stage.step / steps)
                device.launch(jostle, len(optimiser.rows), optimiser.rows, *noise, grain=65_536)
                self._control(stage, optimiser, random)
            if checkpoint and checkpoint.is_due:
                checkpoint.save(stage, optimiser.state)
            progress("Training", (stage.step - resumed) / (steps - resumed))
        return optimiser.state.rows

    def pruned(self, rows: np.ndarray, count: int, steps: int, progress: Progress) -> np.ndarray:
        """The paper's other route to a budget: keep the most opaque splats, and fine-tune them."""
        kept = rows[np.sort(np.argsort(-rows[OPACITY], kind="stable")[:count])]
        optimiser = Optimiser(self.painter, self._loss, FINE_TUNING, FitState.fresh(kept))
        for done in optimiser.run(self.dataset.training, steps, seed=self._options.seed):
            progress("Fine-tuning", done / steps)
        return optimiser.state.rows

    def steps_for(self, budget: int) -> int:
        return self._options.steps_for(budget, len(self.dataset.training))

    def training_psnr(self, rows: np.ndarray) -> float:
        return mean_psnr(self.painter, rows, self._probes)

    def held_out_quality(self, rows: np.ndarray) -> tuple[float, float]:
        """PSNR and SSIM."""
        painter, shots = self.painter, self.dataset.held_out
        on_device = painter.device.upload(rows)
        similarities = [ssim(painter.bytes_of(painter.draw(on_device, shot.camera)), shot.image) for shot in shots]
        return mean_psnr(painter, rows, shots), float(np.mean(similarities))

    def _control(self, stage: Stage, optimiser: Optimiser, random: np.random.Generator) -> None:
        steps = self.steps_for(stage.budget)
        interval = min(max(steps // _ROUNDS, 10), 200)
        turn, rest = divmod(stage.step, interval)
        if rest:
            return
        state, turns = optimiser.state, max(1, int(self._options.refine_stop_fraction * steps / interval))
        count, is_done = len(state.rows), turn >= turns
        if count == stage.budget and turn % max(turns // _CHECKS, 1) == 0:
            before, stage.last_psnr = stage.last_psnr, self.training_psnr(state.rows)
            is_done |= before is not None and stage.last_psnr - before < STOP_RULE_DB
        if not is_done or count < stage.budget:
            growth = (stage.budget / count) ** (1 / max(_GROWING * turns - turn, 1))
            count = min(math.ceil(count * growth), stage.budget)
            optimiser.state = controlled(state, count, turn % _PRUNE_EVERY == 0, random)
        if is_done:
            stage.frozen_at = stage.step
            optimiser.tuning = self._tuning(stage)

    def _tuning(self, stage: Stage) -> Tuning:
        """The costs make spare splats fade, so that they can be moved. Once none will be, they would only do harm."""
        if stage.frozen_at is not None:
            return TRAINING
        share = 3 * float(np.mean([camera.width * camera.height for camera in self.dataset.cameras])) / stage.budget
        return replace(TRAINING, opacity_cost=_OPACITY_COST * share, size_cost=_SIZE_COST * share)
