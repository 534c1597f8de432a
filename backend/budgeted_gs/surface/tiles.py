"""Which cubes of each capture's octree make up a surface: small ones at the foci, and larger ones with distance."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from budgeted_gs.scene import Instance
from budgeted_gs.tree.factree import Tree
from budgeted_kernels.nodes import SECTION_CENTRE, SECTION_FIELDS, SECTION_HALF

CELLS = 32  # along a tile's side
_CELLS_IN_A_FOCUS = 45  # at least, along its longest side, and so up to twice that
_NEARNESS = 0.5  # a tile is split if a focus is within this share of its side
_LEAST_GRAINS = 2  # in a cell
_MOST_CELLS = 1 << 20  # along a capture; beyond this, float32 positions blur a cell
_MOST_TILES = 300
_BODY_MARGIN = 0.04  # of the body's longest side, for the splats at its edge
_OCTANTS = np.array(list(itertools.product((0, 1), repeat=3)))


def extent_of(tree: Tree) -> np.ndarray:
    """(2, 3): the box that a capture's surface lies in."""
    margin = max(_BODY_MARGIN * float(np.ptp(tree.body_bounds, axis=0).max()), 4 * tree.grain, 1e-9)
    return tree.body_bounds + np.array([[-margin], [margin]])


@dataclass(frozen=True)
class Tile:
    """A cube in a capture's own coordinates."""

    low: tuple[float, float, float]
    side: float

    @property
    def cell(self) -> float:
        return self.side / CELLS

    @property
    def box(self) -> np.ndarray:
        return np.array(self.low) + np.array([[0], [self.side]])


@dataclass(frozen=True, eq=False)
class _Branch:
    instance: int
    tile: Tile
    depth: int
    contents: np.ndarray  # (n, 2, 3): boxes around the splats that may reach into it

    def children(self) -> Iterator["_Branch"]:
        for low in self.tile.low + _OCTANTS * self.tile.side / 2:
            tile = Tile(tuple(low.tolist()), self.tile.side / 2)
            if len(contents := self.contents[_gaps(self.contents, tile.box).max(axis=1) <= tile.cell]):
                yield _Branch(self.instance, tile, self.depth + 1, contents)


def choose_tiles(
    instances: Sequence[Instance], foci: np.ndarray, resolution: int, only: np.ndarray | None = None
) -> list[list[Tile]]:
    """For each instance, in the terms of `surface_near`.

    The tile that is the most too coarse is split first, so when there would be too many, all foci give way alike.
    """
    local_foci = [_in_capture(foci, instance.transform) for instance in instances]
    extents = {tree: extent_of(tree) for tree in {instance.tree for instance in instances}}
    contents = {tree: _clipped(_section_boxes(tree), extent) for tree, extent in extents.items()}
    queue: list[tuple[float, int, _Branch]] = []
    order = itertools.count()

    def add(branch: _Branch) -> None:
        tile, instance, (boxes, cells) = branch.tile, instances[branch.instance], local_foci[branch.instance]
        if only is not None and not _may_reach(tile, instance.transform, only):
            return
        whole = tile.side * 2**branch.depth
        distances = np.linalg.norm(_gaps(boxes, tile.box), axis=1)
        wanted = np.maximum(cells, distances / (_NEARNESS * CELLS)).min(initial=whole / resolution)
        finest = max(_LEAST_GRAINS * instance.tree.grain, whole / _MOST_CELLS)
        heapq.heappush(queue, (-tile.cell / max(wanted, 2 * finest), next(order), branch))

    for number, instance in enumerate(instances):
        extent = extents[instance.tree]
        root = Tile(tuple(extent[0].tolist()), float(np.ptp(extent, axis=0).max()))
        add(_Branch(number, root, 0, contents[instance.tree]))
    while queue and -queue[0][0] > 1 and len(queue) < _MOST_TILES:
        for child in heapq.heappop(queue)[2].children():
            add(child)
    chosen: list[list[Tile]] = [[] for _ in instances]
    for _, _, branch in queue:
        chosen[branch.instance].append(branch.tile)
    return [sorted(tiles, key=lambda tile: tile.low) for tiles in chosen]


def _may_reach(tile: Tile, transform: np.ndarray, box: np.ndarray) -> bool:
    centre = transform[:3, :3] @ tile.box.mean(axis=0) + transform[:3, 3]
    reach = np.abs(transform[:3, :3]).sum(axis=1) * (tile.side / 2 + 2 * tile.cell)
    return not _gaps(np.array([[centre - reach, centre + reach]]), box).any()


def _in_capture(foci: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes around the foci, and the largest cell that each allows."""
    back, stretch = np.linalg.pinv(transform[:3, :3]), np.linalg.norm(transform[:3, :3], 2)
    centres, halves = (foci.mean(axis=1) - transform[:3, 3]) @ back.T, np.ptp(foci, axis=1) / 2
    reach = halves @ np.abs(back.T)
    return np.stack([centres - reach, centres + reach], axis=1), 2 * halves.max(axis=1) / stretch / _CELLS_IN_A_FOCUS


def _section_boxes(tree: Tree) -> np.ndarray:
    """Upper pages are left out, since their sections span the gaps between the others."""
    is_upper = np.isin(np.arange(len(tree.pages)), tree.pages["upper"])
    sections = tree.pages["sections"][~is_upper].transpose(0, 2, 1).reshape(-1, SECTION_FIELDS)
    sections = sections[sections[:, SECTION_HALF] >= 0]
    centres, halves = sections[:, SECTION_CENTRE : SECTION_CENTRE + 3], sections[:, SECTION_HALF : SECTION_HALF + 3]
    return np.stack([centres - halves, centres + halves], axis=1)


def _clipped(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return boxes[~_gaps(boxes, bounds).any(axis=1)].clip(*bounds.astype(boxes.dtype))


def _gaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """(n, 3): how far each of `boxes` is from `box` along each axis."""
    box = box.astype(boxes.dtype)
    return np.maximum(np.maximum(boxes[:, 0] - box[1], box[0] - boxes[:, 1]), 0)
