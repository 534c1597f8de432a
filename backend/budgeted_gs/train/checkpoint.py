"""The whole state of a training run, in one file."""

import hashlib
import json
import re
import time
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.fit.optimiser import FitState

SECONDS_BETWEEN = 30.0
_STEPS_COLUMN = 6  # the file has one more column than a `Change` in Adam's moments: the count of steps, in `means`
_UNREADABLE = OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile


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
                return Stage(**json.loads(str(file["stage"]))), _state_from(file)
        except _UNREADABLE:
            return None

    def difference(self) -> str | None:
        """In words, if the file holds the work of another run."""
        try:
            with np.load(self.path) as file:
                theirs = str(file["key"])
        except _UNREADABLE:
            return None
        if theirs == self._key:
            return None
        (photos, budget, options), ours = theirs.split(", ", 2), self._key.split(", ", 2)
        settings = [one for one in re.findall(r"\w+=[^,)]+", options) if one not in re.findall(r"\w+=[^,)]+", ours[2])]
        named = ["other photos"] * (photos != ours[0]) + [f"budget={budget}"] * (budget != ours[1]) + settings
        return ", ".join(named).replace("=None", "=auto")

    def beside(self) -> "Checkpoint":
        """For the same run, in a file of its own."""
        digest = hashlib.sha256(self._key.encode()).hexdigest()[:8]
        return Checkpoint(self.path.with_name(f"{self.path.name}-{digest}"), self._key)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= SECONDS_BETWEEN

    def save(self, stage: Stage, state: FitState) -> None:
        with atomic_write(self.path) as file:
            np.savez(file, key=self._key, stage=json.dumps(asdict(stage)), **_arrays_of(state))
        self._saved = time.monotonic()


def _arrays_of(state: FitState) -> dict[str, Any]:
    means = np.insert(state.means, _STEPS_COLUMN, state.steps, axis=1)
    return {"rows": state.rows, "means": means, "squares": np.insert(state.squares, _STEPS_COLUMN, 0, axis=1)}


def _state_from(file: Any) -> FitState:
    means, squares = file["means"], file["squares"]
    steps = means[:, _STEPS_COLUMN].astype(np.int32)
    return FitState(file["rows"], np.delete(means, _STEPS_COLUMN, 1), np.delete(squares, _STEPS_COLUMN, 1), steps)
