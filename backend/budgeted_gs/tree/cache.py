"""Trees kept between runs, so that a capture is built only once."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from budgeted_gs.errors import DamagedTreeError, FileError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.tree.factree import SUFFIX, VERSION, Method, Tree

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
    entry = _entry(family, state)
    try:
        tree = Tree(entry)
    except FileError:
        return None
    # A file that anything has written to since it was stored must prove itself. The rest is checked as it is read.
    if entry.stat().st_mtime != _seal(tree):
        try:
            tree.verify()
        except DamagedTreeError:
            tree.close()
            return None
        _apply_seal(tree)
    tree.on_damage = lambda: _break_seal(entry)
    return tree


def store(family: str, state: str, build: Callable[[Path], Tree]) -> Tree:
    """Builds into the cache, in place of the family's older trees. If the cache is read-only, the tree is temporary."""
    entry = _entry(family, state)
    if not _is_writable(entry.parent):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return build(Path(folder) / entry.name)  # the open file outlives its name
    tree = build(entry)
    _apply_seal(tree)
    tree.on_damage = lambda: _break_seal(entry)
    for older in entry.parent.glob(f"{_digest(family)}-*{SUFFIX}"):
        if older != entry:
            with suppress(OSError):
                older.unlink()
    return tree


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


def _entry(family: str, state: str) -> Path:
    return cache_dir() / f"{_digest(family)}-{_digest(state)}{SUFFIX}"


def _digest(text: str) -> str:
    return hashlib.sha256(f"{VERSION} {text}".encode(errors="surrogatepass")).hexdigest()[:20]


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _seal(tree: Tree) -> int:
    """A modification time that no write would give: an even second of the year 2020, taken from the checksum."""
    return 1_577_836_800 + 2 * (tree.checksum % 15_000_000)


def _apply_seal(tree: Tree) -> None:
    with suppress(OSError):
        os.utime(tree.path, (tree.path.stat().st_atime, _seal(tree)))


def _break_seal(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)
