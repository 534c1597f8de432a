"""Buildings: four facades and a roof."""

import numpy as np

from budgeted_gs.demo.facades import Wall, add_facade
from budgeted_gs.demo.plan import Building, Colour
from budgeted_gs.demo.surfaces import Material, Panels

_TILES: list[Colour] = [(0.72, 0.36, 0.24), (0.62, 0.30, 0.22), (0.76, 0.45, 0.30), (0.33, 0.35, 0.40)]
_FELTS: list[Colour] = [(0.56, 0.56, 0.55), (0.44, 0.45, 0.47), (0.68, 0.66, 0.61), (0.75, 0.75, 0.74)]
_COPING = Material((0.86, 0.85, 0.81), grain=0.0, cell=(1.4, 1.4))
_METAL = Material((0.74, 0.76, 0.78), grain=0.0, cell=(0.8, 0.8))
_SOLAR = Material((0.10, 0.16, 0.34), gloss=0.6, cell=(0.9, 0.7))


def add_buildings(panels: Panels, buildings: list[Building], detail: int, random: np.random.Generator) -> None:
    for building in buildings:
        west, south, east, north = building[:4]
        corners = [(west, south), (east, south), (east, north), (west, north)]
        for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
            wall = Wall(panels, start, end)
            add_facade(wall, building, _hidden_below(wall, building, buildings), detail, random)
        if building.pitched:
            _pitched_roof(panels, building, detail, random)
        else:
            storey = next((b for b in buildings if b.base > building.base and building.covers(b.west, b.south)), None)
            _flat_roof(panels, building, storey, detail, random)


def _hidden_below(wall: Wall, building: Building, buildings: list[Building]) -> float:
    """The height up to which neighbours cover the whole wall."""
    probes = [wall.start + wall.along * along + wall.outward * 0.1 for along in (0.1, wall.length - 0.1)]
    neighbours = [other for other in buildings if other.base == building.base]
    return min(max((b.top - 0.6 for b in neighbours if b.covers(x, y)), default=0.0) for x, y, _ in probes)


def _pitched_roof(panels: Panels, building: Building, detail: int, random: np.random.Generator) -> None:
    tiles = Material(_TILES[random.integers(len(_TILES))], grain=0.07, cell=(1.2, 0.8))
    gable = Material(building.colour)
    rise, run = building.roof_rise, min(building.width, building.depth) / 2
    west, south, east, north, z = *building[:4], building.top
    hipped = random.random() < 0.5
    sides = (
        ((west, south), (1, 0), building.width),
        ((east, south), (0, 1), building.depth),
        ((east, north), (-1, 0), building.width),
        ((west, north), (0, -1), building.depth),
    )
    for index, ((x, y), (dx, dy), length) in enumerate(sides):
        edge, slope = (dx * length, dy * length, 0), (-dy * run, dx * run, rise)
        if hipped:
            panels.add((x, y, z), edge, slope, tiles, taper=2 * run / length)
        elif index % 2 == (building.depth > building.width):
            panels.add((x, y, z), edge, slope, tiles)
        else:
            panels.add((x, y, z), edge, (0, 0, rise), gable, taper=1.0)
    if detail:
        x, y = (west + east) / 2 + random.uniform(-2, 2), (south + north) / 2 + random.uniform(-2, 2)
        brick = Material((0.55, 0.33, 0.27), cell=(0.7, 0.8))
        panels.box((x, y, z + rise * 0.55), (x + 0.8, y + 0.8, z + rise + 0.9), brick, Material((0.25, 0.23, 0.22)))


def _flat_roof(
    panels: Panels, building: Building, storey: Building | None, detail: int, random: np.random.Generator
) -> None:
    """`storey` is the building that stands on this roof, if any."""
    felt = Material(_FELTS[random.integers(len(_FELTS))], grain=0.05, cell=(1.4, 1.4))
    outer, z = building[:4], building.top - 0.3
    inner = west, south, east, north = outer[0] + 0.45, outer[1] + 0.45, outer[2] - 0.45, outer[3] - 0.45
    _ring(panels, outer, inner, building.top, _COPING)
    if storey:
        _ring(panels, inner, storey[:4], z, felt)
        return
    if random.random() < 0.15:
        felt = felt._replace(colour=(0.42, 0.54, 0.28), grain=0.12)
    panels.floor(*inner, z, felt)
    if not detail:
        return
    x, y = random.uniform(west + 0.8, (west + east) / 2 - 3), random.uniform(south + 1, north - 4.5)
    stairs = Material(building.colour if building.style != "glass" else _METAL.colour)
    panels.box((x, y, z), (x + 2.8, y + 3.4, z + 2.3), stairs, _COPING)
    x = (west + east) / 2 + 0.5
    solar = random.random() < 0.4
    for y in np.arange(south + 1.2, north - 2.2, 2.4).tolist():
        if solar:
            panels.add((x, y, z + 0.5), (east - 1 - x, 0, 0), (0, 1.4, 0.6), _SOLAR)
        elif random.random() < 0.5:
            left = random.uniform(x, east - 2.2)
            panels.box((left, y, z), (left + 1.5, y + 1.2, z + 1.1), _METAL, _METAL._replace(colour=(0.4, 0.42, 0.44)))


def _ring(panels: Panels, outer: tuple[float, ...], inner: tuple[float, ...], z: float, material: Material) -> None:
    panels.floor(outer[0], outer[1], outer[2], inner[1], z, material)
    panels.floor(outer[0], inner[3], outer[2], outer[3], z, material)
    panels.floor(outer[0], inner[1], inner[0], inner[3], z, material)
    panels.floor(inner[2], inner[1], outer[2], inner[3], z, material)
