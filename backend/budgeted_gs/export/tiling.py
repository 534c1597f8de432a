"""A capture as 3D Tiles: its own splats in the leaves of a k-d tree, and merges of them in the tiles above."""

import shutil
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from budgeted_gs.body import body_bounds
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.branches import (
    BRANCH_TILES,
    STAGE,
    bounds_around,
    branch_in,
    moved,
    reaches_of,
    write_leaves,
    write_parents,
)
from budgeted_gs.export.globe import Place, to_globe
from budgeted_gs.export.jobs import Crew, Results, crew_in
from budgeted_gs.formats.partition import SAMPLE_STEP, Leaves, places_by, sampled_positions
from budgeted_gs.formats.sets import new_set
from budgeted_gs.formats.tileset import Tile, diagonal, write_index
from budgeted_gs.formats.writing import in_runs
from budgeted_gs.progress import Progress, silent, span, spans
from budgeted_gs.splats import Capture, Splats
from budgeted_gs.tree.ordering import splat_rows

_TILE_SPLATS = 32_768  # about the most in a tile
_FAR = BRANCH_TILES**6  # more leaves than any subject has
_RUN = 1 << 18
_LEAST_SAMPLE = 10_000
_MARGIN = 0.25  # of the body's longest side. What reaches further from the body is its surroundings


def write_tileset(
    capture: Capture,
    folder: str | Path,
    place: Place | None = None,
    progress: Progress = silent,
    crew: Crew | None = None,
) -> int:
    """Returns the bytes written. An earlier tileset in `folder` stays whole until this one is.

    With no `place`, the capture's EPSG code places it, or else it stands at latitude and longitude 0.
    """
    folder, info = Path(folder), capture.info
    with new_set(folder, "tiles") as stamp, nullcontext(crew) if crew else crew_in(folder / "work") as outer:
        crew = outer.within(".tiles")  # hidden, or a folder of captures would take them for its blocks
        sorting, lowest, upper = spans(progress, [1, 12, 1])
        dealt = crew.here("dealt", partial(_deal, capture, place), sorting)
        transform, numbers = dealt["to-globe"].load(), dealt["branches"].load().tolist()
        jobs = [partial(write_leaves, dealt, number, info.antialiased) for number in numbers]
        branches = dict(zip(numbers, crew.each("0", jobs, STAGE, lowest), strict=True))
        roots = [branch_in(top).tile for top in _tops(branches, info.antialiased, crew, upper)]
        bounds = bounds_around(roots)
        root = roots[0] if len(roots) == 1 else Tile(bounds, diagonal(bounds), children=roots)
        shutil.move(crew.folder, tiles := folder / f"tiles-{stamp}")
        size = _keep_only_tiles(tiles)
        return size + write_index(folder, moved(root, lambda uri: f"{tiles.name}/{uri}"), transform, info)


def _tops(branches: dict[int, Results], antialiased: bool, crew: Crew, progress: Progress) -> list[Results]:
    """The subject's, and its surroundings' if it has any."""
    far, height = _FAR // BRANCH_TILES, 1
    while len(branches) > len({number // far for number in branches}):
        families = {number: dict(own) for number, own in groupby(branches.items(), lambda x: x[0] // BRANCH_TILES)}
        jobs = [partial(write_parents, family, antialiased) for family in families.values()]
        made = crew.each(str(height), jobs, STAGE, span(progress, 1 - 0.1 ** (height - 1), 1 - 0.1**height))
        branches, far, height = dict(zip(families, made, strict=True)), far // BRANCH_TILES, height + 1
    return list(branches.values())


def _keep_only_tiles(folder: Path) -> int:
    """Of the jobs' results. Returns their size."""
    for results in list(folder.iterdir()):
        for path in results.glob("*.npy"):
            path.unlink()
        if results.name.startswith(".") or not any(results.iterdir()):
            shutil.rmtree(results)
    return sum(path.stat().st_size for path in folder.glob("*/*"))


def _deal(capture: Capture, place: Place | None, out: Results, progress: Progress) -> None:
    """Gives each splat to a leaf, and each branch its own leaves' splats."""
    progress(STAGE, 0)
    layout, branches, done = _Layout(capture), set[int](), 0
    out["to-globe"].add(to_globe(capture.info, place, layout.body.mean(axis=0)))
    for splats in in_runs(capture.batches(), capture.info, _RUN):
        progress(STAGE, done / capture.info.splats)
        leaves, rows, done = layout.leaves_of(splats), splat_rows(splats), done + len(splats)
        for branch, places in places_by(leaves // BRANCH_TILES):
            out[f"rows-{branch}"].add(rows[places])
            out[f"leaves-{branch}"].add(leaves[places].astype(np.int32))
            branches.add(branch)
    out["branches"].add(np.array(sorted(branches)))


class _Layout:
    """Which leaf each splat goes to.

    The sky and far floaters get a tree of their own, whose leaves are numbered from `_FAR`. Among the others they would
    stretch every box around the camera, and a viewer would load the finest level everywhere.
    """

    def __init__(self, capture: Capture) -> None:
        total = capture.info.splats
        points = sampled_positions(capture, min(SAMPLE_STEP, total // _LEAST_SAMPLE + 1))
        if not len(points):
            raise BudgetedError("There are no splats to write")
        self.body = body_bounds(points)
        is_far = self._is_far(points, 0)
        self._near, self._far = (
            Leaves(part, total * len(part) // len(points), _TILE_SPLATS) for part in (points[~is_far], points[is_far])
        )

    def leaves_of(self, splats: Splats) -> np.ndarray:
        leaves, is_far = self._near.find(splats.positions), self._is_far(splats.positions, reaches_of(splats))
        leaves[is_far] = _FAR + self._far.find(splats.positions[is_far])
        return leaves

    def _is_far(self, positions: np.ndarray, reaches: np.ndarray | float) -> np.ndarray:
        sides = self.body[1] - self.body[0]
        return (np.abs(positions - self.body.mean(axis=0)) + reaches > sides / 2 + _MARGIN * sides.max()).any(axis=1)
