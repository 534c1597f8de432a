"""The whole state of a training run, in one file."""

import json
import time
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.fit.optimiser import FitState

SECONDS_BETWEEN = 30.0


@dataclass
class Stage:
    """How far a run has come."""

    budget: int
    step: int = 0
    frozen_at: int | None = None  # the step at which density control ended
    last_psnr: float | None = None  # at the stop rule's last check


class Checkpoint:
    """`key` stands for the photos and the settings. A file with another key is not resumed."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self._key, self._saved = path, key, time.monotonic()

    def load(self) -> tuple[Stage, FitState] | None:
        try:
            with np.load(self.path) as file:
                if file["key"] != self._key:
                    return None
                return Stage(**json.loads(str(file["stage"]))), FitState(file["rows"], file["means"], file["squares"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            return None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= SECONDS_BETWEEN

    def save(self, stage: Stage, state: FitState) -> None:
        with atomic_write(self.path) as file:
            np.savez(file, key=self._key, stage=json.dumps(asdict(stage)), **vars(state))
        self._saved = time.monotonic()
