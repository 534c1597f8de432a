"""Which tree draws each capture: building trees as they are needed."""

import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.naming import capture_name
from budgeted_gs.progress import Progress
from budgeted_gs.scene import Filter
from budgeted_gs.service.calls import LoadedTree, LoadTree
from budgeted_gs.service.client import Worker
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.payloads import EditFields, InstanceFields, abbreviated

if TYPE_CHECKING:
    from budgeted_gs.tree.layout import Method

Rows = tuple[tuple[float, ...], ...]
"""A matrix that can be compared and hashed."""

Stamp = str | None


def rows(matrix: Any) -> Rows:
    return tuple(map(tuple, np.array(matrix, np.float64).tolist()))


_IN_PLACE, _AS_CAPTURED = rows(np.eye(4)), rows(np.eye(3))


class StoredEdit(NamedTuple):
    text: str
    origin: tuple[float, ...] | None = None  # of the tree that it was made on
    source: str = ""  # the mark of the file that it was made on
    only_in_viewport: bool = False


@lru_cache(16)  # instances then share one tuple, which is quick to compare
def _plain(edits: tuple[StoredEdit, ...]) -> tuple[EditFields, ...]:
    return tuple(
        {"text": edit.text, "origin": edit.origin, "only_in_viewport": edit.only_in_viewport} for edit in edits
    )


@dataclass(frozen=True)
class Recipe:
    """All that decides which tree a capture has, and what is cached with it."""

    path: str
    method: "Method" = "merge"
    parts: tuple[tuple[StoredEdit, ...], ...] = ()  # for one that was separated: the edits that leave only it
    as_heat_map: bool = False
    finds_floaters: bool = False
    blocks: tuple[str, ...] = field(default=(), compare=False)  # that a folder had when it was imported

    @property
    def plain(self) -> "Recipe":
        return replace(self, as_heat_map=False, finds_floaters=False)

    def check_blocks(self, found: list[str]) -> None:
        """Blocks may be added, renamed or retrained. But part of a city must not pass for the whole."""
        if len(found) < len(self.blocks):
            gone = next(name for name in self.blocks if name not in found)
            raise FileError(self.path, f"its block {gone} is missing; put it back, or press Reload to go on without it")


@dataclass(frozen=True)
class Placement:
    """A capture in a scene."""

    recipe: Recipe
    transform: Rows = _IN_PLACE
    colour_matrix: Rows = _AS_CAPTURED
    filter: Filter | None = None  # in place of the scene's
    edits: tuple[StoredEdit, ...] = ()  # the artist's, and then those of the crops
    floater_strength: float = 0.0
    without_sky: bool = False

    def instance(self, tree: str) -> InstanceFields:
        return InstanceFields(
            tree=tree,
            edits=_plain(self.edits),
            floater_strength=self.floater_strength,
            without_sky=self.without_sky,
            transform=self.transform,
            colour_matrix=self.colour_matrix,
            filter=self.filter,
        )

    def stale_warning(self, made: LoadedTree) -> str | None:
        edits = itertools.chain(self.edits, *self.recipe.parts)
        if any(edit.source not in ("", made["mark"]) for edit in edits):
            name = capture_name(self.recipe.path)
            return f"{name} has changed since it was edited. The edits still apply, to whatever is now in their places"
        return None


class Library:
    """Safe to use from any thread."""

    def __init__(self, builder: Worker) -> None:
        self._builder = builder
        self._jobs: dict[Recipe, Job[LoadedTree]] = {}
        self._stamps: dict[str, dict[str, Stamp]] = {}  # by capture, of the files and folders that it is read from
        self.memory: int | None = None  # for builds
        self._warned: set[str | None] = {None}
        self._lock = threading.RLock()

    @property
    def running(self) -> list[Job[LoadedTree]]:
        with self._lock:
            return [job for job in self._jobs.values() if not job.finished]

    def known(self, recipe: Recipe) -> Job[LoadedTree] | None:
        return self._jobs.get(recipe)

    def request(self, recipe: Recipe) -> Job[LoadedTree]:
        """Starts the work unless it has been started. A failed job stays failed until `forget` or `require`."""

        def load(progress: Progress) -> LoadedTree:
            if not (Path(recipe.path).is_file() or Path(recipe.path).is_dir()):
                raise FileError(recipe.path, "the capture is missing")
            parts = list(map(_plain, recipe.parts))
            call = LoadTree(recipe.path, recipe.method, parts, recipe.as_heat_map, recipe.finds_floaters, self.memory)
            made = self._builder.call(call, progress)
            with self._lock:
                if recipe.path in self._stamps:  # an older stamp stays, since an older tree may go with it
                    self._stamps[recipe.path] = dict(made["stamps"]) | self._stamps[recipe.path]
            return made

        with self._lock:
            if recipe not in self._jobs:
                self._stamps.setdefault(recipe.path, {recipe.path: stamp(recipe.path)})
                verb = "Mapping" if recipe.as_heat_map else "Cleaning up" if recipe.finds_floaters else "Preparing"
                self._jobs[recipe] = Job(f"{verb} {capture_name(recipe.path)}", load)
            return self._jobs[recipe]

    def require(self, recipe: Recipe, progress: Progress) -> LoadedTree:
        """Waits for the tree of the capture as it now is on disk."""
        self.notice_changes()
        return self._made(recipe, progress)

    def exact_instances(self, placements: Sequence[Placement], progress: Progress) -> list[InstanceFields]:
        """Waits as `require` does."""
        self.notice_changes()
        made = {recipe: self._made(recipe, progress) for recipe in {placement.recipe for placement in placements}}
        for warning in {one.stale_warning(made[one.recipe]) for one in placements} - self._warned:
            print(f"Budgeted GS: {warning}")
            self._warned.add(warning)
        return abbreviated([placement.instance(made[placement.recipe]["tree"]) for placement in placements])

    def live_instance(self, placement: Placement) -> InstanceFields | None:
        """The best that can be drawn at once. It starts whatever work is missing."""
        plain = self.request(placement.recipe.plain)
        if plain.succeeded and (whole := self.request(placement.recipe)).succeeded:
            return placement.instance(whole.result["tree"])
        return replace(placement, floater_strength=0).instance(plain.result["tree"]) if plain.succeeded else None

    def notice_changes(self) -> None:
        """Forgets the trees of files that have changed, gone or come back."""
        for path, stamps in list(self._stamps.items()):
            if any(stamp(file) != known for file, known in stamps.items()):
                self.forget(path)

    def forget(self, path: str) -> None:
        """Forgets all that was made from the capture at `path`, or that is stored at `path`."""
        with self._lock:
            self._stamps.pop(path, None)
            self._drop(
                [
                    recipe
                    for recipe, job in self._jobs.items()
                    if recipe.path == path or (job.succeeded and job.result["tree"] == path)
                ]
            )

    def forget_failures(self, path: str) -> None:
        with self._lock:
            self._drop([recipe for recipe, job in self._jobs.items() if recipe.path == path and job.error])

    def forget_all(self) -> None:
        with self._lock:
            self._stamps.clear()
            self._drop(list(self._jobs))

    def _made(self, recipe: Recipe, progress: Progress) -> LoadedTree:
        with self._lock:
            job = self._jobs.get(recipe)
            if job and (job.error or job.cancelled or (job.finished and not Path(job.result["tree"]).exists())):
                del self._jobs[recipe]
            job = self.request(recipe)
        made = job.wait(progress)
        recipe.check_blocks(made["blocks"])
        return made

    def _drop(self, recipes: list[Recipe]) -> None:
        for recipe in recipes:
            self._jobs.pop(recipe).cancel()


def stamp(path: str | Path) -> Stamp:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
