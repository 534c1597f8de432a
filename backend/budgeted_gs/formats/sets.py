"""Replacing a set of many files, so that the earlier set stays whole until the new one is."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from budgeted_gs.errors import FileError


@contextmanager
def new_set(folder: Path, stems: str) -> Iterator[str]:
    """Yields a stamp. The block writes subfolders named `STEM-STAMP`, and last the index that points into them.

    Then the subfolders of earlier sets are removed or, if it failed, its own. `stems` is a regular expression.
    """
    pattern = rf"{stems}-[0-9a-f]{{8}}"
    # It follows from the names that are taken, so the same export to a new folder gives the same files.
    taken = sorted(part.name for part in folder.glob("*-*") if re.fullmatch(pattern, part.name))
    stamp, is_whole = f"{zlib.crc32(repr(taken).encode()):08x}", False
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield stamp
        is_whole = True
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror or error}") from error
    finally:
        for part in folder.glob("*-*"):
            if re.fullmatch(pattern, part.name) and part.name.endswith(stamp) != is_whole:
                shutil.rmtree(part, ignore_errors=True)
