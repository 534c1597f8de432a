"""Panoramas from where the meshes stand, as the light that falls on them."""

from collections.abc import Iterator

import numpy as np

from budgeted_gs.lighting.ambient import LUMINANCE
from budgeted_gs.lighting.lamps import smoothstep
from budgeted_gs.lighting.shadow_maps import Ball
from budgeted_gs.lighting.terms import MOST_PROBES

_WHITE = 5.0  # the radiance of what a photo shows as white. More would add noise, and little that shows
_KNEE = 0.85  # in display values
_APART = 0.1  # meshes share a probe if their centres lie within this share of the largest one's radius
_ONE_THING = 2  # a family is, if it is less than this many times as large as its largest mesh
_FAR_SMALLER = 0.1  # than the largest mesh, which may be a whole ground plane: these get probes of their own
_LEAST_HEIGHT = 0.2  # of a probe above the lowest of its meshes, as a share of their radius


def probe_places(boxes: np.ndarray, families: np.ndarray) -> Iterator[Ball]:
    """For the (n, 2, 3) boxes of meshes, with a number for those that share a parent. The largest comes first."""
    boxes = _wholes(boxes, families)
    is_small = _radii(boxes) < _FAR_SMALLER * _radii(boxes).max()
    groups = [group for group in (boxes[~is_small], boxes[is_small]) if len(group)]
    while len(groups) < MOST_PROBES:
        spreads = [np.ptp(group.mean(axis=1), axis=0) for group in groups]
        excess = [
            spread.max() / 2 - _APART * _radii(group).max() for spread, group in zip(spreads, groups, strict=True)
        ]
        if excess[widest := int(np.argmax(excess))] <= 0:
            break
        group = groups.pop(widest)
        along = group.mean(axis=1)[:, spreads[widest].argmax()]
        is_lower = along <= (along.min() + along.max()) / 2
        groups += [group[is_lower], group[~is_lower]]
    around = np.array([_box_around(group) for group in groups])
    for box, radius in sorted(zip(around, _radii(around).tolist(), strict=True), key=lambda pair: -pair[1]):
        centre = box.mean(axis=0)
        centre[2] = max(centre[2], box[0, 2] + _LEAST_HEIGHT * radius)
        yield centre, radius


def _box_around(boxes: np.ndarray) -> np.ndarray:
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def as_radiance(light: np.ndarray, display: np.ndarray, white: float) -> np.ndarray:
    """Skies and sunlit walls were brighter than photos can hold, so what is nearly white is raised toward `_WHITE`.

    `light` is the linear value of `display`, and `white` is that of white, which some view transforms put higher still.
    """
    share = smoothstep(_KNEE, 1, (display[..., :3] @ LUMINANCE) / np.maximum(display[..., 3], 1e-3))
    raised = light[..., :3] * (1 + (max(_WHITE / white, 1) - 1) * share * share)[..., None]
    return np.concatenate([np.minimum(raised, _WHITE * light[..., 3:]), light[..., 3:]], axis=-1)


def _wholes(boxes: np.ndarray, families: np.ndarray) -> np.ndarray:
    """One box for a car and its wheels, but not for all the cars under one parent."""
    order = np.argsort(families, kind="stable")
    wholes = []
    for parts in np.split(boxes[order], np.flatnonzero(np.diff(families[order])) + 1):
        whole = _box_around(parts)[None]
        wholes.append(whole if _radii(whole)[0] < _ONE_THING * _radii(parts).max() else parts)
    return np.concatenate(wholes)


def _radii(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1) / 2, 1e-6)
