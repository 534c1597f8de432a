"""Which tree draws each capture: building trees, and cleaned copies of them, as they are needed."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.progress import Progress
from budgeted_gs.scene import Filter
from budgeted_gs.service.calls import LoadedTree, LoadTree
from budgeted_gs.service.client import Worker
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.payloads import CropFields, InstanceFields

if TYPE_CHECKING:
    from budgeted_gs.tree.factree import Method

Rows = tuple[tuple[float, ...], ...]
"""A matrix that can be compared and hashed."""

Stamp = str | None


def rows(matrix: Any) -> Rows:
    return tuple(map(tuple, np.array(matrix, np.float64).tolist()))


_IN_PLACE, _AS_CAPTURED = rows(np.eye(4)), rows(np.eye(3))


@dataclass(frozen=True)
class CropShape:
    shape: Literal["box", "sphere"]
    capture_to_shape: Rows
    keep_inside: bool

    def plain(self) -> CropFields:
        return {"shape": self.shape, "capture_to_shape": self.capture_to_shape, "keep_inside": self.keep_inside}


@dataclass(frozen=True)
class Recipe:
    """All that decides which splats a tree holds."""

    path: str
    method: "Method" = "merge"
    crops: tuple[CropShape, ...] = ()
    floater_strength: float = 0.0
    without_sky: bool = False
    as_heat_map: bool = False
    blocks: tuple[str, ...] = field(default=(), compare=False)  # that a folder had when it was imported

    @property
    def uncleaned(self) -> "Recipe":
        return Recipe(self.path, self.method, blocks=self.blocks)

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

    def instance(self, tree: str, live_crops: tuple[CropShape, ...] = ()) -> InstanceFields:
        return InstanceFields(
            tree=tree,
            transform=self.transform,
            crops=[crop.plain() for crop in live_crops],
            colour_matrix=self.colour_matrix,
            filter=self.filter,
        )


class Library:
    """Safe to use from any thread."""

    def __init__(self, builder: Worker) -> None:
        self._builder = builder
        self._jobs: dict[Recipe, Job[LoadedTree]] = {}
        self._stamps: dict[str, dict[str, Stamp]] = {}  # by capture, of the files and folders that it is read from
        self.memory: int | None = None  # for builds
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
            call = LoadTree(
                recipe.path,
                recipe.method,
                crops=[crop.plain() for crop in recipe.crops],
                floater_strength=recipe.floater_strength,
                without_sky=recipe.without_sky,
                as_heat_map=recipe.as_heat_map,
                memory=self.memory,
            )
            made = self._builder.call(call, progress)
            with self._lock:
                if recipe.path in self._stamps:  # an older stamp stays, since an older tree may go with it
                    self._stamps[recipe.path] = dict(made["stamps"]) | self._stamps[recipe.path]
            return made

        with self._lock:
            if recipe not in self._jobs:
                self._stamps.setdefault(recipe.path, {recipe.path: stamp(recipe.path)})
                verb = "Preparing" if recipe == recipe.uncleaned else "Cleaning up"
                verb = "Mapping" if recipe.as_heat_map else verb
                self._jobs[recipe] = Job(f"{verb} {Path(recipe.path).name}", load)
            return self._jobs[recipe]

    def require(self, recipe: Recipe, progress: Progress) -> str:
        """Waits for the exact tree of the capture as it now is on disk, and returns its path."""
        self.notice_changes()
        made = self._made(recipe, progress)
        if not made["splats"]:
            raise FileError(recipe.path, "the crops and the floater filter leave no splats")
        return made["tree"]

    def exact_instances(self, placements: list[Placement], progress: Progress) -> list[InstanceFields | None]:
        """Waits as `require` does. A capture that is cropped to nothing gives None."""
        self.notice_changes()
        made = {recipe: self._made(recipe, progress) for recipe in {placement.recipe for placement in placements}}
        return [_instance(placement, made[placement.recipe]) for placement in placements]

    def live_instance(self, placement: Placement) -> InstanceFields | None:
        """The best that can be drawn at once: the cleaned tree, else the whole one under live crops, else nothing."""
        recipe = placement.recipe
        exact = self.known(recipe)
        if exact and exact.succeeded:
            return _instance(placement, exact.result)
        whole = self.request(recipe.uncleaned)
        return placement.instance(whole.result["tree"], recipe.crops) if whole.succeeded else None

    def keep_cleaned(self, recipes: set[Recipe]) -> None:
        """Drops the clean-ups that later edits have overtaken."""
        with self._lock:
            self._drop([recipe for recipe in self._jobs if recipe != recipe.uncleaned and recipe not in recipes])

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


def _instance(placement: Placement, made: LoadedTree) -> InstanceFields | None:
    return placement.instance(made["tree"]) if made["splats"] else None


def stamp(path: str | Path) -> Stamp:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
