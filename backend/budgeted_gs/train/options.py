"""What a training run can be asked for."""

from dataclasses import dataclass

from budgeted_gs.errors import BudgetedError

MOST_STEPS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    steps: int | None = None  # by default from the budget and the count of photos
    sh_degree: int = 3
    initial_fraction: float = 0.5  # of the budget, and at most 100k points
    refine_stop_fraction: float = 0.8  # of the steps: density control ends here, if the stop rule has not ended it
    longest_side: int = 1600  # pixels; larger photos are scaled down
    seed: int = 0
    overwrite: bool = False
    rasterizer: str = "auto"

    def __post_init__(self) -> None:
        ranges = {"steps": (1, MOST_STEPS), "sh_degree": (0, 3), "longest_side": (16, 16_384), "seed": (0, 2**32)}
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise BudgetedError(f"The {name.replace('_', ' ')} must be from {low} to {high:,}, not {value}")
        for name in "initial_fraction", "refine_stop_fraction":
            if not 0 < (value := getattr(self, name)) <= 1:
                raise BudgetedError(f"The {name.replace('_', ' ')} must be above 0 and at most 1, not {value}")

    def steps_for(self, budget: int, photos: int) -> int:
        return self.steps or max(min(round(5 * (budget / 50_000) ** 0.5) * 1000, 30_000), 30 * photos, 2000)
