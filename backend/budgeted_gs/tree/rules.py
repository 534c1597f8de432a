"""How merges are priced and made. benchmarks/constants.py fits the tree's rules."""

from typing import NamedTuple

import numpy as np

from budgeted_kernels.moments import RulesRow


class MergeRules(NamedTuple):
    judging_blur: float  # at which a merge is judged, as a share of the pair's spread
    plain_contrast: float  # the squared colour distance from a splat to what lies behind it,
    texture_contrast: float  # plus this much of the distance to its neighbours
    order_error: float  # for overlapping splats of unlike colour, of which a view shows mostly the nearer
    saturation: float  # how much a node's own optical depth hides of its error
    open_contrast: float  # more contrast, for a splat whose neighbours are sparse
    lean: float  # above 1, a merge keeps closer to the shape of the heavier splat
    nearness: float  # how much a near partner is preferred to one that is only cheap

    def row(self, grain: float) -> np.ndarray:
        """A `RulesRow`. Splats weigh what they do when dilated by the length `grain`."""
        row = np.empty(RulesRow.WIDTH, np.float32)
        for name, value in {**self._asdict(), "grain_area": grain**2}.items():
            row[getattr(RulesRow, name)] = value
        return row


TREE_RULES = MergeRules(0.0015, 0.02, 0.5, 0.05, 0.55, 0.1, 1.05, 0.3)
# A tier is drawn with the classic filter. Its masses are scaled by importance, so they say nothing of what is covered.
TIER_RULES = MergeRules(0.003, 0.2, 0.0, 0.15, 0.0, 0.0, 1.0, 0.25)
