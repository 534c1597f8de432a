"""Tiles' meshes, kept in memory and on disk, so that a moving mesh or another process costs only the new tiles."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.crops import crop_rows
from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance
from budgeted_gs.surface.meshing import Mesh, tile_mesh
from budgeted_gs.surface.tiles import Tile
from budgeted_gs.tree import shelf

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The `count` values that were used last."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value = self._values[key] = self._values.pop(key) if key in self._values else make()
        if len(self._values) > self._count:
            del self._values[next(iter(self._values))]
        return value


_meshes: Recent[Mesh] = Recent(600)  # of up to about 50 kB


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]


def capture_key(renderer: Renderer, instance: Instance) -> str:
    """Of all that a tile's mesh depends on, but for the tile. Another release may fuse another mesh."""
    tree = instance.tree
    return digest(__version__, renderer.rasterizer, tree.checksum, tree.info, crop_rows(instance.crops).tobytes())


class TileStore:
    """For one job. A cache that is damaged, full or read-only only costs time."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self._has_written = renderer, False

    @cached_property
    def _folders(self) -> list[Path]:
        """Only the last may be writable."""
        with suppress(OSError):
            return list(shelf.folders())
        return [shelf.cache_dir()]

    def mesh(self, instance: Instance, capture: str, tile: Tile) -> Mesh:
        key = digest(capture, tile)
        return _meshes.get(key, lambda: self._read(key) or self._write(key, tile_mesh(self._renderer, instance, tile)))

    def close(self) -> None:
        if self._has_written:
            shelf.evict_tiles(self._folders[-1], shelf.cache_limit())

    def _read(self, key: str) -> Mesh | None:
        for path in (shelf.tile_entry(folder, key) for folder in self._folders):
            # An archive checks each array against its checksum.
            with suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
                with path.open("rb") as file, np.load(file) as arrays:
                    mesh = Mesh(*(arrays[name] for name in Mesh._fields))
                with suppress(OSError):
                    os.utime(path)
                return mesh
        return None

    def _write(self, key: str, mesh: Mesh) -> Mesh:
        self._has_written = True
        with suppress(FileError), atomic_write(shelf.tile_entry(self._folders[-1], key)) as file:
            np.savez(file, **mesh._asdict())
        return mesh
