"""What readers share: limits, and turning what goes wrong into a message that names the file."""

import json
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from budgeted_gs.errors import BudgetedError, FileError

MAX_DESCRIPTION_BYTES = 32_000_000  # of a meta.json or a lod-meta.json
MAX_UNPACKED_BYTES, MAX_UNPACKING_RATIO = 128_000_000, 50  # an archive may pass either, but not both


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
    except (BudgetedError, ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RuntimeError) as error:
        raise FileError(path, f"{part} is not valid: {str(error)[:200]}") from error


def check_unpacking(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > (limit := max(MAX_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed)):
        raise FileError(path, f"claims to unpack to {unpacked:,} bytes, past the limit of {limit:,} for its size")


def inside(description: Path, name: str) -> Path:
    """The file that a description names. It must be a regular file, in the description's folder or below."""
    relative = PureWindowsPath(name)  # this flavour understands both kinds of slash
    if relative.anchor or ".." in relative.parts or "\0" in name:
        raise FileError(description, f"names a file outside its folder: {name[:80]!r}")
    path = description.parent.joinpath(*relative.parts)
    if not path.is_file():
        raise FileError(description, f"needs {name[:80]!r}, which is missing")
    return path


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts frame9 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name))]


def open_regular(path: Path) -> IO[bytes]:
    """Opening a named pipe would wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileError(path, "is not a regular file")
    return path.open("rb")


def read_json(path: Path, limit: int = MAX_DESCRIPTION_BYTES) -> Any:
    with reading(path), open_regular(path) as file:
        return parse_json(path, file, path.stat().st_size, limit)


def parse_json(path: Path, file: IO[bytes], size: int, limit: int = MAX_DESCRIPTION_BYTES) -> Any:
    if not size:
        raise FileError(path, "is empty")
    if size > limit:
        raise FileError(path, f"holds {size:,} bytes of JSON, past the limit of {limit:,}")
    try:
        return json.loads(file.read(size))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid JSON: {error}") from error
