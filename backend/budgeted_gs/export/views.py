"""The views that steer an export, and those that are held back to judge it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.viewpoints import Viewpoints
from budgeted_gs.fit.painter import Window
from budgeted_gs.progress import Progress, span
from budgeted_gs.render.panorama import cube_faces

HELD_OUT = 8
_MOST_PIXELS = 1280 * 720
_ALL_SIDES, _ELSEWHERE, _CROWD = 10, 12, 300
_GUARD_SHARE = 0.02  # of the weight of all views: enough to keep what the others miss in shape

Item = TypeVar("Item")


class WeightedView(NamedTuple):
    camera: Camera
    weight: float = 1.0
    window: Window | None = None


@dataclass(frozen=True)
class Views:
    guides: list[WeightedView]
    held_out: list[Camera]
    origin: str  # in words, for the report
    crowd: Sequence[Camera] = ()  # many more like the guides, if those were chosen by chance


def choose_views(viewpoints: Viewpoints, cameras: Sequence[Camera], total: int, progress: Progress) -> Views:
    """About `total` guides. A few of slight weight look from elsewhere, so that a tier holds up from there too."""
    guards, crowd = viewpoints.all_sides(_ALL_SIDES), []
    if not cameras:
        total += total // 2 * viewpoints.is_indoors  # where each sees little, and so costs little
        chosen, held_out = _split_chosen(viewpoints.typical(total + HELD_OUT, progress))
        origin, crowd = "chosen from the capture", chosen + viewpoints.more(_CROWD)
    else:
        guards += viewpoints.typical(_ELSEWHERE, span(progress, 0, 0.3))
        given = [_fitted(face) for camera in evenly(cameras, total + HELD_OUT) for face in _faces(camera)]
        if not (given := list(filter(viewpoints.sees_capture, given))):
            raise BudgetedError(f"None of the cameras sees the capture: {viewpoints.why_unseen(cameras)}")
        if len(given) >= 3 * HELD_OUT:
            chosen, held_out = _split(evenly(given, total + HELD_OUT))
            origin = "taken from the cameras given"
        else:
            chosen, held_out = given, [viewpoints.near(camera) for camera in islice(cycle(given), HELD_OUT)]
            origin = "close to the cameras given"
        for camera in islice(cycle(chosen.copy()), max(total - len(chosen), 0)):
            progress("Choosing views", 0.3 + 0.7 * len(chosen) / total)
            chosen.append(viewpoints.near(camera))
    weight = _GUARD_SHARE * len(chosen) / len(guards)
    guides = [*map(WeightedView, chosen), *(WeightedView(guard, weight) for guard in guards)]
    return Views(guides, held_out, origin, crowd)


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _split(cameras: list[Camera]) -> tuple[list[Camera], list[Camera]]:
    held = {(2 * index + 1) * len(cameras) // (2 * HELD_OUT) for index in range(HELD_OUT)}
    return [camera for index, camera in enumerate(cameras) if index not in held], [cameras[i] for i in sorted(held)]


def _split_chosen(cameras: list[Camera]) -> tuple[list[Camera], list[Camera]]:
    """The last of each kind are held out. Their distances follow a sequence, and an even stride that fell in step with
    it would hold out only near views, or only far ones."""
    first_kind = sum(camera.name == cameras[0].name for camera in cameras)
    held = round(HELD_OUT * first_kind / len(cameras))
    before, after = first_kind - held, len(cameras) - (HELD_OUT - held)
    return cameras[:before] + cameras[first_kind:after], cameras[before:first_kind] + cameras[after:]


def _faces(camera: Camera) -> Sequence[Camera]:
    return cube_faces(camera) if camera.model == "equirectangular" else [camera]


def _fitted(camera: Camera) -> Camera:
    """A pinhole of a size that is quick to fit to."""
    shrink = min(1, math.sqrt(_MOST_PIXELS / (camera.width * camera.height)))
    size = (max(1, round(side * shrink)) for side in (camera.width, camera.height))
    return replace(camera.resized(*size), aperture_radius=0, name="")
