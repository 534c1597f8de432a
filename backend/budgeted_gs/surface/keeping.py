"""Tiles' meshes, kept so that a moving mesh or another frame costs only the tiles that are new."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from budgeted_gs.crops import crop_rows
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance
from budgeted_gs.surface.meshing import Mesh, tile_mesh
from budgeted_gs.surface.tiles import Tile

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


_meshes: Recent[Mesh] = Recent(1000)  # of 30 kB at most


def capture_key(renderer: Renderer, instance: Instance) -> str:
    """All that a tile's mesh depends on, but for the tile."""
    tree = instance.tree
    return f"{renderer.rasterizer} {tree.checksum} {tree.info} {crop_rows(instance.crops).tobytes().hex()}"


def kept_mesh(renderer: Renderer, instance: Instance, capture: str, tile: Tile) -> Mesh:
    return _meshes.get((capture, tile), lambda: tile_mesh(renderer, instance, tile))
