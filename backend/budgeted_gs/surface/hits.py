"""A tile's depth, rendered from six sides and in every layer: the points at which it turns opaque."""

import itertools

import numpy as np

from budgeted_gs.body import within
from budgeted_gs.camera import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import Splats
from budgeted_gs.surface.tiles import CELLS, Tile, extent_of
from budgeted_gs.transforms import translation
from budgeted_kernels import cpu_fusing
from budgeted_kernels.cpu_fusing import DIRECTIONS, Hit, MeanHit, Ray

MARGIN = 4  # cells around a tile, in which rays gather what lies before it
SIDE = CELLS + 2 * MARGIN + 1  # points of the grid
_PIXELS_PER_CELL = 2.0  # of the view whose cut is drawn
_MOST_SPLATS = 40_000
_OUTSIDE_FACTOR = 1e4
_HALF_LIFE_CELLS, _HALF_LIFE_GRAINS = 2.0, 80  # of a ray's cover; a glossy surface is a haze about that deep
_MOST_LAYERS = 8  # on average
_LEAST_COMPANY = 3  # hits on neighbouring rays, with its own
_CARVED_CELLS = 3  # before a hit
_TIE = 1  # a hit gives way only to one with more company than this over its own


class Hits:
    """Coordinates are in cells from `origin`."""

    def __init__(self, renderer: Renderer, instance: Instance, tile: Tile) -> None:
        self.origin = np.array(tile.low) - MARGIN * tile.cell
        rows = _cast(_splats_for(renderer, instance, tile), self.origin, tile.cell, instance.tree.grain)
        rows = rows[within(rows[:, Hit.point], (extent_of(instance.tree) - self.origin) / tile.cell)]
        company = _company(rows)
        rows[:, Hit.weight] = company**3
        rows = rows[company >= _LEAST_COMPANY]
        cells = np.ravel_multi_index(tuple(rows[:, Hit.point].astype(int).T), (SIDE,) * 3, mode="clip")
        self._rows = rows[cells.argsort(kind="stable")]
        self._starts = np.bincount(cells + 1, minlength=SIDE**3 + 1).cumsum().astype(np.int32)

    @property
    def on_rays(self) -> np.ndarray:
        """(n, 3), with two whole coordinates each."""
        return self._rows[:, Hit.on_ray]

    def nearest(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The point and colour of the surface that each vertex faces. One that faces none stays, and is black."""
        vertices, means = (
            np.ascontiguousarray(vertices, np.float32),
            np.zeros((len(vertices), MeanHit.WIDTH), np.float32),
        )
        cpu_device().launch(cpu_fusing.settle, len(vertices), vertices, self._rows, self._starts, SIDE, means)
        points = means[:, MeanHit.point]
        return np.where(np.isnan(points), vertices, points), np.nan_to_num(means[:, MeanHit.colour])


def _splats_for(renderer: Renderer, instance: Instance, tile: Tile) -> Splats:
    """An `outside_factor` keeps the detail of what is hidden, and large splats that reach in from outside."""
    pose, pixels = translation(np.array(tile.low) / tile.cell - MARGIN), round(_PIXELS_PER_CELL * SIDE)
    camera = Camera(pixels, pixels, _PIXELS_PER_CELL, _PIXELS_PER_CELL, 0, 0, pose, "orthographic", near=0, far=SIDE)
    in_cells = Instance(instance.cropped.tree, np.diag([*[1 / tile.cell] * 3, 1]))
    request = FrameRequest(camera, [in_cells], max_splats=_MOST_SPLATS)
    return renderer.cut(request, outside_factor=_OUTSIDE_FACTOR)[0]


def _cast(splats: Splats, origin: np.ndarray, cell: float, grain: float) -> np.ndarray:
    centres, scales = ((splats.positions - origin) / cell).astype(np.float32), splats.scales / np.float32(cell)
    is_near = np.abs(centres - SIDE / 2).max(axis=1) < SIDE / 2 + 3 * scales.max(axis=1)
    splats, centres, scales = splats[is_near], centres[is_near], scales[is_near]
    device, covariances = cpu_device(), np.empty((len(splats), 3, 3), np.float32)
    device.launch(cpu_fusing.find_covariances, len(splats), scales, splats.wxyz, covariances)
    colours = np.maximum(splats.colours, 0)
    orders = np.ascontiguousarray(centres.T.argsort(kind="stable"), np.int32)
    rays = np.zeros((DIRECTIONS * SIDE**2, Ray.WIDTH), np.float32)
    hits = np.empty((DIRECTIONS, _MOST_LAYERS * SIDE**2, Hit.WIDTH), np.float32)
    counts = np.zeros(DIRECTIONS, np.int32)
    half_life = max(_HALF_LIFE_CELLS, _HALF_LIFE_GRAINS * grain / cell)
    arguments = centres, covariances, splats.opacities, colours, orders, half_life, SIDE, rays
    device.launch(cpu_fusing.cast_rays, DIRECTIONS, *arguments, hits.reshape(-1, Hit.WIDTH), counts, grain=1)
    return np.concatenate([rows[:count] for rows, count in zip(hits, counts, strict=True)])


def _company(rows: np.ndarray) -> np.ndarray:
    """For each hit, the count of those from its direction within a cell of it. It is low for a floater.

    It is 0 where another ray passes on its way to a hit with more company. Rays that graze a surface end early like
    that, in the tails of its splats.
    """
    places = rows[:, Hit.direction].astype(int), *np.rint(rows[:, Hit.on_ray]).astype(int).T
    is_hit = np.zeros((DIRECTIONS, SIDE, SIDE, SIDE), np.uint8)
    is_hit[places] = 1
    counts = is_hit
    for axis in 1, 2, 3:
        counts = counts + np.roll(counts, 1, axis) + np.roll(counts, -1, axis)
    counts *= is_hit
    best = np.zeros_like(counts[0])
    for direction, cells in itertools.product(range(DIRECTIONS), range(_CARVED_CELLS + 1)):
        np.maximum(best, np.roll(counts[direction], cells if direction % 2 else -cells, direction // 2), out=best)
    return np.where(counts[places] + _TIE >= best[places[1:]], counts[places], 0).astype(np.float32)
