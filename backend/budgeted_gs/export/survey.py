"""The one pass over the views: what each splat adds to them, and the pictures that tiers are then fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from budgeted_gs.export.views import WeightedView
from budgeted_gs.fit.optimiser import Shot
from budgeted_gs.fit.painter import Painter
from budgeted_gs.fit.runs import Runs
from budgeted_gs.progress import Progress
from budgeted_gs.spool import Loadable
from budgeted_kernels.fit.tiers import Seen, add_view

_LEAST_COVERED = 0.02


@dataclass(frozen=True)
class ParkedShots(Sequence[Shot]):
    views: Sequence[WeightedView]
    images: Sequence[Loadable]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        camera, weight, window = self.views[index]
        return Shot(camera, self.images[index].load(), weight, window)


def survey(
    painter: Painter,
    rows: np.ndarray,
    own: int,
    guides: Sequence[WeightedView],
    held_out: Sequence[WeightedView],
    keep: Callable[[int, np.ndarray], None] | None,
    progress: Progress,
) -> np.ndarray:
    """What the guides see of the first `own` rows, a `Seen` for each. Every view's picture goes to `keep`, in turn."""
    device, views, runs = painter.device, [*guides, *held_out], Runs(rows)
    on_device, seen = device.upload(rows), device.xp.zeros((own, Seen.WIDTH), np.float32)
    for index, (camera, weight, window) in enumerate(views):
        progress("Finding what is seen", index / len(views))
        rgba, weights = painter.weigh(on_device, camera, window, runs)
        if index < len(guides):
            device.launch(
                add_view, len(weights), *painter.projection, weights, weight, window.scale if window else 1.0, seen
            )
        if keep:
            keep(index, painter.bytes_of(rgba))
    painter.release()
    return device.download(seen)


def shows_something(picture: np.ndarray) -> bool:
    """An empty view is perfect in any tier, and says nothing."""
    return bool(picture[..., 3].mean() > 255 * _LEAST_COVERED)
