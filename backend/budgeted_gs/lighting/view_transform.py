"""Undoing a view transform, such as AgX, so that a capture comes out of it with the colours that it went in with."""

from collections.abc import Callable

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.lighting.terms import LIGHT_STOPS
from budgeted_kernels.cpu_pixels import through_lattice

_SIDE = 33
_ROUNDS = 24
_DAMPING = 0.05
_LONGEST_STEP = 0.08
_PULL = 2e-3  # toward the first guess, which settles the colours that the transform cannot reach, or reaches twice


def inverted(shown: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`shown[r, g, b]` is the display colour of even steps of `light_at`.

    The result is a lattice for `undo`: the steps that show as each linear colour would with no transform but `encode`.
    """
    wanted = encode((np.indices((_SIDE,) * 3).reshape(3, -1).T / (_SIDE - 1)) ** 2)
    greys = np.maximum.accumulate(np.einsum("iiic->i", shown) / 3)
    rising = np.r_[True, np.diff(greys) > 1e-4]
    first = np.interp(wanted, greys[rising], np.linspace(0, 1, len(shown))[rising]).astype(np.float32)
    steps = first.copy()
    for _ in range(_ROUNDS):
        colours, slopes = _sample(shown, steps)
        normal = slopes @ slopes.swapaxes(1, 2) + np.float32(_DAMPING + _PULL) * np.eye(3, dtype=np.float32)
        downhill = slopes @ (wanted - colours)[..., None] + _PULL * (first - steps)[..., None]
        change = np.linalg.solve(normal, downhill)[..., 0]
        change *= np.minimum(1, _LONGEST_STEP / (np.abs(change).max(axis=1, keepdims=True) + 1e-9))
        steps = np.clip(steps + change, 0, 1)
    steps[0] = 0  # nothing must stay nothing
    return steps.astype(np.float32)


def undo(rgba: np.ndarray, inverse: np.ndarray) -> None:
    """In place, and on premultiplied light: a faint white haze must not become a share of a very bright one."""
    pixels, (darkest, brightest) = rgba.reshape(-1, 4), LIGHT_STOPS
    side = round(len(inverse) ** (1 / 3))
    cpu_device().launch(through_lattice, len(pixels), pixels, inverse, side, darkest, brightest, grain=1 << 14)


def _sample(lattice: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values between the lattice's points, and their slopes along each axis."""
    last = len(lattice) - 1
    cells = np.minimum(places * last, last - 1).astype(np.int32)
    x, y, z = (places * last - cells).astype(np.float32).T[..., None]
    firsts = np.ravel_multi_index(tuple(cells.T), lattice.shape[:3])
    offsets = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), lattice.shape[:3])
    corners = lattice.reshape(-1, 3).take(offsets[..., None] + firsts, axis=0)

    def between(pair: np.ndarray, share: np.ndarray) -> np.ndarray:
        return pair[0] + (pair[1] - pair[0]) * share

    face = between(corners, x)
    edge = between(face, y)
    slopes = between(between(corners[1] - corners[0], y), z), between(face[1] - face[0], z), edge[1] - edge[0]
    return between(edge, z), last * np.stack(slopes, axis=1)
