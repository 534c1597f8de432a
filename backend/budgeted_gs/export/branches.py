"""The jobs that write a tileset: each takes up to 16 tiles, and merges them up to one."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.export.jobs import Results
from budgeted_gs.export.merging import Merger
from budgeted_gs.fit.rows import POSITION, SCALES, splats_of
from budgeted_gs.formats.partition import places_by
from budgeted_gs.formats.tile import write_tile
from budgeted_gs.formats.tileset import Tile
from budgeted_gs.progress import Progress
from budgeted_gs.splats import Splats

STAGE = "Writing tiles"
_CHILDREN = 4  # so on a surface each level has half the resolution of the one beneath
_BRANCH_LEVELS = 2  # that one job writes
BRANCH_TILES = _CHILDREN**_BRANCH_LEVELS
_REACH = 3.0  # in standard deviations
_WIDTH = 4.0  # likewise
_ERROR_PERCENTILE = 90


class Written(NamedTuple):
    tile: Tile
    rows: np.ndarray


def write_leaves(dealt: Results, branch: int, antialiased: bool, out: Results, progress: Progress) -> None:
    rows, leaves = dealt[f"rows-{branch}"].load(), dict(places_by(dealt[f"leaves-{branch}"].load()))
    writer = _BranchWriter(out, antialiased, progress, len(leaves))
    writer.finish((leaf, writer.leaf(rows[places])) for leaf, places in leaves.items())


def write_parents(branches: dict[int, Results], antialiased: bool, out: Results, progress: Progress) -> None:
    writer = _BranchWriter(out, antialiased, progress, len(branches))
    writer.finish((number, branch_in(own)) for number, own in branches.items())


def branch_in(results: Results) -> Written:
    """Its job could not name the tiles' folder."""
    tile = _tile_of(json.loads(results["tile"].load().tobytes()))
    named = moved(tile, lambda uri: uri if "/" in uri else f"{results.folder.name}/{uri}")
    return Written(named, results["rows"].load())


def _tile_of(fields: dict[str, Any]) -> Tile:
    return Tile(np.array(fields["bounds"]), fields["error"], fields["uri"], list(map(_tile_of, fields["children"])))


def moved(tile: Tile, uri_of: Callable[[str], str]) -> Tile:
    return replace(tile, uri=tile.uri and uri_of(tile.uri), children=[moved(own, uri_of) for own in tile.children])


class _BranchWriter:
    def __init__(self, out: Results, antialiased: bool, progress: Progress, lowest_tiles: int) -> None:
        self._out, self._antialiased, self._progress = out, antialiased, progress
        self._count, self._most = 0, 1.5 * lowest_tiles

    def leaf(self, rows: np.ndarray) -> Written:
        return Written(self._write(splats_of(rows), 0.0, ()), rows)

    def finish(self, level: Iterable[tuple[int, Written]]) -> None:
        """Writes the levels above these numbered tiles. Each is drawn lazily from the one beneath, so few are held."""
        for _ in range(_BRANCH_LEVELS):
            families = groupby(level, lambda child: child[0] // _CHILDREN)
            level = ((number, self._parent([child for _, child in family])) for number, family in families)
        [(_, top)] = level
        self._out["rows"].add(top.rows)
        self._out["tile"].add(np.array(json.dumps(asdict(top.tile), default=np.ndarray.tolist).encode()))

    def _parent(self, children: list[Written]) -> Written:
        if len(children) == 1:
            return children[0]
        fine, tiles = np.concatenate([child.rows for child in children]), [child.tile for child in children]
        # Splats are weighed by their area, as in an antialiased capture, since CesiumJS hardly dilates them.
        rows = Merger(fine, None, True, cpu_device()).take(len(fine) // len(children))
        error = max(_merging_error(fine, rows), *(tile.error for tile in tiles))
        return Written(self._write(splats_of(rows), error, tiles), rows)

    def _write(self, splats: Splats, error: float, children: Sequence[Tile]) -> Tile:
        self._progress(STAGE, min(self._count / self._most, 1))
        uri, reaches = f"{self._count}.glb", reaches_of(splats)
        self._count += 1
        write_tile(self._out.folder / uri, splats, self._antialiased)
        own = np.array([(splats.positions - reaches).min(axis=0), (splats.positions + reaches).max(axis=0)])
        return Tile(bounds_around([Tile(own, 0), *children]), error, uri, children)


def _merging_error(fine: np.ndarray, coarse: np.ndarray) -> float:
    """A merged splat smears what it stands for across its width, so the error is the width of the wider ones."""
    fine_keys, coarse_keys = (rows[POSITION] @ np.array([1.0, math.e, math.pi]) for rows in (fine, coarse))
    merged = coarse[~np.isin(coarse_keys, fine_keys)]
    scales = np.sort((merged if len(merged) else coarse)[SCALES].astype(np.float64), axis=1)
    return _WIDTH * float(np.percentile(np.sqrt(scales[:, 1] * scales[:, 2]), _ERROR_PERCENTILE))


def reaches_of(splats: Splats) -> np.ndarray:
    return _REACH * splats.scales.max(axis=1, keepdims=True).astype(np.float64)


def bounds_around(tiles: Sequence[Tile]) -> np.ndarray:
    corners = np.concatenate([tile.bounds for tile in tiles])
    return np.array([corners.min(axis=0), corners.max(axis=0)])
