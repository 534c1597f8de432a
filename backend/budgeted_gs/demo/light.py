"""Sun, shadows, sky light and reflections, baked into spherical harmonics as a real capture's are."""

import numpy as np

from budgeted_gs.demo.plan import PITCH, Plan
from budgeted_gs.demo.surfaces import Points
from budgeted_kernels.harmonics import SH_DC, band_1, band_2, band_3

_CELL = 0.5
TILE = round(PITCH / _CELL)
SHADOW_REACH = 2  # in blocks
_SUN_STEP = (1, -2)  # the sun's bearing, in whole cells, so that shadows sweep along the grid
_SUN_SLOPE = 0.92
_SUN = np.array([*_SUN_STEP, _SUN_SLOPE * np.hypot(*_SUN_STEP)], np.float32)
_SUN /= np.linalg.norm(_SUN)
_SUNLIGHT = np.array([1.16, 1.01, 0.78], np.float32)
_SKYLIGHT = np.array([0.37, 0.42, 0.53], np.float32)
_SKY = np.array([0.62, 0.76, 0.92], np.float32)


def height_tile(plan: Plan) -> np.ndarray:
    """The height of what casts shadows on a block, indexed by x and then y."""
    centres = (np.arange(TILE, dtype=np.float32) + 0.5) * _CELL
    heights = np.zeros((TILE, TILE), np.float32)
    for building in plan.buildings:
        west, south, east, north = (round(edge / _CELL) for edge in building[:4])
        # A sloping roof is lit by its slope alone, so it counts only as far as its eaves.
        part = heights[west:east, south:north]
        np.maximum(part, building.top - 0.3, out=part)
    for plant in plan.plants:
        reach = plant.radius**2 * 0.8 - (centres[:, None] - plant.x) ** 2 - (centres - plant.y) ** 2
        np.maximum(heights, np.where(reach > 0, plant.height + 0.5 * np.sqrt(np.abs(reach)), 0), out=heights)
    return heights


class Lighting:
    """The light on one block. `heights` also covers its neighbours, and the block starts at cell `corner`."""

    def __init__(self, heights: np.ndarray, corner: tuple[int, int]) -> None:
        shadow = heights.copy()
        for steps in 2 ** np.arange(7):
            dx, dy = steps * _SUN_STEP[0], -steps * _SUN_STEP[1]
            drop = np.float32(steps * _CELL * np.hypot(*_SUN_STEP) * _SUN_SLOPE)
            np.maximum(shadow[:-dx, dy:], shadow[dx:, :-dy] - drop, out=shadow[:-dx, dy:])
        margin = 32
        window = tuple(slice(start - margin, start + TILE + 2 * margin) for start in corner)
        self._offset = margin - 0.5
        self._shadow = shadow[window].copy()
        self._crowding = _blurred(np.minimum(heights[window], 14), 5)

    def harmonics(self, points: Points, sh_degree: int) -> np.ndarray:
        normals, gloss = points.normals, points.gloss[:, None]
        x, y, z = (points.positions + 0.6 * normals).T
        x, y = x / _CELL + self._offset, y / _CELL + self._offset
        sun = np.maximum(np.einsum("ij,j->i", normals, _SUN), 0) ** 0.7 * self._sunlit(x, y, z)
        crowding = self._crowding[np.rint(x).astype(np.intp), np.rint(y).astype(np.intp)]
        sky = (1 - np.clip((crowding - 0.6 * z) * 0.07, 0, 0.42)) * (0.92 + 0.12 * normals[:, 2] + 0.1 * normals[:, 0])
        light = (sun[:, None] * _SUNLIGHT + sky[:, None] * _SKYLIGHT) * 0.86
        colour = points.colours * light ** np.float32(1 / 2.2)
        mirrored = gloss * (0.6 + 0.4 * sun[:, None]) * (_SKY - 0.6 * colour)
        sh = np.empty((len(colour), (sh_degree + 1) ** 2, 3), np.float32)
        sh[:, 0] = (np.minimum(colour + 0.2 * mirrored, 1) - 0.5) / SH_DC
        if sh_degree:
            # Brightest from where the surface mirrors the sun's side of the sky.
            glint = _SUN - 2 * np.einsum("ij,j->i", normals, _SUN)[:, None] * normals
            np.einsum("kn,nc->nkc", _lobe(glint, sh_degree), mirrored, out=sh[:, 1:])
        return sh

    def _sunlit(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Tests the four nearest cells and blends the answers, which gives shadows smooth edges."""
        i, j = x.astype(np.intp), y.astype(np.intp)
        u, v = x - np.floor(x), y - np.floor(y)
        cell, stride = i * self._shadow.shape[1] + j, self._shadow.shape[1]
        a, b, c, d = (np.clip(z - self._shadow.take(cell + step) + 0.5, 0, 1) for step in (0, 1, stride, stride + 1))
        return (a + (b - a) * v) * (1 - u) + (c + (d - c) * v) * u


def _blurred(image: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(4):
        sums = np.cumsum(np.pad(image, ((radius + 1, radius), (0, 0)), "edge"), axis=0)
        image = ((sums[2 * radius + 1 :] - sums[: -2 * radius - 1]) / (2 * radius + 1)).T
    return image


def _lobe(direction: np.ndarray, sh_degree: int) -> np.ndarray:
    """Bands 1 and up of a soft highlight: the SH basis at its peak, weighted band by band."""
    x, y, z = np.ascontiguousarray(direction.T)
    bands = zip((0.85, 0.55, 0.3), (band_1, band_2, band_3)[:sh_degree], strict=False)
    return np.concatenate([weight * np.array(band(x, y, z)) for weight, band in bands])
