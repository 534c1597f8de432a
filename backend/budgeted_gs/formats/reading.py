"""Turning what goes wrong while a file is read into a message that names the file."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from budgeted_gs.errors import BudgetedError, FileError

MAX_JSON_BYTES = 512_000_000


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileError(error.filename or path, "does not exist") from error
    except EOFError as error:
        raise FileError(path, "is cut short") from error
    except (zlib.error, zipfile.BadZipFile) as error:
        raise FileError(path, f"is damaged or cut short: {error}") from error
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror or error}") from error


@contextmanager
def interpreting(path: Path, part: str) -> Iterator[None]:
    """For code that picks parsed data apart, where any missing or mistyped entry is the file's fault."""
    try:
        yield
    except FileError:
        raise
    except KeyError as error:
        raise FileError(path, f"{part} has no {error.args[0]!r}") from error
    except (BudgetedError, ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise FileError(path, f"{part} is not valid: {str(error)[:200]}") from error


def read_json(path: Path) -> Any:
    with reading(path), path.open("rb") as file:
        return parse_json(path, file, path.stat().st_size)


def parse_json(path: Path, file: BinaryIO, size: int, limit: int = MAX_JSON_BYTES) -> Any:
    if size > limit:
        raise FileError(path, f"holds {size:,} bytes of JSON, past the limit of {limit:,}")
    try:
        return json.loads(file.read(size or -1))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid JSON: {error}") from error
