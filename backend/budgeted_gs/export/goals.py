"""Budgets as what a tier must meet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from budgeted_gs.budget import parse_budget
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.options import CutBudget

MOST_TIERS = 64


@dataclass(frozen=True)
class Goal:
    label: str  # as it goes into a file's name
    kind: Literal["count", "bytes", "quality"]
    amount: float
    cut: CutBudget | None = None  # its count is not known until the cut is measured

    @property
    def budget(self) -> str:
        return self.label.replace("pct", "%")


def goals_of(budgets: Sequence[str | CutBudget], splats: int) -> list[Goal]:
    """A budget that is listed twice gives one tier."""
    if isinstance(budgets, str) or not 0 < len(budgets) <= MOST_TIERS:
        raise BudgetedError(f"An export takes a list of 1 to {MOST_TIERS} budgets")
    goals: list[Goal] = []
    for budget in budgets:
        if isinstance(budget, CutBudget):
            earlier = sum(goal.cut is not None for goal in goals)
            goals.append(Goal(f"cut{earlier + 1}" if earlier else "cut", "count", 0, budget))
        elif (parsed := parse_budget(str(budget))).kind != "share":
            goals.append(Goal(parsed.label, parsed.kind, parsed.amount))
        elif count := math.floor(parsed.amount * splats * (1 + 1e-12)):
            goals.append(Goal(parsed.label, "count", count))
        else:
            raise BudgetedError(f"{budget} of {splats:,} splats is less than one splat")
    return list({goal.label: goal for goal in goals}.values())
