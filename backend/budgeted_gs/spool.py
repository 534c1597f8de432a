"""Arrays parked on disk, so that memory does not grow with a job's splats or pictures."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.files import partial_path


class Loadable(Protocol):
    def load(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Parked:
    file: Any
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @staticmethod
    def at_end(file: Any, array: np.ndarray) -> "Parked":
        offset = file.seek(0, 2)
        file.write(np.ascontiguousarray(array).reshape(-1).data)
        return Parked(file, offset, array.shape, array.dtype)

    def load(self) -> np.ndarray:
        array = np.empty(self.shape, self.dtype)
        self.file.seek(self.offset)
        self.file.readinto(array.reshape(-1).data)
        return array


class Spool:
    def __init__(self, file: Any, folder: Path) -> None:
        self._file, self.folder = file, folder

    def park(self, array: np.ndarray) -> Parked:
        return Parked.at_end(self._file, array)

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        (folder := partial_path(self.folder / "scratch")).mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def spool_in(folder: Path) -> Iterator[Spool]:
    """Its file has no name, so a kill leaves nothing. A full disk or a locked folder becomes a `FileError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            yield Spool(file, folder)
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror or error}") from error
