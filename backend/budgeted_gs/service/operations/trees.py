"""Building trees, and looking after their cache. Finding a cached tree does not wait for Numba to load."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from budgeted_gs.crops import Crop
from budgeted_gs.formats import open_capture
from budgeted_gs.progress import Progress
from budgeted_gs.service import calls
from budgeted_gs.service.library import stamp
from budgeted_gs.service.payloads import CropFields
from budgeted_gs.tree import cache, shelf
from budgeted_gs.tree.factree import SUFFIX, Tree


def crop_shapes(crops: Sequence[CropFields]) -> list[Crop]:
    return [Crop(crop["shape"], np.array(crop["capture_to_shape"]), crop["keep_inside"]) for crop in crops]


@calls.LoadTree.operation
def load_tree(call: calls.LoadTree, progress: Progress) -> calls.LoadedTree:
    source = None if Path(call.path).suffix.lower() == SUFFIX else open_capture(call.path)
    stamps = [(str(file), stamp(file)) for file in [*source.files, *source.folders]] if source else []
    blocks = source.block_names if source else []

    def loaded(tree: Tree, splats: int, notes: Sequence[str]) -> calls.LoadedTree:
        return {"tree": str(tree.path), "splats": splats, "notes": list(notes), "blocks": blocks, "stamps": stamps}

    with ExitStack() as opened:
        tree = opened.enter_context(
            cache.load_tree(Path(call.path), method=call.method, memory=call.memory, progress=progress)
        )
        if call.crops or call.floater_strength or call.without_sky:
            from budgeted_gs.tree.cleanup import NothingLeftError, cleaned_tree

            try:
                cleaned = cleaned_tree(
                    tree,
                    crops=crop_shapes(call.crops),
                    floater_strength=call.floater_strength,
                    without_sky=call.without_sky,
                    memory=call.memory,
                    progress=progress,
                )
            except NothingLeftError:
                return loaded(tree, splats=0, notes=[])
            tree = opened.enter_context(cleaned)
        if call.as_heat_map:
            from budgeted_gs.train.heat_map import theta_tree

            tree = opened.enter_context(theta_tree(tree, progress=progress))
        return loaded(tree, tree.info.splats, tree.notes)


@calls.MeasureCache.operation
def measure_cache(call: calls.MeasureCache, progress: Progress) -> calls.CacheSize:
    return {"folder": str(shelf.cache_dir()), "bytes": shelf.cache_bytes(), "limit": shelf.cache_limit()}


@calls.ClearCache.operation
def clear_cache(call: calls.ClearCache, progress: Progress) -> calls.CacheSize:
    shelf.evict(shelf.cache_dir(), 0)
    shelf.remove_lone_notes(shelf.cache_dir())
    return measure_cache(calls.MeasureCache(), progress)
