"""A measured curve of error against splat count, and what the paper reads from it."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.export.plot import Series, quality_plot
from budgeted_gs.files import atomic_write
from budgeted_gs.train.bounds import Certificate

LAW = -0.5
_WINDOW = 3
_CLEAR_KNEE = 1.25  # times as steep as the curve's last window
_INTACT = math.log10(0.8)


@dataclass(frozen=True)
class Point:
    splats: int
    psnr: float  # the mean over held-out views
    certificates: list[Certificate]  # one for each view; none if the splats do not fit in memory together

    @property
    def error(self) -> float:
        """The geometric mean of the views' mean squared errors."""
        return 10 ** (-self.psnr / 10)


@dataclass(frozen=True)
class Floor:
    """Slopes are of the logarithm of the mean squared error against that of the count."""

    points: list[Point]  # by rising count
    full: int  # splats in the capture, or at the training cap
    colour_constant: float

    @cached_property
    def _logs(self) -> np.ndarray:
        return np.log10([(point.splats, point.error) for point in self.points]).T

    @property
    def chord_slope(self) -> float:
        counts, errors = self._logs
        return float((errors[-1] - errors[0]) / (counts[-1] - counts[0]))

    @cached_property
    def window_slopes(self) -> list[float]:
        counts, errors = np.lib.stride_tricks.sliding_window_view(self._logs, _WINDOW, axis=1)
        return [float(np.polyfit(x, y, 1)[0]) for x, y in zip(counts, errors, strict=True)]

    @property
    def knee(self) -> int:
        """The middle of the steepest window."""
        return self.points[int(np.argmin(self.window_slopes)) + _WINDOW // 2].splats

    @property
    def knee_is_clear(self) -> bool:
        """The curve steepens up to it, and flattens after it."""
        slopes = self.window_slopes
        return 0 < int(np.argmin(slopes)) < len(slopes) - 1 and min(slopes) < _CLEAR_KNEE * min(slopes[-1], 0)

    @property
    def notes(self) -> list[str]:
        if self.knee_is_clear:
            return []
        place = {0: "at its start", len(self.window_slopes) - 1: "at its end"}.get(int(np.argmin(self.window_slopes)))
        return [f"The curve has no clear knee: it is {f'steepest {place}' if place else 'nearly straight'}"]

    def budget_for(self, decibels: float) -> int | None:
        """The smallest count that reaches a quality, between the ladder's rungs. None if no rung does."""
        best = np.maximum.accumulate([point.psnr for point in self.points])
        return math.ceil(10 ** np.interp(decibels, best, self._logs[0]) - 1e-6) if decibels <= best[-1] else None

    def colour_floor(self, splats: int) -> float:
        return self.colour_constant * splats ** (-2 / 3)

    def as_json(self) -> dict[str, Any]:
        counts, errors = self._logs
        slope, offset = np.polyfit(counts, errors, 1)
        residuals = errors - (slope * counts + offset)
        return {
            "points": [self._point_facts(point) for point in self.points],
            "law_slope": LAW,
            "chord_slope": self.chord_slope,
            "fitted_slope": float(slope),
            "r_squared": float(1 - residuals.var() / max(errors.var(), 1e-30)),
            "window_slopes": self.window_slopes,
            "steepest_window_slope": min(self.window_slopes),
            "knee": self.knee,
            "knee_is_clear": self.knee_is_clear,
            "full_splats": self.full,
            "waste_ratio": self.knee / self.full,
            "floor_is_intact": bool(residuals.min() >= _INTACT),
            "deepest_crossing": float(residuals.min()),
            "notes": self.notes,
        }

    def write(self, directory: Path, overwrite: bool = False, **more: Any) -> tuple[Path, Path]:
        """The facts, with any `more`, and the plot."""
        paths = floor_paths(directory, overwrite)
        texts = json.dumps({**self.as_json(), **more}, indent=2), self._plot()
        for path, text in zip(paths, texts, strict=True):
            with atomic_write(path) as file:
                file.write(text.encode())
        return paths

    def _point_facts(self, point: Point) -> dict[str, Any]:
        facts: dict[str, Any] = {"splats": point.splats, "psnr": point.psnr, "error": point.error}
        facts |= {"colour_floor": self.colour_floor(point.splats), "certificate": None}
        if views := point.certificates:
            facts["certificate"] = {
                "holds": all(view.dual <= view.cost * 1.001 + 1e-7 for view in views),
                "tightness": float(np.mean([view.dual / max(view.cost, 1e-12) for view in views])),
                "error_bound": float(np.mean([max(view.dual - view.variance, 0) for view in views])),
                "views": [view._asdict() for view in views],
            }
        return facts

    def _plot(self) -> str:
        measured = [(point.splats, point.psnr) for point in self.points]
        knee, ends = next(point for point in measured if point[0] == self.knee), (measured[0][0], measured[-1][0])
        law = [(count, knee[1] - 10 * LAW * math.log10(count / knee[0])) for count in ends]
        colours = [(count, -10 * math.log10(self.colour_floor(count))) for count in ends]
        return quality_plot(
            [
                Series(f"Measured, chord {self.chord_slope:.2f}", measured, "#1c63b8"),
                Series("The -1/2 law", law, "#777", dots=False),
                Series("Colour floor", colours, "#2b8a3e", dots=False),
                Series("Knee" if self.knee_is_clear else "Steepest; no clear knee", [knee], "#d9480f", line=False),
            ]
        )


def floor_paths(directory: Path, overwrite: bool) -> tuple[Path, Path]:
    """Refuses to name files that must not be replaced."""
    paths = directory / "floor.json", directory / "floor.svg"
    for path in paths:
        if path.exists() and not overwrite:
            raise FileError(path, "already exists, and overwriting is off")
    return paths
