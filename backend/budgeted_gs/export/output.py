"""Writing tiers in the format and the axes that were asked for."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from budgeted_gs.errors import MemoryTooSmallError
from budgeted_gs.export import web
from budgeted_gs.export.baking import Baked
from budgeted_gs.export.destination import Destination
from budgeted_gs.export.jobs import Crew
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.targets import TARGETS
from budgeted_gs.export.tiling import write_tileset
from budgeted_gs.export.viewer import viewer_files
from budgeted_gs.export.workshop import Draft
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.lod import write_lod
from budgeted_gs.formats.marks import vector
from budgeted_gs.formats.sizes import file_size
from budgeted_gs.formats.turning import Z_UP, righting
from budgeted_gs.formats.writers import WRITERS
from budgeted_gs.progress import Progress, silent
from budgeted_gs.splats import Capture, Vector, row_width
from budgeted_gs.spool import Spool
from budgeted_gs.tree.factree import Tree

_HELD_WHOLE, _COPIES = ("sog", "usd"), 3  # these formats' writers hold about that many copies of a tier
# A SOG's rounding alone gives about this many dB at a coarseness of 1, and 6 fewer for each doubling.
_SOG_DECIBELS, _COARSEST = 52, 8
# Rounding this many dB under a tier's own error costs it about 0.3 dB. Finer steps buy less than more splats do.
_ROUNDING_MARGIN = 14


def check_memory(options: ExportOptions, capture_degree: int, splats: int) -> None:
    needed = _COPIES * splats * 4 * row_width(options.degree_for(capture_degree))
    if options.format in _HELD_WHOLE and options.memory and needed > options.memory:
        raise MemoryTooSmallError(options.memory, needed, f"writing this tier as {options.format}")


class Output:
    def __init__(self, tree: Tree, options: ExportOptions, up: np.ndarray, destination: Destination) -> None:
        """Every tier states which way is `up`."""
        self._tree, self._options, self._up, self._destination = tree, options, vector(up), destination
        self._viewer = viewer_files() if options.format == "web" else {}  # early, since it may not be had
        self.transform, self.has_exact_size = _to_file(options, self._up), options.format.endswith("ply")

    def write(self, tier: Capture, path: Path, progress: Progress = silent, crew: Crew | None = None) -> int:
        """Returns the size."""
        baked, format = self._baked(tier), self._options.format
        if self._options.is_set:
            return write_lod(path.parent, [baked], baked.info)
        if format == "3d-tiles":
            return write_tileset(baked, path.parent, self._options.place, progress, crew)
        check_memory(self._options, baked.info.sh_degree, baked.info.splats)
        settings: dict[str, object] = {}
        if format == "ply":
            settings["doubles"] = self._options.doubles
        elif format == "sog" and isinstance(tier, Draft) and tier.psnr:
            doublings = (_SOG_DECIBELS - _ROUNDING_MARGIN - tier.psnr) / 6
            settings["coarseness"] = float(np.clip(2**doublings, 1, _COARSEST))
        return WRITERS[format].write(path, baked.batches(), baked.info, **settings)

    def write_set(self, tiers: Sequence[Capture], path: Path, progress: Progress) -> list[int]:
        """Returns each tier's size. The finest one's takes in the index."""
        order = sorted(range(len(tiers)), key=lambda index: -tiers[index].info.splats)
        total = write_lod(
            path.parent, [self._baked(tiers[i]) for i in order], self._baked(tiers[order[0]]).info, progress
        )
        units = [path.parent / Path(name).parent for name in json.loads(path.read_bytes())["filenames"]]
        sizes = [0] * len(tiers)
        for unit in units:
            sizes[order[int(unit.name.split("_")[0])]] += sum(file.stat().st_size for file in unit.iterdir())
        sizes[order[0]] += total - sum(sizes)
        return sizes

    def write_page(self) -> tuple[Path, int] | None:
        """The page around a set that is for the web, and the size of its viewer."""
        if not self._viewer or self.transform is None:
            return None
        folder, options = self._destination.path("").parent, self._options
        camera = options.opening_camera or next(iter(options.cameras), None)
        view = web.opening_view(camera, self._tree.body_bounds, self.transform)
        return folder / web.PAGE, web.write_page(folder, self._viewer, options.name, view)

    def count_for(self, size: int, sh_degree: int) -> int:
        """The most splats that fit: exactly, or for a format whose size depends on them, typically."""
        whole, options = self._baked(self._tree), self._options
        info = replace(whole.info, sh_degree=whole.degree_for(sh_degree))

        def size_at(count: int) -> int:
            return file_size(options.format, replace(info, splats=count), doubles=options.doubles)

        return bisect_right(range(1, info.splats + 1), size, key=size_at)

    def size_of(self, tier: Capture, spool: Spool) -> int:
        if self.has_exact_size:
            return file_size(self._options.format, self._baked(tier).info, doubles=self._options.doubles)
        with spool.scratch_folder() as folder:
            return self.write(tier, folder / self._destination.path("trial").name)

    @contextmanager
    def trial(self, tier: Capture, spool: Spool) -> Iterator[tuple[Capture, np.ndarray]]:
        """The tier as its format would give it back."""
        with spool.scratch_folder() as folder:
            self.write(tier, path := folder / self._destination.path("trial").name)
            yield self.read_back(path)

    def read_back(self, path: Path) -> tuple[Capture, np.ndarray]:
        """A written tier, and the transform that puts it back on the capture."""
        written, placement = open_capture(path), np.eye(4)
        placement[:3, 3] = np.subtract(written.info.origin, self._baked(self._tree).info.origin)
        return written, placement if self.transform is None else np.linalg.inv(self.transform) @ placement

    def _baked(self, tier: Capture) -> Baked:
        pads_sh = bool(self._options.target and TARGETS[self._options.target].needs_full_sh)
        return Baked(tier, self._up, self.transform, _unless_identity(self._options.colour_matrix), pads_sh)


def _to_file(options: ExportOptions, up: Vector) -> np.ndarray | None:
    """From the capture's axes. For a page or a target, `up` is turned to that program's."""
    given = options.transform
    if options.format == "web":
        moved = np.eye(4) if given is None else np.asarray(given)
        return righting(vector(moved[:3, :3] @ up), web.VIEWER_UP) @ moved
    if not options.target or options.format == "3d-tiles":  # a tileset stands itself, and stays on its map
        return _unless_identity(given)
    to_target = np.eye(4)
    to_target[:3, :3] = np.multiply(TARGETS[options.target].axes, TARGETS[options.target].unit)
    return _unless_identity(to_target @ (righting(up, Z_UP) if given is None else given))


def _unless_identity(matrix: np.ndarray | None) -> np.ndarray | None:
    return None if matrix is None or np.array_equal(matrix, np.eye(len(matrix))) else np.asarray(matrix, np.float64)
