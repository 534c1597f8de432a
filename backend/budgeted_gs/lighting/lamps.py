"""The light that a lamp sends to points, by Cycles' conventions."""

import numpy as np

from budgeted_gs.lighting.geometry import dots, unit
from budgeted_gs.lighting.terms import Lamp
from budgeted_kernels.cpu_shadows import FIRST_TARGETS

_TARGETS = 48
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def axes_of(lamp: Lamp) -> np.ndarray:
    """Rows of x, y and z. The last points back at the lamp."""
    return unit(np.array(lamp["to_world"])[:3, :3].T).astype(np.float32)


def position_of(lamp: Lamp) -> np.ndarray:
    return np.array(lamp["to_world"], np.float32)[:3, 3]


def irradiance(lamp: Lamp, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """As a multiple of the lamp's colour, with nothing in the way."""
    back = axes_of(lamp)[2]
    if lamp["kind"] == "SUN":
        return np.maximum(normals @ back, 0)
    offsets = position_of(lamp) - points
    toward = unit(offsets)
    arriving = np.maximum(dots(normals, toward), 0) / (dots(offsets, offsets) + max(lamp["half_size"]) ** 2 + 1e-12)
    if lamp["kind"] == "POINT":
        return arriving
    cosine = toward @ back
    if lamp["kind"] == "AREA":
        return arriving * np.maximum(cosine, 0)
    edge, fading = lamp["cone"]
    return arriving * smoothstep(edge, edge + (1 - edge) * fading + 1e-6, cosine)


def targets_on(lamp: Lamp) -> np.ndarray:
    """Points spread over the lamp, or directions over a sun. The first few reach its rim, to find soft edges."""
    x, y, back = axes_of(lamp)
    steps = np.arange(_TARGETS)
    turns = np.where(steps < FIRST_TARGETS, steps * 2 * np.pi / FIRST_TARGETS, steps * _GOLDEN_ANGLE)
    radii = np.sqrt((_TARGETS - np.maximum(steps, FIRST_TARGETS / 2) - 0.5) / _TARGETS)
    across, up = radii * np.cos(turns) * lamp["half_size"][0], radii * np.sin(turns) * lamp["half_size"][1]
    offsets = across[:, None] * x + up[:, None] * y
    if lamp["kind"] in ("POINT", "SPOT"):  # a ball, which looks as large from the side
        offsets += (np.sqrt(1 - radii**2) * np.where(steps % 2, 0.7, -0.7) * lamp["half_size"][0])[:, None] * back
    return (offsets if any(lamp["half_size"]) else offsets[:1]) + (back if lamp["kind"] == "SUN" else position_of(lamp))


def smoothstep(low: float | np.ndarray, high: float | np.ndarray, x: np.ndarray) -> np.ndarray:
    share = np.clip((x - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)
