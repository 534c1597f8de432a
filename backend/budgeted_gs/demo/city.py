"""The city as a capture, made one block at a time."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.demo.buildings import add_buildings
from budgeted_gs.demo.foliage import grow_leaves
from budgeted_gs.demo.light import SHADOW_REACH, TILE, Lighting, height_tile
from budgeted_gs.demo.plan import PITCH, ROAD, Plan, plan_block
from budgeted_gs.demo.streets import add_streets
from budgeted_gs.demo.surfaces import Panels, Points
from budgeted_gs.errors import BudgetedError
from budgeted_gs.limits import MAX_SPLATS
from budgeted_gs.splats import CaptureInfo, Splats

_OPACITY = 0.98
_SPLATS_FOR_DETAIL = (0.7, 2.0)  # for each square metre: windows, then their frames


class City:
    """Exactly `splats` splats, in metres, Z up, centred on the origin. More splats make it both larger and finer."""

    def __init__(self, splats: int, seed: int = 0, sh_degree: int = 3) -> None:
        if not 1 <= splats <= MAX_SPLATS:
            raise BudgetedError(f"A city has 1 to {MAX_SPLATS:,} splats, not {splats:,}")
        if sh_degree not in range(4) or seed < 0:
            raise BudgetedError(
                f"A city needs an SH degree of 0 to 3 and a seed of 0 or more, not {sh_degree} and {seed}"
            )
        self.name = f"city of {splats:,} splats"
        self.info = CaptureInfo(splats, sh_degree, up=(0.0, 0.0, 1.0))
        self.notes: list[str] = []
        self._seed = seed
        splats_per_block = min(120_000, 30_000 * (splats / 100_000) ** 0.33)
        self._side = max(1, round(math.sqrt(splats / splats_per_block)))

    @property
    def width(self) -> float:
        return self._side * PITCH + ROAD

    def batches(self) -> Iterator[Splats]:
        blocks = list(product(range(self._side), repeat=2))
        # Blocks on the east and north edges have more road to cover.
        areas = np.array([self._plan(*block).area + PITCH * ROAD * sum(self._closes(*block)) for block in blocks])
        quotas = np.diff(np.rint(areas.cumsum() / areas.cumsum()[-1] * self.info.splats), prepend=0)
        detail = int(np.searchsorted(_SPLATS_FOR_DETAIL, self.info.splats / areas.sum()))
        tile = lru_cache(6 * self._side)(self._height_tile)
        for (column, row), quota in zip(blocks, quotas, strict=True):
            yield self._block(column, row, int(quota), detail, tile)

    def camera_path(self, frames: int, width: int = 1280, height: int = 720, street: bool = False) -> list[Camera]:
        """A flight that circles in toward downtown, or a drive up its main street."""
        cameras = []
        main_street = self._corner(self._side // 2) + ROAD / 2
        for t in np.linspace(0, 1, frames).tolist():
            if street:
                eye = np.array([main_street, main_street - min(90, self.width / 2 - 8) * (1 - 0.8 * t), 2.4])
                target = eye + np.array([3 * math.sin(math.pi * t), 20, 2.6])
            else:
                distance = min(self.width * 0.66 + 75, 480) * (1 - 0.25 * t)
                bearing, pitch = math.radians(-165 + 50 * t), math.radians(34 - 6 * t)
                target = np.array([0, 0, min(8 + 1.5 * self._side, 16)])
                flat = math.cos(pitch)
                eye = target + distance * np.array(
                    [flat * math.cos(bearing), flat * math.sin(bearing), math.sin(pitch)]
                )
            lens = 75 if street else 60
            cameras.append(Camera.look_at(eye, target, width=width, height=height, horizontal_fov_degrees=lens))
        return cameras

    def _corner(self, index: int) -> float:
        return index * PITCH - self.width / 2

    def _closes(self, column: int, row: int) -> tuple[bool, bool]:
        return column == self._side - 1, row == self._side - 1

    def _plan(self, column: int, row: int) -> Plan:
        return plan_block(self._seed, self._side, column, row)

    def _height_tile(self, column: int, row: int) -> np.ndarray:
        inside = 0 <= column < self._side and 0 <= row < self._side
        return height_tile(self._plan(column, row)) if inside else np.zeros((TILE, TILE), np.float32)

    def _block(self, column: int, row: int, quota: int, detail: int, tile: Callable[[int, int], np.ndarray]) -> Splats:
        plan, panels = self._plan(column, row), Panels()
        random = np.random.default_rng([self._seed, column, row])
        add_streets(panels, plan, self._closes(column, row), detail, random)
        add_buildings(panels, plan.buildings, detail, random)
        flat = round(quota * (1 - plan.leaf_area / plan.area))
        table = panels.table()
        surfaces = (table if len(table) <= flat else table.largest(flat)).cut(flat, random)
        leaves = grow_leaves(plan.plants, quota - len(surfaces.positions), random)
        points = Points(*map(np.concatenate, zip(surfaces, leaves, strict=True)))
        heights = np.block([[tile(column + i, row + j) for j in range(-SHADOW_REACH, 2)] for i in range(-1, 2)])
        sh = Lighting(heights, (TILE, SHADOW_REACH * TILE)).harmonics(points, self.info.sh_degree)
        positions = points.positions + np.array([self._corner(column), self._corner(row), 0], np.float32)
        return Splats(positions, points.scales, points.wxyz, np.full(quota, _OPACITY, np.float32), sh)
