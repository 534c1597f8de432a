"""What c means, and the threshold that gives it.

In a `merge` tree, c is the picture's expected squared error in units of 10^-4: c = 1 aims at 40 dB, and each doubling
costs 3 dB. One threshold in pixels cannot promise that, because the errors of all the nodes in a pixel add up. So the
threshold is chosen for each view, from a forecast of the errors of all the merges that each threshold would leave.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.device.base import Device, DeviceArray
from budgeted_gs.scene import Filter
from budgeted_gs.schedule.choice import Choice, Reading, Sizes
from budgeted_gs.schedule.pages import VisiblePages
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_kernels import choosing
from budgeted_kernels.choosing import Knot

# The c of a unit of forecast error on a pixel, and the power of the threshold that it varies with. The power is not 0
# because the errors of many small merges do not simply add. Fitted by benchmarks/constants.py.
ERROR_MODELS: dict[Filter, tuple[float, float]] = {"area": (27.0, -0.1), "classic": (51.0, -0.15)}
_FITTED_THRESHOLDS = 0.25, 4.0

# A ranking that stops short is wasted, and one that goes too deep reads more than it needs.
_LEAST_MARGIN, _MOST_MARGIN, _RETRY_MARGIN = 1.03, 1.25, 1.15
_MOST_ATTEMPTS = 6


@dataclass(frozen=True)
class Goal:
    c: float
    budget: float = math.inf
    least: float = 0.0  # threshold
    steadying: float = 1.0  # a threshold that the budget sets is raised by this factor


class DetailSearch:
    """Ranks as deep as the forecast says, and deeper if a budget turns out to have room. That affects only speed."""

    def __init__(self, scheduler: Scheduler, device: Device) -> None:
        self._scheduler, self._device = scheduler, device
        self._weights = {name: device.upload(_weights(*model)) for name, model in ERROR_MODELS.items()}
        self._forecast_ratio, self._margin = 1.0, _MOST_MARGIN

    @property
    def depth(self) -> float:
        """The forecast size that a ranking goes down to, as a multiple of the budget."""
        return self._forecast_ratio * self._margin

    def foresee(self, views: Sequence[VisiblePages], goal: Goal, guess: Sizes | None = None) -> Choice:
        """From the forecast alone, so the budget is met only roughly."""
        return self._start(views, self._forecast(views, goal), goal, goal.least, goal.budget, guess)

    def find(
        self,
        views: Sequence[VisiblePages],
        goal: Goal,
        guess: Sizes | None = None,
        limit: Callable[[Choice], float] = lambda choice: 0.0,
    ) -> Choice:
        """The coarsest cut that keeps the error within c, made coarser to fit the budget.

        `limit` gives the least threshold that may be ranked, for a choice's floor. A guess is left to `confirm`.
        """
        forecast, least = self._forecast(views, goal), goal.least
        for attempt in itertools.count():
            size = goal.budget * self.depth * _RETRY_MARGIN ** (attempt * attempt)
            choice = self._start(views, forecast, goal, least, size if attempt < _MOST_ATTEMPTS else math.inf, guess)
            if not guess and (limited := limit(choice)):
                least = max(least, float(choosing.rounded_up(limited)))
                choice = self._start(views, forecast, goal, least, math.inf, guess)
            if goal.budget < math.inf and (guess or self._may_bind(views, choice, goal)):
                counts = self._scheduler.cut_sizes(views, choice)
                arguments = (
                    float(goal.c),
                    int(min(goal.budget, 2**31 - 1)),
                    goal.steadying,
                    choice.levels,
                    choice.tallies,
                )
                self._device.launch(choosing.meet_budget, 1, counts, forecast, *arguments)
            if guess or self.confirm(choice.read(), goal):
                break
        return choice

    def confirm(self, reading: Reading, goal: Goal) -> bool:
        """Whether the ranking went deep enough. It also learns how far the forecast was off."""
        if reading.size_at_floor < 0 or reading.floor <= reading.lowest:
            return True
        ratio = min(max(reading.forecast_size / max(reading.size_at_floor, 1), 0.1), 10)
        miss = max(ratio / self._forecast_ratio, self._forecast_ratio / ratio)
        self._forecast_ratio, self._margin = ratio, min(max(_LEAST_MARGIN * miss, self._margin**0.8), _MOST_MARGIN)
        return reading.size_at_floor > goal.budget

    def _may_bind(self, views: Sequence[VisiblePages], choice: Choice, goal: Goal) -> bool:
        reading = choice.read()
        return reading.floor > reading.lowest or self._scheduler.candidates(views, choice) > goal.budget

    def _forecast(self, views: Sequence[VisiblePages], goal: Goal) -> DeviceArray:
        self._device.zero(forecast := self._device.xp.empty((choosing.KNOTS, Knot.WIDTH), np.float32))
        for pages in views if goal.c or goal.least or goal.budget < math.inf else ():
            pages.add_forecast(forecast)
        return forecast

    def _start(
        self,
        views: Sequence[VisiblePages],
        forecast: DeviceArray,
        goal: Goal,
        least: float,
        size: float,
        guess: Sizes | None,
    ) -> Choice:
        choice, weights = Choice(self._device, guess), self._weights[views[0].view.strictest_filter]
        aims = (min(float(aim), 1e30) for aim in (goal.c, least, size, goal.steadying))
        self._device.launch(choosing.choose_floor, 1, forecast, weights, *aims, choice.levels, choice.tallies)
        return choice


def _weights(weight: float, power: float) -> np.ndarray:
    knots = np.exp2(choosing.FIRST_KNOT + np.arange(choosing.KNOTS))
    return (weight * knots.clip(*_FITTED_THRESHOLDS) ** power).astype(np.float32)
