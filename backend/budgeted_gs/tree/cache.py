"""Trees kept between runs, so that a capture is built only once."""

import hashlib
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from budgeted_gs import __version__
from budgeted_gs.errors import FileError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.tree.factree import SUFFIX, VERSION, Method, Tree

_IN_USE_SECONDS = 600
_PROBES, _PROBE_BYTES = 16, 4096


def cache_dir() -> Path:
    return Path(
        os.environ.get("BUDGETED_GS_CACHE") or platformdirs.user_cache_path("budgeted-gs", appauthor=False) / "trees"
    )


def load_tree(path: str | Path, *, method: Method = "merge", progress: Progress = silent) -> Tree:
    """Opens a .factree, or the tree of a capture, which is built if the cache lacks a sound and current one."""
    if tree := cached_tree(path, method):
        return tree
    from budgeted_gs.formats import open_capture
    from budgeted_gs.tree.build import build_tree

    capture = open_capture(path)
    family, state = _key(Path(path), capture.files, method)
    return store(family, state, lambda target: build_tree(capture, target, method=method, progress=progress))


def cached_tree(path: str | Path, method: Method = "merge") -> Tree | None:
    """Never builds."""
    if Path(path).suffix.lower() == SUFFIX:
        return Tree(path)
    from budgeted_gs.formats import open_capture

    return fetch(*_key(Path(path), open_capture(path).files, method))


def fetch(family: str, state: str) -> Tree | None:
    """`family` names what a tree is of, and `state` the contents that it was built from."""
    for folder in _folders():
        with suppress(FileError, OSError):
            tree = _watched(Tree(folder / _name(family, state)))
            # A file that anything has written to since it was stored must prove itself. Others are checked as read.
            if tree.path.stat().st_mtime != _seal(tree):
                tree.verify()
            _apply_seal(tree)
            return tree
    return None


def store(family: str, state: str, build: Callable[[Path], Tree], keep: int = 1) -> Tree:
    """Builds into the cache, and leaves the `keep` trees of the family that were used last, and any others in use."""
    folder = next(filter(_is_writable, _folders()), cache_dir())
    try:
        tree = _watched(build(folder / _name(family, state)))
    except FileError:
        # Windows cannot replace a file that is open, as it is if another process has just built the same tree.
        if theirs := fetch(family, state):
            return theirs
        raise
    _apply_seal(tree)
    with suppress(OSError):
        others = set(folder.glob(f"{_digest(family)}-*{SUFFIX}")) - {tree.path}
        for older in sorted(others, key=lambda path: -path.stat().st_atime)[keep - 1 :]:
            if keep == 1 or time.time() - older.stat().st_atime > _IN_USE_SECONDS:
                older.unlink()
    return tree


def _folders() -> Iterator[Path]:
    """The cache, then a private folder for when it is read-only, as on many farms."""
    yield cache_dir()
    if not _is_writable(cache_dir()):
        private = Path(tempfile.gettempdir()) / f"budgeted-gs-{_digest(str(Path.home()))}"
        private.mkdir(mode=0o700, exist_ok=True)
        if not hasattr(os, "getuid") or private.lstat().st_uid == os.getuid():
            yield private


def _key(path: Path, files: list[Path], method: Method) -> tuple[str, str]:
    """Size and time notice nearly every change. A few probes of the contents notice a swap that keeps both."""
    state = hashlib.sha256()
    for file in files:
        status = file.stat()
        state.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        with file.open("rb", buffering=0) as stream:
            for probe in range(_PROBES):
                stream.seek(status.st_size * probe // _PROBES)
                state.update(stream.read(_PROBE_BYTES))
    return f"{method} {path.resolve()}", state.hexdigest()


def _name(family: str, state: str) -> str:
    """Another release may build another tree, and a frame must not depend on who filled the cache."""
    return f"{_digest(family)}-{_digest(__version__ + state)}{SUFFIX}"


def _digest(text: str) -> str:
    return hashlib.sha256(f"{VERSION} {text}".encode(errors="surrogatepass")).hexdigest()[:20]


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, `tempfile` retries almost for ever in a folder that denies writing.
        probe = folder / f".{secrets.token_hex(8)}.probe"
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


def _seal(tree: Tree) -> int:
    """A modification time that no write would give: an even second of the year 2020, taken from the checksum."""
    return 1_577_836_800 + 2 * (tree.checksum % 15_000_000)


def _apply_seal(tree: Tree) -> None:
    with suppress(OSError):
        os.utime(tree.path, (time.time(), _seal(tree)))


def _watched(tree: Tree) -> Tree:
    """Damage found while reading breaks the seal, so that the next fetch checks the file and rejects it."""
    path = tree.path

    def break_seal() -> None:
        with suppress(OSError):
            os.utime(path)

    tree.on_damage = break_seal
    return tree
