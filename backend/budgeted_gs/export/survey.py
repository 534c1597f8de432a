"""The one pass over the views: what each splat adds to them, and the pictures that tiers are then fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from budgeted_gs.export.spool import Parked, Spool
from budgeted_gs.export.views import WeightedView
from budgeted_gs.fit.optimiser import Shot
from budgeted_gs.fit.painter import Painter
from budgeted_gs.progress import Progress
from budgeted_kernels.fit.tiers import Seen, add_view


@dataclass(frozen=True)
class ParkedShots(Sequence[Shot]):
    views: Sequence[WeightedView]
    images: Sequence[Parked]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        return Shot(self.views[index].camera, self.images[index].load(), self.views[index].weight)


def survey(
    painter: Painter, rows: np.ndarray, own: int, views: Sequence[WeightedView], spool: Spool | None, progress: Progress
) -> tuple[np.ndarray, ParkedShots]:
    """What is seen of the first `own` rows, a `Seen` for each, and with a spool the pictures."""
    device, images = painter.device, []
    on_device, seen = device.upload(rows), device.xp.zeros((own, Seen.WIDTH), np.float32)
    for index, (camera, weight) in enumerate(views):
        progress("Finding what is seen", index / len(views))
        rgba, weights = painter.weigh(on_device, camera)
        device.launch(add_view, len(weights), *painter.projection, weights, weight, seen)
        if spool:
            images.append(spool.park(painter.bytes_of(rgba)))
    painter.release()
    return device.download(seen), ParkedShots(views, images)
