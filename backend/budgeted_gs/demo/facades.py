"""Walls with windows. A wall is split into panels that never overlap, since overlapping splats sort badly."""

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.demo.plan import FLOOR, SHOP_FLOOR, Building, Colour
from budgeted_gs.demo.surfaces import Material, Panels

_GLASS = Material((0.18, 0.26, 0.34), gloss=0.6, grain=0.03, cell=(0.9, 1.0))
_TRIM = Material((0.94, 0.93, 0.89), grain=0.0, cell=(1.1, 1.1))
_IRON = Material((0.17, 0.18, 0.20), grain=0.0)
_SIGNS = np.array([(0.66, 0.15, 0.14), (0.10, 0.38, 0.30), (0.14, 0.25, 0.48), (0.90, 0.66, 0.18), (0.2, 0.2, 0.22)])
_UP = np.array([0.0, 0.0, 1.0])


class Wall:
    """Runs from `start` to `end`, left to right as seen from outside."""

    def __init__(self, panels: Panels, start: tuple[float, float], end: tuple[float, float]) -> None:
        self._panels = panels
        self.start = np.array([*start, 0.0])
        self.length = abs(end[0] - start[0]) + abs(end[1] - start[1])
        self.along = (np.array([*end, 0.0]) - self.start) / self.length
        self.outward = np.array([self.along[1], -self.along[0], 0.0])

    def grid(
        self,
        lefts: ArrayLike,
        width: ArrayLike,
        bottoms: ArrayLike,
        height: float,
        material: Material,
        *,
        proud: float = 0.0,
        lean: float = 0.0,
        colours: np.ndarray | None = None,
    ) -> None:
        """A panel at each left edge and bottom. Its foot stands `proud` of the wall and its top `lean` further back."""
        corners = np.reshape(lefts, (1, -1, 1)) * self.along + np.reshape(bottoms, (-1, 1, 1)) * _UP
        corners += self.start + proud * self.outward
        u, v = np.reshape(width, (-1, 1)) * self.along, height * _UP - lean * self.outward
        self._panels.add_many(corners, u, v, material, colours)

    def band(self, bottoms: ArrayLike, height: float, material: Material, proud: float = 0.0) -> None:
        self.grid(0, self.length, bottoms, height, material._replace(cell=(1.7, 0.8)), proud=proud)

    def openings(
        self, bottoms: np.ndarray, height: float, bay: float, share: float, piers: Material
    ) -> tuple[np.ndarray, float]:
        """Adds the piers of rows of openings. Returns the openings' left edges and their width."""
        bays = max(1, round((self.length - 0.4) / bay))
        pitch = (self.length - 0.4) / bays
        width = pitch * share
        lefts = 0.2 + (np.arange(bays) + (1 - share) / 2) * pitch
        pier_lefts = np.append(0, lefts + width)
        self.grid(pier_lefts, np.append(lefts, self.length) - pier_lefts, bottoms, height, piers)
        return lefts, width


def add_facade(wall: Wall, building: Building, hidden_below: float, detail: int, random: np.random.Generator) -> None:
    """At `detail` 0 a wall is one panel; 1 has windows; 2 also has their frames."""
    bottom = max(building.base, hidden_below)
    if bottom >= building.top:
        return
    masonry = Material(building.colour, grain=0.06 if building.style == "brick" else 0.02, cell=(0.8, 1.1))
    first = building.base + (SHOP_FLOOR if building.shops else 0)
    floors = first + FLOOR * np.arange(building.floors)
    floors = floors[floors >= bottom - 0.3]
    if not detail or not len(floors):
        wall.band(bottom, building.top - bottom, masonry)
        return
    if building.shops and not hidden_below:
        _shops(wall, _darker(building.colour, 0.8) if building.style != "glass" else (0.5, 0.5, 0.52), random)
        bottom = first
    if building.style == "glass":
        _curtain_wall(wall, building, floors, bottom, detail, random)
        return
    sill, height, bay, share = (1.1, 1.7, 3.4, 0.84) if building.style == "office" else (0.9, 1.8, 2.9, 0.46)
    sills = floors + sill
    wall.band(bottom, sills[0] - bottom, masonry)
    wall.band(sills[:-1] + height, FLOOR - height, masonry)
    wall.band(sills[-1] + height, building.top - 0.35 - sills[-1] - height, masonry)
    wall.band(building.top - 0.35, 0.35, _TRIM, proud=0.15)
    lefts, width = wall.openings(sills, height, bay, share, masonry)
    panes = np.multiply(_GLASS.colour, random.uniform(0.7, 1.35, (len(sills), len(lefts), 1)))
    panes[random.random(panes.shape[:2]) < 0.1] = 0.52, 0.50, 0.44  # drawn blinds
    wall.grid(lefts, width, sills, height, _GLASS, colours=panes)
    if detail > 1:
        _frames(wall, lefts, width, sills, height, _IRON if building.style == "office" else _TRIM)
        if building.style == "plaster" and building.shops and not hidden_below and random.random() < 0.6:
            _balconies(wall, lefts[::2] - 0.35, width + 0.7, floors + 0.5)


def _darker(colour: Colour, factor: float) -> Colour:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


def _frames(wall: Wall, lefts: np.ndarray, width: float, sills: np.ndarray, height: float, frame: Material) -> None:
    wall.grid(lefts - 0.1, width + 0.2, sills - 0.14, 0.14, frame, proud=0.22)
    wall.grid(lefts - 0.05, width + 0.1, sills + height, 0.1, frame, proud=0.16)
    wall.grid(np.add.outer(lefts, (-0.04, width / 2 - 0.03, width - 0.03)), 0.07, sills, height, frame, proud=0.14)


def _balconies(wall: Wall, lefts: np.ndarray, width: float, floors: np.ndarray) -> None:
    wall.grid(lefts, width, floors, 0.02, _TRIM, proud=0.8, lean=0.8)
    wall.grid(lefts, width, floors - 0.14, 0.14, _TRIM, proud=0.8)
    wall.grid(lefts, width, floors + 0.9, 0.05, _IRON, proud=0.8)
    wall.grid(np.add.outer(lefts, np.linspace(0, width, 9)), 0.025, floors, 0.9, _IRON, proud=0.8)


def _curtain_wall(
    wall: Wall, building: Building, floors: np.ndarray, bottom: float, detail: int, random: np.random.Generator
) -> None:
    glass = Material(building.colour, gloss=1.0, grain=0.05, cell=(1.2, 1.2))
    spandrel = glass._replace(colour=_darker(building.colour, 0.62), gloss=0.6)
    metal = Material((0.76, 0.79, 0.82), grain=0.0, cell=(1.0, 1.8))
    bays = max(1, round(wall.length / 2.2))
    edges = np.linspace(0, wall.length, bays + 1)
    height_tint = 0.85 + 0.3 * np.minimum(floors / 70, 1)[:, None, None]
    panes = np.multiply(glass.colour, random.uniform(0.9, 1.12, (len(floors), bays, 1)) * height_tint)
    wall.band(bottom, floors[0] + 0.7 - bottom, spandrel)
    wall.band(floors[1:], 0.7, spandrel)
    wall.grid(edges[:-1], edges[1], floors + 0.7, FLOOR - 0.7, glass, colours=panes)
    wall.band(floors[-1] + FLOOR, building.top - floors[-1] - FLOOR, metal)
    wall.grid(edges - 0.06, 0.12, bottom, building.top - bottom, metal, proud=0.25)
    if detail > 1:
        wall.band(floors + 0.66, 0.07, metal, proud=0.2)


def _shops(wall: Wall, colour: Colour, random: np.random.Generator) -> None:
    stone = Material(colour, cell=(0.6, 0.9))
    wall.band(0, 0.5, stone)
    wall.band(3.0, SHOP_FLOOR - 3.0, stone)
    lefts, width = wall.openings(np.array([0.5]), 2.5, 3.8, 0.78, stone)
    windows = np.multiply((0.42, 0.38, 0.31), random.uniform(0.6, 1.5, (1, len(lefts), 1)))
    wall.grid(lefts, width, 0.5, 2.5, _GLASS._replace(cell=(0.7, 0.8), grain=0.25), colours=windows)
    wall.grid(np.add.outer(lefts, (0, width / 3, width - 0.08)), 0.08, 0.5, 2.5, _IRON, proud=0.15)
    sign = _SIGNS[random.integers(len(_SIGNS))]
    if random.random() < 0.5:
        stripes = np.add.outer(lefts, np.arange(7) * width / 7).ravel()
        colours = np.tile([sign, _TRIM.colour] * 3 + [sign], (len(lefts), 1))
        wall.grid(stripes, width / 7, 2.6, 0.7, _TRIM._replace(cell=(0.5, 0.6)), proud=1.3, lean=1.2, colours=colours)
    else:
        wall.grid(lefts, width, 3.1, 0.6, _TRIM._replace(cell=(0.8, 0.5)), proud=0.3, colours=sign)
