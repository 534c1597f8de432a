"""The paper's two ways to meet a budget by dropping splats."""

import numpy as np

from budgeted_gs.fit.redundancy import theta_pruning_order
from budgeted_kernels.fit.tiers import Seen


class Pruner:
    """Drops the splats with the lowest scores first."""

    def __init__(self, rows: np.ndarray, scores: np.ndarray) -> None:
        self._rows, self._order = rows, np.argsort(scores, kind="stable")
        self.costs = scores[self._order]

    def take(self, count: int) -> np.ndarray:
        return self._rows[np.sort(self._order[len(self._order) - count :])]

    @staticmethod
    def by_contribution(rows: np.ndarray, seen: np.ndarray) -> "Pruner":
        return Pruner(rows, seen[:, Seen.contribution])

    @staticmethod
    def by_theta(rows: np.ndarray) -> "Pruner":
        return Pruner(rows, theta_pruning_order(rows))
