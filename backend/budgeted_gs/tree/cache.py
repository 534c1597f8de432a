"""Trees kept between runs, so that a capture is built only once."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from budgeted_gs import __version__
from budgeted_gs.device import Device
from budgeted_gs.errors import FileError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.tree import shelf
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layout import SUFFIX, VERSION, Method

_PROBES, _PROBE_BYTES = 16, 4096


def load_tree(
    path: str | Path,
    *,
    method: Method = "merge",
    device: Device | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> Tree:
    """Opens a .factree, or the tree of a capture, which is built if the cache lacks a sound and current one."""
    if tree := cached_tree(path, method):
        return tree
    from budgeted_gs.formats import open_capture
    from budgeted_gs.tree.build import build_tree

    capture = open_capture(path)
    family, state = _key(Path(path), capture.files, method)
    tree = store(
        family, state, partial(build_tree, capture, method=method, device=device, memory=memory, progress=progress)
    )
    with suppress(OSError):
        shelf.source_note(tree.path).write_bytes(os.fsencode(Path(path).resolve()))
    tree.source = Path(path).absolute()
    return tree


def cached_tree(path: str | Path, method: Method = "merge") -> Tree | None:
    """Never builds."""
    if Path(path).suffix.lower() == SUFFIX:
        return Tree(path)
    from budgeted_gs.formats import open_capture

    family, state = _key(Path(path), open_capture(path).files, method)
    if tree := fetch(family, state) or _of_moved_capture(state):
        tree.source = Path(path).absolute()
    return tree


def entry_for(path: Path, files: list[Path]) -> Path:
    """Where a capture's usual tree is, or will be."""
    return shelf.cache_dir() / _name(*_key(path, files, "merge"))


def fetch(family: str, state: str) -> Tree | None:
    """`family` names what a tree is of, and `state` the contents that it was built from."""
    return next(filter(None, (_sound_tree(folder / _name(family, state)) for folder in shelf.folders())), None)


def store(family: str, state: str, build: Callable[[Path], Tree]) -> Tree:
    """Builds into the cache, and removes the other trees of the family that are not in use."""
    folder, limit = next(filter(shelf.is_writable, shelf.folders()), shelf.cache_dir()), shelf.cache_limit()
    try:
        tree = _watched(build(folder / _name(family, state)))
    except FileError:
        # Windows cannot replace a file that is open, as it is if another process has just built the same tree.
        if theirs := fetch(family, state):
            return theirs
        raise
    _apply_seal(tree)
    for older in shelf.entries(folder):
        if older.name.startswith(_digest(family)) and older != tree.path:
            shelf.remove(older)
    shelf.evict(folder, limit)
    return tree


def _sound_tree(path: Path) -> Tree | None:
    with suppress(FileError, OSError):
        tree = _watched(Tree(path))
        # A file that anything has written to since it was stored must prove itself. Others are checked as read.
        if path.stat().st_mtime != _seal(tree):
            tree.verify()
        _apply_seal(tree)
        return tree
    return None


def _of_moved_capture(state: str) -> Tree | None:
    """The first capture must have gone, since two that both exist may differ where no probe looks."""
    ending = _name("", state).partition("-")[2]
    for entry in (entry for folder in shelf.folders() for entry in folder.glob(f"*-{ending}")):
        with suppress(OSError):
            if not Path(os.fsdecode(shelf.source_note(entry).read_bytes())).exists() and (tree := _sound_tree(entry)):
                return tree
    return None


def mark_of(files: list[Path]) -> str:
    """Of sizes and a few probes of the contents. It is stored with edits, so every release must give the same."""
    mark = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        mark.update(str(size).encode())
        with file.open("rb", buffering=0) as stream:
            for probe in range(_PROBES):
                stream.seek(size * probe // _PROBES)
                mark.update(stream.read(_PROBE_BYTES))
    return mark.hexdigest()[:20]


def _key(path: Path, files: list[Path], method: Method) -> tuple[str, str]:
    """Times notice nearly every change. The mark notices a swap that keeps them."""
    return f"{method} {path.resolve()}", f"{method} {mark_of(files)} {[file.stat().st_mtime_ns for file in files]}"


def _name(family: str, state: str) -> str:
    """Another release may build another tree, and a frame must not depend on who filled the cache."""
    return f"{_digest(family)}-{_digest(__version__ + state)}{SUFFIX}"


def _digest(text: str) -> str:
    return hashlib.sha256(f"{VERSION} {text}".encode(errors="surrogatepass")).hexdigest()[:20]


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
