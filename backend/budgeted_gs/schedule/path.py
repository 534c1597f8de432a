"""Steadying c along a camera path. A frame's c depends on its neighbours' cameras, never on what was drawn before."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.scene import NEIGHBOUR_FRAMES, Instance

_RADIUS = NEIGHBOUR_FRAMES // 2
_CUT_TURN = math.cos(math.radians(15))  # from one frame to the next
_CUT_STEP = 0.15  # of the distance to the scene, likewise


def same_shot(
    camera: Camera, neighbours: Sequence[tuple[int, Camera]], instances: Sequence[Instance]
) -> dict[int, Camera]:
    """The cameras, by frames away, that this one reaches with no jump. Unrelated stills have none."""
    given, shot = dict(neighbours), {0: camera}
    centres = [instance.transform[:3] @ [*instance.tree.body_bounds.mean(axis=0), 1] for instance in instances]
    distance = min(float(np.linalg.norm(centre - camera.position)) for centre in centres)
    for step in (-1, 1):
        for offset in range(step, step * (NEIGHBOUR_FRAMES + 1), step):
            before, after = shot[offset - step], given.get(offset)
            if (
                after is None
                or (after.width, after.height, after.model) != (camera.width, camera.height, camera.model)
                or before.camera_to_world[:3, 2] @ after.camera_to_world[:3, 2] < _CUT_TURN
                or np.linalg.norm(after.position - before.position) > _CUT_STEP * distance
            ):
                break
            shot[offset] = after
    return shot


def steadied(shot: Mapping[int, Camera], fit: Callable[[Camera], float]) -> float:
    """A running mean of a running maximum: smooth, and never under what this frame's own budget needs."""
    fitted = {offset: fit(camera) for offset, camera in sorted(shot.items(), key=lambda item: -abs(item[0]))}
    peaks = [
        max(c for offset, c in fitted.items() if abs(offset - centre) <= _RADIUS)
        for centre in sorted(fitted)
        if abs(centre) <= _RADIUS
    ]
    return max(float(np.mean(peaks)), fitted[0])
