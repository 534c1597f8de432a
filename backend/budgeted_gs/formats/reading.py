"""Turning what goes wrong while a file is read into a message that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from budgeted_gs.errors import FileError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileError(path, "does not exist") from error
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror or error}") from error
