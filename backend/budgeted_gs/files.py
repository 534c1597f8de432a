"""Writing files so that a failure never leaves a partial one under its final name."""

import glob
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from budgeted_gs.errors import FileError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` only once the block has finished and its bytes are on disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_partials(path)
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _remove_abandoned_partials(path: Path) -> None:
    """A killed writer cannot clean up after itself. The age test spares writers on other machines of a farm."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*-*.partial"):
        with suppress(OSError, ValueError):
            writer = int(partial.name.rsplit(".", 2)[1].split("-")[0])
            if not psutil.pid_exists(writer) and time.time() - partial.stat().st_mtime > 3600:
                partial.unlink()
