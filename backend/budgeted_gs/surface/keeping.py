"""Tiles' meshes, kept in memory and on disk, so that a moving mesh or another process costs only the new tiles."""

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.edits import Clone
from budgeted_gs.edits.selections import Boxes
from budgeted_gs.recent import Recent
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import Instance
from budgeted_gs.surface.meshing import Mesh, tile_mesh
from budgeted_gs.surface.tiles import Tile
from budgeted_gs.tree.edited import EditedTree, edited
from budgeted_gs.tree.keepsakes import Keepsakes, digest

_REACH = 0.75  # of a tile's side, from its centre: the splats that shape it


_meshes: Recent[Mesh] = Recent(600)  # of up to about 50 kB


def capture_key(renderer: Renderer, instance: Instance) -> str:
    """Of all that a surface depends on, but for its tiles. Another release may fuse another mesh."""
    tree = instance.cropped.tree
    return digest(__version__, renderer.rasterizer, tree.checksum, tree.info)


def kept_mesh(renderer: Renderer, instance: Instance, tile: Tile, kept: Keepsakes) -> Mesh:
    """A tile is fused under only the edits that reach it, so that one edit costs only its own tiles.

    Those are kept in memory alone, or an animated crop would add to the cache with every frame.
    """
    tree, around = (
        instance.cropped.tree,
        Boxes(tile.box.mean(axis=0)[None], np.full((1, 3), _REACH * tile.side), np.zeros(1)),
    )
    edits = list(tree.edits) if isinstance(tree, EditedTree) else []
    clones = max((number + 1 for number, edit in enumerate(edits) if isinstance(edit, Clone)), default=0)
    edits[clones:] = [edit for edit in edits[clones:] if edit.selection.cover(around).some[0]]
    key = digest(capture_key(renderer, Instance(tree.base)), tile, [edit.key for edit in edits])

    def fused() -> Mesh:
        return tile_mesh(renderer, Instance(edited(tree.base, edits)), tile)

    return _meshes.get(key, lambda: fused() if edits else kept.read(key, Mesh) or kept.write(key, fused()))
