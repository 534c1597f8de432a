"""The names of an export's files, and which files it must not replace."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from budgeted_gs.errors import BudgetedError, FileError
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.formats.lod import LOD_META
from budgeted_gs.formats.tileset import TILESET
from budgeted_gs.formats.usd_capture import require_usd
from budgeted_gs.formats.writers import WRITERS


class Destination:
    def __init__(self, directory: Path, tree_path: Path, options: ExportOptions) -> None:
        if not options.name or any(letter in "/\\:" or letter < " " for letter in options.name):
            raise BudgetedError(f"{options.name!r} cannot be the start of a file's name")
        self._directory, self._options = directory, options
        self._sources = [tree_path, *map(Path, options.sources)]

    def path(self, label: str) -> Path:
        name, format = self._options.name, self._options.format
        if self._options.is_set:
            return self._directory / f"{name}-{format}" / LOD_META
        if format == "3d-tiles":
            return self._directory / f"{name}-{label}-tiles" / TILESET
        return self._directory / f"{name}-{label}{WRITERS[format].suffix}"

    def check(self, paths: Sequence[Path]) -> None:
        """Refuses what must not be replaced."""
        for path in paths:
            if self._is_source(path):
                raise FileError(path, "is the source, which is never replaced")
            if path.is_dir():
                raise FileError(path, "is a folder")
            if path.exists() and not self._options.overwrite:
                raise FileError(path, "already exists, and overwriting is off")
            if self._options.format == "usd":
                require_usd(path)

    def work_folder(self, key: int) -> Path:
        return self._directory / f"{self._options.name}-unfinished-{key:016x}"

    def report_path(self) -> Path:
        """Numbered, if an earlier export's report must stay."""

        def is_free(path: Path) -> bool:
            return not path.exists() or (self._options.overwrite and not self._is_source(path))

        names = (f"{self._options.name}-report{f'-{number}' if number > 1 else ''}.html" for number in count(1))
        return next(
            path for name in names if is_free(path := self._directory / name) and is_free(path.with_suffix(".json"))
        )

    def _is_source(self, path: Path) -> bool:
        """A new streamed set or tileset also removes the old one's units, so a source must not lie among those."""
        sources = [source for source in self._sources if source.exists()]
        is_index = path.name in (LOD_META, TILESET)
        if is_index and any(source.resolve().parent.parent == path.parent.resolve() for source in sources):
            return True
        return path.exists() and any(map(path.samefile, sources))
