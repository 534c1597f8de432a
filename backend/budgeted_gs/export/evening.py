"""Evening out the luck of a survey's few views.

Which places a view happened to pass close by is mostly chance, and it would decide where a tier is finest. How large a
place is in the frame needs no drawing, so that is found for a crowd of cameras, and the drawn views say what is hidden.
"""

from collections.abc import Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.placement.taken import framed
from budgeted_kernels.fit.tiers import Seen

_PLACES, _LEAST_RUN = 16_000, 64  # one splat stands for each run of splats


def even_out(seen: np.ndarray, positions: np.ndarray, crowd: Sequence[Camera], views: float) -> None:
    """Takes the geometric mean of what was `seen`, in views of that total weight, and what the crowd would see.

    The crowd's alone is worse indoors, where the views from afar are the hidden ones. `positions` follow the tree.
    """
    run = max(len(positions) // _PLACES, _LEAST_RUN)
    places = positions[::run].astype(np.float64)
    frames, pixels = np.zeros((2, len(places)))
    for camera in crowd:
        depths = framed(camera, places)[1]
        is_in = (depths > max(camera.near, 0)) & (depths < camera.far)
        frames += is_in
        pixels[is_in] += (camera.fx / (depths[is_in] if camera.model == "perspective" else 1)) ** 2
    unhidden = seen[:, Seen.shown] / np.maximum(seen[:, Seen.framed], 1e-30)
    for field, sums in (Seen.exposure, pixels), (Seen.shown, frames):
        expected = unhidden * np.repeat((sums * views / len(crowd)).astype(np.float32), run)[: len(seen)]
        seen[:, field] = np.where(expected > 0, np.sqrt(seen[:, field]) * np.sqrt(expected), seen[:, field])
