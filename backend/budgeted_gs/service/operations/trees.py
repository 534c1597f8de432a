"""Building trees, and looking after their cache. Finding a cached tree does not wait for Numba to load."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.placement.proxy import proxy_mesh
from budgeted_gs.progress import Progress
from budgeted_gs.scene import Crop
from budgeted_gs.tree.cache import cache_dir, load_tree
from budgeted_gs.tree.factree import Tree

_PROXY_NODES = 500_000


def crop_shapes(crops: Sequence[dict[str, Any]]) -> list[Crop]:
    return [Crop(crop["shape"], np.array(crop["capture_to_shape"]), crop["keep_inside"]) for crop in crops]


def load(
    path: str, method: Any, crops: Sequence[dict[str, Any]], floater_strength: float, progress: Progress
) -> dict[str, Any]:
    with load_tree(Path(path), method=method, progress=progress) as whole:
        if not crops and not floater_strength:
            return _describe(whole)
        from budgeted_gs.tree.cleanup import NothingLeftError, cleaned_tree

        try:
            cleaned = cleaned_tree(
                whole, crops=crop_shapes(crops), floater_strength=floater_strength, progress=progress
            )
        except NothingLeftError:
            return {**_describe(whole), "splats": 0}
        with cleaned:
            return _describe(cleaned)


def proxy(tree: str, resolution: int, progress: Progress) -> dict[str, Any]:
    from budgeted_gs.tree.coarsen import coarsest

    progress("Tracing surfaces", 0.0)
    with Tree(Path(tree)) as opened:
        vertices, quads = proxy_mesh(coarsest(opened, _PROXY_NODES), np.array(opened.body_bounds), resolution)
    return {"vertices": vertices, "quads": quads}


def cache_size(progress: Progress) -> dict[str, Any]:
    return {"folder": str(cache_dir()), "bytes": sum(path.stat().st_size for path in _cached_trees())}


def clear_cache(progress: Progress) -> dict[str, Any]:
    for path in _cached_trees():
        path.unlink(missing_ok=True)
    return cache_size(progress)


def _cached_trees() -> list[Path]:
    return list(cache_dir().glob("*.factree"))


def _describe(tree: Tree) -> dict[str, Any]:
    return {"tree": str(tree.path), "splats": tree.info.splats, "notes": list(tree.notes)}
