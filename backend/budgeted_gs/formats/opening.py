"""Telling which format a path holds. Contents decide wherever they can, since files get renamed."""

import re
from pathlib import Path

from budgeted_gs.errors import FileError
from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.formats.compressed_ply_capture import CompressedPlyCapture
from budgeted_gs.formats.folders import open_folder
from budgeted_gs.formats.glb_capture import GLB_MAGIC, open_glb
from budgeted_gs.formats.ksplat_capture import open_ksplat
from budgeted_gs.formats.lod import open_streamed
from budgeted_gs.formats.ply_capture import PlyCapture
from budgeted_gs.formats.ply_header import read_header
from budgeted_gs.formats.reading import open_regular, read_json, reading
from budgeted_gs.formats.sog_capture import open_bundled_sog, open_loose_sog
from budgeted_gs.formats.splat_capture import SplatCapture
from budgeted_gs.formats.spz_capture import GZIP_MAGIC, SPZ_MAGIC, SpzCapture
from budgeted_gs.formats.tileset import open_tileset
from budgeted_gs.formats.unread import refuse_if_known
from budgeted_gs.formats.usd_capture import USD_SUFFIXES, UsdCapture


def open_capture(path: str | Path) -> FileCapture:
    """Opens a file or a folder, reading no more than it takes to describe it."""
    path = Path(path)
    with reading(path):
        return open_folder(path, _open_file) if path.is_dir() else _open_file(path)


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
    if start.startswith(GLB_MAGIC):
        return open_glb(path)
    if start.startswith((GZIP_MAGIC, SPZ_MAGIC)):
        return SpzCapture(path)
    if suffix == ".ksplat":
        return open_ksplat(path)
    if suffix in USD_SUFFIXES:
        return UsdCapture(path)
    if start.startswith((b"PXR-USDC", b"#usda")):
        raise FileError(path, "is USD, which is read only under a name that ends in .usd")
    refuse_if_known(path)
    if start.startswith(b"PK"):
        return open_bundled_sog(path)
    if suffix == ".json":
        match meta := read_json(path):
            case {"means": _}:
                return open_loose_sog(path, meta)
            case {"tree": _, "filenames": _} if may_stream:
                return open_streamed(path, meta, lambda unit: _open_file(unit, may_stream=False))
            case {"asset": _, "root": _}:
                return open_tileset(path, meta)
    raise FileError(path, "is not a splat file: PLY, compressed PLY, SPZ, .splat, .ksplat, SOG, glTF or USD")
