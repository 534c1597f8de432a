"""Flat coloured panels, and how they are cut into splats."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.demo.plan import Colour
from budgeted_gs.transforms import quaternions_of

Point = tuple[float, float, float]

_SPREAD = 0.64  # a splat's standard deviation over its cell's width: any less and holes show
_GRADING = 0.55  # how much narrower cells are at a panel's edges, which keeps those sharp
_THICKNESS = 0.01
_ROUGHNESS = 0.01  # so that no row of splats ties in depth, and every renderer sorts them alike


class Material(NamedTuple):
    colour: Colour
    gloss: float = 0.04  # how much of the sky it mirrors
    grain: float = 0.025  # how much its brightness varies from splat to splat
    cell: tuple[float, float] = (1.0, 1.0)  # splat spacing along the panel's two edges, relative to the block's


class Points(NamedTuple):
    """Splats that are not yet lit."""

    positions: np.ndarray
    scales: np.ndarray
    wxyz: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    gloss: np.ndarray


class Panels:
    """Collects rectangles. Each spans edges u and v from a corner and faces along u x v."""

    def __init__(self) -> None:
        self._singles: list[tuple[float, ...]] = []
        self._groups: list[np.ndarray] = []

    def add(self, corner: Point, u: Point, v: Point, material: Material, taper: float = 0.0) -> None:
        """`taper` is how much narrower the panel gets along v: 1 makes a triangle."""
        self._singles.append((*corner, *u, *v, *material.colour, material.gloss, material.grain, *material.cell, taper))

    def add_many(
        self, corners: np.ndarray, u: ArrayLike, v: ArrayLike, material: Material, colours: ArrayLike | None = None
    ) -> None:
        rows = np.empty((*corners.shape[:-1], 17), np.float32)
        rows[..., 0:3], rows[..., 3:6], rows[..., 6:9] = corners, u, v
        rows[..., 9:12] = material.colour if colours is None else colours
        rows[..., 12:] = material.gloss, material.grain, *material.cell, 0
        self._groups.append(rows.reshape(-1, 17))

    def floor(self, west: float, south: float, east: float, north: float, z: float, material: Material) -> None:
        self.add((west, south, z), (east - west, 0, 0), (0, north - south, 0), material)

    def box(self, low: Point, high: Point, sides: Material, top: Material | None = None) -> None:
        (west, south, bottom), (east, north, z) = low, high
        width, depth, up = east - west, north - south, (0, 0, z - bottom)
        self.add(low, (width, 0, 0), up, sides)
        self.add((east, south, bottom), (0, depth, 0), up, sides)
        self.add((east, north, bottom), (-width, 0, 0), up, sides)
        self.add((west, north, bottom), (0, -depth, 0), up, sides)
        self.floor(west, south, east, north, z, top or sides)

    def table(self) -> "PanelTable":
        return PanelTable(np.concatenate([np.array(self._singles, np.float32), *self._groups]))


class PanelTable:
    def __init__(self, rows: np.ndarray) -> None:
        lengths = np.linalg.norm(rows[:, 3:9].reshape(-1, 2, 3), axis=2)
        visible = (lengths > 1e-3).all(axis=1)
        self._rows, self._lengths = rows[visible], lengths[visible]

    def __len__(self) -> int:
        return len(self._rows)

    def largest(self, count: int) -> "PanelTable":
        return PanelTable(self._rows[np.argsort(-self._lengths.prod(axis=1), kind="stable")[:count]])

    def cut(self, most: int, random: np.random.Generator) -> Points:
        """As many splats as fit in `most`, which is at least the number of panels."""
        cells = self._cells(most)
        counts = cells[:, 0] * cells[:, 1]

        def each(values: np.ndarray) -> np.ndarray:
            return np.repeat(values, counts, axis=0)

        index = np.arange(counts.sum(), dtype=np.int32) - each((np.cumsum(counts) - counts).astype(np.int32))
        across = each(cells[:, 0])
        row = index // across
        u, width = _graded(index - row * across, across)
        v, height = _graded(row, each(cells[:, 1]))
        corner, edge_u, edge_v, colour, (gloss, grain, _, _, taper) = (
            *(self._rows[:, start : start + 3] for start in (0, 3, 6, 9)),
            self._rows[:, 12:].T,
        )
        narrowing = 1 - each(taper) * v
        u = 0.5 + (u - 0.5) * narrowing
        positions = each(corner) + each(edge_u) * u[:, None] + each(edge_v) * v[:, None]
        positions += (random.random(positions.shape, np.float32) - 0.5) * _ROUGHNESS
        scales = np.full_like(positions, _THICKNESS)
        scales[:, 0] = _SPREAD * width * narrowing * each(self._lengths[:, 0])
        scales[:, 1] = _SPREAD * height * each(self._lengths[:, 1])
        axis_u, axis_v = edge_u / self._lengths[:, :1], edge_v / self._lengths[:, 1:]
        normals = np.cross(axis_u, axis_v)
        x, y, z = positions.T
        stains = np.sin(0.53 * x + 2 * np.sin(0.31 * y + 0.4 * z)) * np.sin(0.47 * y + 0.6 * z + 2 * np.sin(0.23 * x))
        shade = 1 + each(grain) * (2 * random.random(len(u), np.float32) - 1 + stains)
        wxyz = quaternions_of(axis_u, axis_v, normals)
        return Points(positions, scales, each(wxyz), each(normals), each(colour) * shade[:, None], each(gloss))

    def _cells(self, most: int) -> np.ndarray:
        spans = self._lengths / self._rows[:, 14:16]
        # Without the stagger, a thousand like windows would all gain a row of cells at the same spacing.
        spans *= np.linspace(0.97, 1.03, len(spans), dtype=np.float32)[:, None]

        def at(spacing: float) -> np.ndarray:
            return np.maximum(np.rint(spans / np.float32(spacing)), 1).astype(np.int32)

        fine, coarse = 0.02, 200.0
        for _ in range(13):
            spacing = (fine * coarse) ** 0.5
            cells = at(spacing)
            too_many = (cells[:, 0] * cells[:, 1]).sum(dtype=np.int64) > most
            fine, coarse = (spacing, coarse) if too_many else (fine, spacing)
        return at(coarse)


def _graded(cell: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and width of a cell, as shares of the panel's edge."""
    step = 1 / cells.astype(np.float32)
    first = cell.astype(np.float32) * step
    start, stop = (t - _GRADING / (2 * np.pi) * np.sin(2 * np.pi * t) for t in (first, first + step))
    return (start + stop) / 2, stop - start
