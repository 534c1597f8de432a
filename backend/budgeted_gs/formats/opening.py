"""Telling which format a path holds. Contents decide wherever they can, since files get renamed."""

import re
from pathlib import Path

from budgeted_gs.errors import FileError
from budgeted_gs.formats.blocks import Blocks
from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.formats.compressed_ply import CompressedPlyCapture
from budgeted_gs.formats.lod import LOD_META, open_streamed
from budgeted_gs.formats.ply_capture import NotSplatsError, PlyCapture
from budgeted_gs.formats.ply_header import read_header
from budgeted_gs.formats.reading import natural_order, open_regular, read_json, reading
from budgeted_gs.formats.sog_capture import SOG_META, open_bundled_sog, open_loose_sog
from budgeted_gs.formats.splat_capture import SplatCapture
from budgeted_gs.formats.spz import GZIP_MAGIC, SPZ_MAGIC, SpzCapture

_BLOCK_SUFFIXES = (".ply", ".spz", ".splat", ".sog")
CAPTURE_SUFFIXES = (*_BLOCK_SUFFIXES, ".json")
_DEEPEST_BLOCK = 4


def open_capture(path: str | Path) -> FileCapture:
    """Opens a file or a folder, reading no more than it takes to describe it."""
    path = Path(path)
    with reading(path):
        if not path.is_dir():
            return _open_file(path)
        skipped: list[str] = []
        blocks = _find_blocks(path, skipped, _DEEPEST_BLOCK)
    if not blocks:
        raise FileError(path, f"holds no capture ({', '.join(CAPTURE_SUFFIXES[:-1])}, {SOG_META} or {LOD_META})")
    remarks = (f"Skipped {len(skipped):,} meshes or point clouds, such as {skipped[0]}",) if skipped else ()
    if len(blocks) == 1 and not remarks:
        return blocks[0]
    return Blocks(path, blocks, f"folder of {len(blocks):,} blocks", remarks=remarks)


def _open_file(path: Path, may_stream: bool = True) -> FileCapture:
    with reading(path), open_regular(path) as file:
        start = file.read(64)
    text, suffix = start.decode("utf-8-sig", "replace").lstrip().lower(), path.suffix.lower()
    if not start:
        raise FileError(path, "is empty")
    if re.match(r"ply\s*[\r\n]", text):
        header = read_header(path)
        vertex = header.element("vertex")
        return (CompressedPlyCapture if vertex and "packed_position" in vertex.types else PlyCapture)(path, header)
    if text.startswith(("<!doctype html", "<html", "version https://git-lfs")):
        raise FileError(path, "is a web page or a Git LFS pointer, not the capture itself; download it again")
    if suffix == ".splat":  # it has no header, so may start with any bytes
        return SplatCapture(path)
    if start.startswith((GZIP_MAGIC, SPZ_MAGIC)):
        return SpzCapture(path)
    if start.startswith(b"PK"):
        return open_bundled_sog(path)
    if suffix == ".json":
        match meta := read_json(path):
            case {"means": _}:
                return open_loose_sog(path, meta)
            case {"tree": _, "filenames": _} if may_stream:
                return open_streamed(path, meta, lambda unit: _open_file(unit, may_stream=False))
    raise FileError(path, "is not a splat file: PLY, compressed PLY, SPZ, .splat or SOG")


def _find_blocks(folder: Path, skipped: list[str], depth: int) -> list[FileCapture]:
    """Ordinary subfolders count only when the folder has no capture of its own, so that `tiers/` is left alone."""
    if meta := _meta_file(folder):
        return [_open_file(meta)]
    entries = sorted((e for e in folder.iterdir() if not e.name.startswith(".")), key=lambda e: natural_order(e.name))
    blocks = []
    for entry in entries:
        file = _meta_file(entry) if entry.is_dir() else entry if entry.suffix.lower() in _BLOCK_SUFFIXES else None
        try:
            blocks += [_open_file(file)] if file else []
        except NotSplatsError:
            skipped.append(entry.name)
    if blocks or not depth:
        return blocks
    subfolders = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    # A trainer saves the same block at several iterations, and the last is the one wanted.
    earlier = [entry for entry in subfolders if re.fullmatch(r"iteration_\d+", entry.name)][:-1]
    return [block for entry in subfolders if entry not in earlier for block in _find_blocks(entry, skipped, depth - 1)]


def _meta_file(folder: Path) -> Path | None:
    if (folder / LOD_META).is_file():
        return folder / LOD_META
    return folder / SOG_META if (folder / SOG_META).is_file() and any(folder.glob("*.webp")) else None
