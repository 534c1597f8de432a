"""Building trees, and looking after their cache. Finding a cached tree does not wait for Numba to load."""

from collections.abc import Sequence
from contextlib import ExitStack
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
    path: str,
    progress: Progress,
    method: Any = "merge",
    crops: Sequence[dict[str, Any]] = (),
    floater_strength: float = 0.0,
    as_heat_map: bool = False,
) -> dict[str, Any]:
    with ExitStack() as opened:
        tree = opened.enter_context(load_tree(Path(path), method=method, progress=progress))
        if crops or floater_strength:
            from budgeted_gs.tree.cleanup import NothingLeftError, cleaned_tree

            try:
                tree = cleaned_tree(
                    tree, crops=crop_shapes(crops), floater_strength=floater_strength, progress=progress
                )
            except NothingLeftError:
                return {"tree": str(tree.path), "splats": 0, "notes": []}
            opened.enter_context(tree)
        if as_heat_map:
            from budgeted_gs.train.heat_map import theta_tree

            tree = opened.enter_context(theta_tree(tree, progress=progress))
        return {"tree": str(tree.path), "splats": tree.info.splats, "notes": list(tree.notes)}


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
