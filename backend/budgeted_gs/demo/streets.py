"""The ground of a block: roads with their markings and traffic, pavements, lawns and water."""

from itertools import pairwise

import numpy as np

from budgeted_gs.demo.plan import LOT_END, LOT_START, MIDDLE, PITCH, ROAD, Colour, Plan
from budgeted_gs.demo.surfaces import Material, Panels, Point

_KERB = 0.12
_ASPHALT = Material((0.33, 0.34, 0.36), grain=0.04, cell=(1.2, 1.2))
_PAINT = Material((0.95, 0.95, 0.92), grain=0.02)
_PAVING = Material((0.72, 0.70, 0.66), grain=0.035, cell=(1.2, 1.2))
_GRAVEL = Material((0.82, 0.75, 0.60), grain=0.04)
_GRASS = Material((0.42, 0.57, 0.25), grain=0.08, cell=(1.3, 1.3))
_WATER = Material((0.16, 0.38, 0.48), gloss=0.7, grain=0.07, cell=(1.8, 1.2))
_DARK = Material((0.11, 0.11, 0.12), grain=0.0, cell=(0.5, 0.9))
_LAMPS = Material((0.95, 0.16, 0.10), grain=0.0), Material((1.0, 0.98, 0.88), grain=0.0)
_CAR_PAINTS: list[Colour] = [
    *[(0.92, 0.92, 0.93), (0.72, 0.12, 0.11), (0.14, 0.28, 0.56), (0.62, 0.65, 0.68)],
    *[(0.15, 0.16, 0.18), (0.96, 0.76, 0.14), (0.88, 0.88, 0.86), (0.20, 0.42, 0.38)],
]


class _Road:
    """The stretch between two junctions, in its own terms: distance along it, and across it from one kerb."""

    def __init__(self, panels: Panels, runs_east: bool, offset: float) -> None:
        self._panels, self.runs_east, self._offset = panels, runs_east, offset

    def point(self, along: float, across: float, z: float) -> Point:
        return (along, across + self._offset, z) if self.runs_east else (across + self._offset, along, z)

    def strip(self, start: float, stop: float, left: float, right: float, material: Material, z: float = 0) -> None:
        cell = material.cell if self.runs_east else material.cell[::-1]
        low, high = self.point(start, left, z), self.point(stop, right, z)
        self._panels.floor(*low[:2], *high[:2], z, material._replace(cell=cell))

    def upright(self, along: float, left: float, right: float, bottom: float, top: float, material: Material) -> None:
        width = (0, right - left, 0) if self.runs_east else (right - left, 0, 0)
        self._panels.add(self.point(along, left, bottom), width, (0, 0, top - bottom), material)

    def box(self, low: Point, high: Point, sides: Material, top: Material | None = None) -> None:
        self._panels.box(self.point(*low), self.point(*high), sides, top)


def add_streets(
    panels: Panels, plan: Plan, closes: tuple[bool, bool], detail: int, random: np.random.Generator
) -> None:
    """`closes` says whether the block is the last to the east and to the north, and so has a road there too."""
    xs, ys = ([0.0, PITCH] if last else [0.0] for last in closes)
    for x in xs:
        for y in ys:
            panels.floor(x, y, x + ROAD, y + ROAD, 0, _ASPHALT)
    for road in [*(_Road(panels, True, y) for y in ys), *(_Road(panels, False, x) for x in xs)]:
        if detail:
            _marked_road(road)
            _traffic(road, random)
        else:
            road.strip(ROAD, PITCH, 0, ROAD, _ASPHALT)
    _pavements(panels, detail)
    if plan.kind == "park":
        _park(panels)
    elif plan.kind == "canal":
        _canal(panels, random)
    else:
        _yards(panels, plan)
    for plant in plan.plants if detail else ():
        r, bark = plant.radius * 0.06, Material((0.33, 0.26, 0.20), cell=(1.0, 0.9))
        panels.add((plant.x - r, plant.y, 0), (2 * r, 0, 0), (0, 0, plant.height), bark)
        panels.add((plant.x, plant.y - r, 0), (0, 2 * r, 0), (0, 0, plant.height), bark)


def _marked_road(road: _Road) -> None:
    asphalt, paint = _ASPHALT._replace(cell=(1.4, 0.85)), _PAINT._replace(cell=(0.9, 0.45))
    for start in (ROAD, PITCH - 3):
        for stripe, (left, right) in enumerate(pairwise(np.linspace(0, ROAD, 16).tolist())):
            road.strip(start, start + 3, left, right, paint if stripe % 2 else asphalt._replace(cell=paint.cell))
    start, stop, centre = ROAD + 3, PITCH - 3, ROAD / 2
    for left, right in ((0, 2.1), (2.25, centre - 0.11), (centre + 0.11, ROAD - 2.25), (ROAD - 2.1, ROAD)):
        road.strip(start, stop, left, right, asphalt)
    for left in (2.1, ROAD - 2.25):
        road.strip(start, stop, left, left + 0.15, paint, z=0.05)
    yellow = paint._replace(colour=(0.98, 0.82, 0.30))
    for dash, (near, far) in enumerate(pairwise(np.linspace(start, stop, 16).tolist())):
        road.strip(near, far, centre - 0.11, centre + 0.11, yellow if dash % 2 else asphalt, z=0.05 * (dash % 2))


def _traffic(road: _Road, random: np.random.Generator) -> None:
    for lane, busy in ((1.1, 0.4), (ROAD - 1.1, 0.4), (3.4, 0.08), (ROAD - 3.4, 0.08)):
        for along in np.arange(ROAD + 5.5, PITCH - 8, 6.0)[random.random(6) < busy].tolist():
            paint = Material(_CAR_PAINTS[random.integers(len(_CAR_PAINTS))], gloss=0.25, grain=0.0, cell=(0.6, 0.6))
            windows = Material((0.12, 0.16, 0.20), gloss=0.5, grain=0.0, cell=(0.6, 0.5))
            road.box(
                (along, lane - 0.82, 0.28), (along + 4.2, lane + 0.82, 0.86), paint._replace(cell=(0.6, 0.4)), paint
            )
            road.box((along + 1.0, lane - 0.7, 0.9), (along + 3.2, lane + 0.7, 1.4), windows, paint)
            for end, lamps in zip(
                (along - 0.1, along + 4.3), _LAMPS[:: 1 if (lane < ROAD / 2) == road.runs_east else -1], strict=True
            ):
                for side in (lane - 0.75, lane + 0.42):
                    road.upright(end, side, side + 0.33, 0.6, 0.76, lamps)
            for axle in (along + 0.5, along + 3.1):
                road.box((axle, lane - 0.9, 0.03), (axle + 0.6, lane + 0.9, 0.5), _DARK)


def _pavements(panels: Panels, detail: int) -> None:
    for road, (start, stop) in (
        (_Road(panels, True, 0), (ROAD, PITCH)),
        (_Road(panels, False, 0), (LOT_START, LOT_END)),
    ):
        paving = _PAVING._replace(cell=(1.3, 0.95))
        kerb = _PAVING._replace(colour=(0.84, 0.83, 0.80), cell=(1.2, 1.0))
        road.strip(start, stop, ROAD + 0.25, LOT_START, paving, _KERB)
        road.strip(start, stop, LOT_END, PITCH - 0.25, paving, _KERB)
        for across in (ROAD, PITCH - 0.25):
            road.box((ROAD, across, -0.05), (PITCH, across + 0.25, _KERB + 0.03), kerb._replace(cell=(1.5, 1.5)), kerb)
        for along, across, reach in ((23.6, ROAD + 0.5, -1.5), (42.4, PITCH - 0.6, 1.5)) if detail else ():
            road.box((along, across, 0), (along + 0.1, across + 0.1, 6.0), _DARK._replace(cell=(1.0, 1.2)))
            near, far = sorted((across, across + reach))
            road.box((along - 0.03, near, 6.0), (along + 0.13, far, 6.1), _DARK)


def _yards(panels: Panels, plan: Plan) -> None:
    """The part of the lot that no building covers."""
    grounded = [building for building in plan.buildings if not building.base]
    ground = _PAVING._replace(colour=(0.78, 0.72, 0.63)) if plan.kind == "towers" else _GRASS
    xs = sorted({LOT_START, LOT_END, *(x for b in grounded for x in (b.west, b.east))})
    for west, east in pairwise(xs):
        crossed = sorted((b.south, b.north) for b in grounded if b.west < (west + east) / 2 < b.east)
        ys = [LOT_START, *(y for edges in crossed for y in edges), LOT_END]
        for south, north in zip(ys[::2], ys[1::2], strict=True):
            panels.floor(west, south, east, north, _KERB, ground)


def _park(panels: Panels) -> None:
    """Two paths that cross at a square pool."""
    edges = [LOT_START, *(MIDDLE + offset for offset in (-8, -5.5, -1.3, 1.3, 5.5, 8)), LOT_END]
    for i, (west, east) in enumerate(pairwise(edges)):
        for j, (south, north) in enumerate(pairwise(edges)):
            ring = max(abs(i - 3), abs(j - 3))
            material = _WATER if ring < 2 else _GRAVEL if ring == 2 or 3 in (i, j) else _GRASS
            panels.floor(west, south, east, north, _KERB, material)
    spray = Material((0.92, 0.96, 1.0), grain=0.06, cell=(0.4, 0.8))
    panels.add((MIDDLE - 0.5, MIDDLE, _KERB), (1, 0, 0), (0, 0, 3.2), spray, taper=0.9)
    panels.add((MIDDLE, MIDDLE - 0.5, _KERB), (0, 1, 0), (0, 0, 3.2), spray, taper=0.9)


def _canal(panels: Panels, random: np.random.Generator) -> None:
    """A reach of water between quays. The roads to its north and south are its bridges."""
    west, east, level = LOT_START + 3, LOT_END - 3, -2.0
    quay, rise = Material((0.60, 0.56, 0.50), grain=0.07), (0, 0, _KERB - level)
    panels.floor(west, LOT_START, east, LOT_END, level, _WATER)
    panels.floor(LOT_START, LOT_START, west, LOT_END, _KERB, _GRASS)
    panels.floor(east, LOT_START, LOT_END, LOT_END, _KERB, _GRASS)
    panels.add((west, LOT_START, level), (0, LOT_END - LOT_START, 0), rise, quay)
    panels.add((east, LOT_END, level), (0, LOT_START - LOT_END, 0), rise, quay)
    panels.add((west, LOT_END, level), (east - west, 0, 0), rise, quay)
    panels.add((east, LOT_START, level), (west - east, 0, 0), rise, quay)
    for x in (west + 1, MIDDLE, east - 4):
        if random.random() < 0.6:
            y, hull = random.uniform(LOT_START + 2, LOT_END - 14), _CAR_PAINTS[random.integers(len(_CAR_PAINTS))]
            panels.box((x, y, level), (x + 3, y + 11, level + 0.9), Material(hull), Material((0.66, 0.50, 0.34)))
            panels.box((x + 0.5, y + 2, level + 0.9), (x + 2.5, y + 7, level + 2), _PAINT)
