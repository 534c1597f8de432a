"""Crops, the floater filter and taking the sky away, as edits."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from budgeted_gs.body import Sky
from budgeted_gs.crops import Crop, crop_edits
from budgeted_gs.edits import Delete, Edit, sphere
from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.recent import Recent
from budgeted_gs.tree.edited import edited
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.floaters import floaters

_SAMPLE = 150_000
_KEPT_STRENGTHS = 4

_skies: WeakKeyDictionary[Tree, Sky] = WeakKeyDictionary()
_floaters: WeakKeyDictionary[Tree, Recent[Edit]] = WeakKeyDictionary()  # by strength: every frame asks again


class NothingLeftError(BudgetedError):
    def __init__(self) -> None:
        super().__init__("The edits, crops and floater filter leave no splats")


def cleaned_tree(
    tree: Tree,
    *,
    crops: Sequence[Crop] = (),
    floater_strength: float = 0.0,
    without_sky: bool = False,
    progress: Progress = silent,
) -> Tree:
    """`floater_strength`, from 0 to 1, removes what hangs ever closer to a surface.

    A sky is a shell of splats far around the rest.
    """
    edits = [*filter_edits(tree.base, floater_strength, without_sky, span(progress, 0, 0.8)), *crop_edits(crops)]
    return require_splats(edited(tree, edits, progress=span(progress, 0.8, 1)))


def require_splats(tree: Tree) -> Tree:
    if not tree.info.splats:
        raise NothingLeftError
    return tree


def filter_edits(tree: Tree, floater_strength: float, without_sky: bool, progress: Progress = silent) -> list[Edit]:
    if not 0 <= floater_strength <= 1:
        raise BudgetedError(f"The floater filter's strength must be from 0 to 1, not {floater_strength}")
    if not (floater_strength or without_sky):
        return []
    sky = _skies.get(tree) or _skies.setdefault(tree, Sky.of(tree.sample(_SAMPLE).positions))
    under_sky = sphere(sky.centre, min(sky.nearest, 1e30))
    edits: list[Edit] = [Delete(~under_sky)] if without_sky else []
    if floater_strength:
        known = _floaters.setdefault(tree, Recent(_KEPT_STRENGTHS))
        edits.append(
            known.get(floater_strength, lambda: Delete(floaters(tree, floater_strength, progress) & under_sky))
        )
    return edits
