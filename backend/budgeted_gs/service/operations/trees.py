"""Building trees, and looking after their cache. Finding a cached tree does not wait for Numba to load."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from budgeted_gs.edits import Edit, from_text
from budgeted_gs.formats import open_capture
from budgeted_gs.progress import Progress, silent
from budgeted_gs.service import calls
from budgeted_gs.service.library import stamp
from budgeted_gs.service.payloads import EditedFields, EditFields
from budgeted_gs.tree import cache, shelf
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layout import SUFFIX


def edits_for(tree: Tree, edits: Sequence[EditFields]) -> list[Edit]:
    origin = tree.info.origin
    restored = [(from_text(one["text"], Edit), np.subtract(one["origin"] or origin, origin)) for one in edits]
    return [edit.shifted(offset) if offset.any() else edit for edit, offset in restored]


def with_edits(tree: Tree, capture: EditedFields, most_pages: int | None = None, progress: Progress = silent) -> Tree:
    from budgeted_gs.tree.cleanup import filter_edits
    from budgeted_gs.tree.edited import edited

    filters = filter_edits(tree, capture["floater_strength"], capture["without_sky"], progress)
    return edited(tree, [*edits_for(tree, capture["edits"]), *filters], most_pages=most_pages, progress=progress)


@calls.LoadTree.operation
def load_tree(call: calls.LoadTree, progress: Progress) -> calls.LoadedTree:
    source = None if Path(call.path).suffix.lower() == SUFFIX else open_capture(call.path)
    stamps = [(str(file), stamp(file)) for file in [*source.files, *source.folders]] if source else []
    with ExitStack() as opened:
        tree = opened.enter_context(
            cache.load_tree(Path(call.path), method=call.method, memory=call.memory, progress=progress)
        )
        mark = cache.mark_of(source.files if source else [Path(call.path)])
        for edits in call.parts:
            from budgeted_gs.tree.parts import separated

            tree = opened.enter_context(separated(tree, edits_for(tree, edits), memory=call.memory, progress=progress))
        if call.as_heat_map:
            from budgeted_gs.train.heat_map import theta_tree

            tree = opened.enter_context(theta_tree(tree, progress=progress))
        if call.finds_floaters:
            from budgeted_gs.tree.floaters import floaters

            floaters(tree, 0, progress)
        return {
            "tree": str(tree.path),
            "splats": tree.info.splats,
            "origin": tree.info.origin,
            "bounds": tree.body_bounds.tolist(),
            "mark": mark,
            "notes": tree.notes,
            "blocks": source.block_names if source else [],
            "stamps": stamps,
        }


@calls.MeasureCache.operation
def measure_cache(call: calls.MeasureCache, progress: Progress) -> calls.CacheSize:
    return {"folder": str(shelf.cache_dir()), "bytes": shelf.cache_bytes(), "limit": shelf.cache_limit()}


@calls.ClearCache.operation
def clear_cache(call: calls.ClearCache, progress: Progress) -> calls.CacheSize:
    shelf.evict(shelf.cache_dir(), 0)
    shelf.remove_lone_notes(shelf.cache_dir())
    return measure_cache(calls.MeasureCache(), progress)
