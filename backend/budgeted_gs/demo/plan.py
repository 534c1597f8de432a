"""What stands where on a block. Metres, Z up, measured from the block's south-west corner.

A block owns the roads along its west and south sides. Its plan is cheap and does not depend on the splat count,
so that neighbours can cast shadows on each other.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random
from typing import Literal, NamedTuple

Colour = tuple[float, float, float]
Kind = Literal["towers", "terraces", "houses", "park", "canal"]
Style = Literal["brick", "plaster", "office", "glass"]

PITCH = 56.0
ROAD = 10.0
LOT_START, LOT_END = 13.5, 52.5
MIDDLE = (LOT_START + LOT_END) / 2
FLOOR = 3.2
SHOP_FLOOR = 4.0

_WALLS: dict[Style, list[Colour]] = {
    "brick": [(0.66, 0.36, 0.27), (0.56, 0.31, 0.25), (0.74, 0.48, 0.34), (0.50, 0.38, 0.34)],
    "plaster": [
        *[(0.93, 0.88, 0.77), (0.92, 0.76, 0.48), (0.88, 0.62, 0.50), (0.66, 0.76, 0.80)],
        *[(0.93, 0.92, 0.89), (0.72, 0.78, 0.66), (0.86, 0.79, 0.66)],
    ],
    "office": [(0.90, 0.89, 0.86), (0.78, 0.73, 0.65), (0.62, 0.64, 0.67), (0.76, 0.60, 0.48)],
    "glass": [(0.22, 0.42, 0.58), (0.20, 0.45, 0.47), (0.30, 0.38, 0.50), (0.40, 0.56, 0.68)],
}
_LEAVES: list[Colour] = [(0.33, 0.50, 0.19), (0.26, 0.44, 0.20), (0.43, 0.56, 0.20)] * 5
_LEAVES += [(0.82, 0.56, 0.18), (0.90, 0.66, 0.72)]


class Building(NamedTuple):
    west: float
    south: float
    east: float
    north: float
    base: float
    floors: int
    style: Style
    colour: Colour
    pitched: bool = False
    shops: bool = False

    @property
    def top(self) -> float:
        return self.base + self.floors * FLOOR + (SHOP_FLOOR if self.shops else 0) + (0.3 if self.pitched else 0.7)

    @property
    def width(self) -> float:
        return self.east - self.west

    @property
    def depth(self) -> float:
        return self.north - self.south

    @property
    def roof_rise(self) -> float:
        return min(self.width, self.depth) * 0.34 if self.pitched else 0.0

    def covers(self, x: float, y: float) -> bool:
        return self.west < x < self.east and self.south < y < self.north


class Plant(NamedTuple):
    x: float
    y: float
    height: float  # of the crown's centre
    radius: float
    colour: Colour


@dataclass
class Plan:
    kind: Kind
    buildings: list[Building] = field(default_factory=list)
    plants: list[Plant] = field(default_factory=list)

    @property
    def leaf_area(self) -> float:
        return sum(20 * plant.radius**2 for plant in self.plants)

    @property
    def area(self) -> float:
        """Roughly how much surface there is to cover, in square metres."""
        walls = sum(2 * (b.width + b.depth) * (b.top - b.base) for b in self.buildings)
        return PITCH**2 + walls + self.leaf_area


def plan_block(seed: int, side: int, column: int, row: int) -> Plan:
    random = Random(f"{seed} plan {column} {row}")
    kind, downtown = _zone(random, side, column, row)
    plan = Plan(kind)
    if kind == "towers":
        _towers(plan, random, tallest=round(min(30, 7 + 3 * side) * (0.55 + 0.45 * downtown)))
    elif kind == "terraces":
        _terraces(plan, random, floors=3 + round(3 * downtown) * (side > 2))
    elif kind == "houses":
        _houses(plan, random)
    elif kind == "park":
        _park(plan, random)
    for along in (19.0, 28.3, 37.7, 47.0):
        for across in (ROAD + 1.1, PITCH - 1.1):
            for x, y in ((along, across), (across, along)):
                if random.random() < 0.62 and (kind != "canal" or x == across):
                    _plant(plan, random, x, y, random.uniform(1.6, 2.3))
    _plant(plan, random, ROAD + 1.1, 15.0, 1.5)  # every block needs foliage, which takes up its last few splats
    return plan


def _zone(random: Random, side: int, column: int, row: int) -> tuple[Kind, float]:
    """The block's kind, and how close it is to a downtown, from 0 to 1. Large cities have many downtowns."""
    x, y = column - side // 2, row - side // 2
    centre: dict[tuple[int, int], Kind] = {
        (0, 0): "towers" if side > 1 else "terraces",
        (-1, -1): "park",
        (-1, 0): "terraces",
        (0, -1): "terraces",
    }
    distance = math.hypot((x + 6) % 13 - 6, (y + 6) % 13 - 6)
    downtown = max(0.0, 1 - distance / min(6.5, 0.5 + side * 0.5))
    if (x, y) in centre:
        return centre[x, y], downtown
    if x % 13 == 2 and side > 5:
        return "canal", downtown
    if random.random() < 0.08:
        return "park", downtown
    density = downtown + random.uniform(-0.16, 0.16)
    return ("towers" if density > 0.56 else "terraces" if density > 0.13 else "houses"), downtown


def _plant(plan: Plan, random: Random, x: float, y: float, radius: float) -> None:
    plan.plants.append(Plant(x, y, radius + random.uniform(2.4, 3.4), radius, random.choice(_LEAVES)))


def _finish(random: Random, *styles: Style) -> tuple[Style, Colour]:
    style = random.choice(styles)
    return style, random.choice(_WALLS[style])


def _towers(plan: Plan, random: Random, tallest: int) -> None:
    split = random.uniform(20, 24)
    strips = [(LOT_START, LOT_START + split), (LOT_START + split, LOT_END)]
    lots = [(x0, y0, x1, y1) for x0, x1 in strips for y0, y1 in strips]
    if random.random() < 0.5:
        lots = [(2 * MIDDLE - x1, y0, 2 * MIDDLE - x0, y1) for x0, y0, x1, y1 in lots]
    if random.random() < 0.5:
        lots = [(x0, 2 * MIDDLE - y1, x1, 2 * MIDDLE - y0) for x0, y0, x1, y1 in lots]
    podium = Building(*lots[0], 0, random.randint(1, 2), *_finish(random, "office"), shops=True)
    finish = _finish(random, "glass", "glass", "glass", "office")
    floors = max(4, round(tallest * random.uniform(0.6, 0.8)))
    plan.buildings.append(podium)
    for inset, count in ((1.6, floors), (2.4, max(2, floors // 4)))[: random.randint(1, 2)]:
        under = plan.buildings[-1]
        edges = under.west + inset, under.south + inset, under.east - inset, under.north - inset
        plan.buildings.append(Building(*edges, under.top - 0.5, count, *finish))
    plaza = random.randint(1, 2)
    for lot in (lots[3 - plaza], lots[3]):
        count = max(2, round(tallest * random.uniform(0.15, 0.5)))
        plan.buildings.append(Building(*lot, 0, count, *_finish(random, "office", "brick", "glass"), shops=True))
    west, south, east, north = lots[plaza]
    for u, v in ((0.27, 0.27), (0.73, 0.3), (0.3, 0.73), (0.72, 0.72)):
        _plant(plan, random, west + u * (east - west), south + v * (north - south), random.uniform(1.8, 2.6))


def _terraces(plan: Plan, random: Random, floors: int) -> None:
    """Buildings shoulder to shoulder around a courtyard."""
    xs, ys = ([LOT_START, random.uniform(23, 26), random.uniform(40, 43), LOT_END] for _ in range(2))
    pitched_share = random.choice((0.3, 0.8))
    for i, (west, east) in enumerate(pairwise(xs)):
        for j, (south, north) in enumerate(pairwise(ys)):
            if i == j == 1:
                _plant(plan, random, MIDDLE + random.uniform(-2, 2), MIDDLE + random.uniform(-2, 2), 4.0)
                continue
            count, finish = floors + random.randint(-1, 1), _finish(random, "brick", "plaster", "plaster")
            pitched, shops = random.random() < pitched_share, random.random() < 0.7
            plan.buildings.append(Building(west, south, east, north, 0, count + (not shops), *finish, pitched, shops))


def _houses(plan: Plan, random: Random) -> None:
    for x in (MIDDLE - 13, MIDDLE, MIDDLE + 13):
        for y in (MIDDLE - 12.5, MIDDLE + 12.5):
            w, d = random.uniform(3.8, 5.2), random.uniform(3.8, 5.2)
            finish = _finish(random, "brick", "plaster", "plaster", "plaster")
            plan.buildings.append(Building(x - w, y - d, x + w, y + d, 0, random.choice((1, 2, 2)), *finish, True))
            if random.random() < 0.75:
                _plant(plan, random, x + random.uniform(-5, 5), MIDDLE + random.uniform(-4, 4), random.uniform(2, 3.6))


def _park(plan: Plan, random: Random) -> None:
    """Groves in the four quarters, clear of the paths and the pond."""
    for east in (-1, 1):
        for north in (-1, 1):
            for x, y in ((15, 15), (6.5, 15.5), (15.5, 6.5)):
                if random.random() < 0.8:
                    x, y = (MIDDLE + along + random.uniform(-1.5, 1.5) for along in (east * x, north * y))
                    _plant(plan, random, x, y, random.uniform(2.4, 4.2))
