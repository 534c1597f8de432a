"""Where tiers go, and in which format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from budgeted_gs.errors import BudgetedError, FileError
from budgeted_gs.export.baking import Baked
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.spool import Spool
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.splats import Capture
from budgeted_gs.tree.factree import Tree

_SUFFIXES = {"ply": ".ply", "compressed-ply": ".compressed.ply", "spz": ".spz"}


class Output:
    def __init__(self, directory: Path, tree: Tree, options: ExportOptions) -> None:
        if not options.name or any(letter in "/\\:" or letter < " " for letter in options.name):
            raise BudgetedError(f"{options.name!r} cannot be the start of a file's name")
        self._directory, self._tree, self._options = directory, tree, options
        self._transform = _unless_identity(options.transform)
        self.can_choose_degree = options.format != "lod"

    def path(self, label: str) -> Path:
        return self._directory / f"{self._options.name}-{label}{_SUFFIXES[self._options.format]}"

    def check(self, paths: Sequence[Path]) -> None:
        """Refuses what must not be replaced."""
        for path in paths:
            if self._is_source(path):
                raise FileError(path, "is the source, which is never replaced")
            if path.is_dir():
                raise FileError(path, "is a folder")
            if path.exists() and not self._options.overwrite:
                raise FileError(path, "already exists, and overwriting is off")

    def report_path(self) -> Path:
        """Numbered, if an earlier export's report must stay."""

        def is_free(path: Path) -> bool:
            return not path.exists() or (self._options.overwrite and not self._is_source(path))

        names = (f"{self._options.name}-report{f'-{number}' if number > 1 else ''}.html" for number in count(1))
        return next(
            path for name in names if is_free(path := self._directory / name) and is_free(path.with_suffix(".json"))
        )

    def write(self, tier: Capture, path: Path) -> int:
        """Returns the size."""
        baked = self._baked(tier)
        return write_ply(path, baked.batches(), baked.info)

    def size_of(self, tier: Capture, spool: Spool) -> int:
        with spool.scratch_folder() as folder:
            return self.write(tier, folder / self.path("trial").name)

    @contextmanager
    def trial(self, tier: Capture, spool: Spool) -> Iterator[tuple[Capture, np.ndarray]]:
        """The tier as its format would give it back."""
        with spool.scratch_folder() as folder:
            self.write(tier, path := folder / self.path("trial").name)
            yield self.read_back(path)

    def read_back(self, path: Path) -> tuple[Capture, np.ndarray]:
        """A written tier, and the transform that puts it back on the capture."""
        written, placement = open_capture(path), np.eye(4)
        placement[:3, 3] = np.subtract(written.info.origin, self._baked(self._tree).info.origin)
        return written, placement if self._transform is None else np.linalg.inv(self._transform) @ placement

    def _baked(self, tier: Capture) -> Baked:
        return Baked(tier, self._transform, _unless_identity(self._options.colour_matrix))

    def _is_source(self, path: Path) -> bool:
        sources = map(Path, [self._tree.path, *self._options.sources])
        return path.exists() and any(source.exists() and path.samefile(source) for source in sources)


def _unless_identity(matrix: np.ndarray | None) -> np.ndarray | None:
    return None if matrix is None or np.array_equal(matrix, np.eye(len(matrix))) else np.asarray(matrix, np.float64)
