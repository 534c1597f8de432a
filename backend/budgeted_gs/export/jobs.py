"""An export's work as jobs that leave their results in files, so that any machine can do one and none is done twice."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from budgeted_gs.files import partial_path, remove_leftovers
from budgeted_gs.progress import Progress, silent, spans


@dataclass(frozen=True)
class Saved:
    """An array among a job's results."""

    path: Path

    def add(self, rows: np.ndarray) -> None:
        with self.path.open("ab") as file:
            np.save(file, rows)

    def load(self) -> np.ndarray:
        parts = []
        with self.path.open("rb") as file:
            while file.peek(1):
                parts.append(np.load(file))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class Results:
    folder: Path

    def __getitem__(self, name: object) -> Saved:
        return Saved(self.folder / f"{name}.npy")


Job = Callable[[Results, Progress], None]
"""Fills its results. To run on a cluster it must pickle, and read only other jobs' results."""


@dataclass(frozen=True)
class Task:
    job: Job
    folder: Path  # which exists only once the job is finished
    is_lasting: bool

    def __call__(self, progress: Progress = silent) -> None:
        (partial := partial_path(self.folder)).mkdir()
        try:
            self.job(Results(partial), progress)
            for path in partial.glob("*.npy") if self.is_lasting else ():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.rename(self.folder)
        except OSError:
            if not self.folder.is_dir():  # a worker that was taken for dead may have finished it after all
                raise
        finally:
            shutil.rmtree(partial, ignore_errors=True)


Runner = Callable[[Sequence[Task], Callable[[int], None]], None]
"""Has the tasks done elsewhere, and keeps reporting how many are."""


@dataclass(frozen=True)
class Crew:
    """Does the jobs whose results are not yet in its folder. So a name must always stand for the same work."""

    folder: Path
    is_lasting: bool = False
    cluster: Runner | None = None

    def within(self, name: str) -> "Crew":
        (folder := self.folder / name).mkdir(exist_ok=True)
        remove_leftovers(folder)
        return replace(self, folder=folder)

    def has_done(self, name: str) -> bool:
        return (self.folder / name).is_dir()

    def forget(self, name: str) -> None:
        if self.has_done(name):
            _remove(self.folder / name)

    def here(self, name: str, job: Job, progress: Progress = silent) -> Results:
        """In this process."""
        if not self.has_done(name):
            Task(job, self.folder / name, self.is_lasting)(progress)
        return Results(self.folder / name)

    def each(self, name: str, jobs: Sequence[Job], stage: str, progress: Progress) -> list[Results]:
        """They are independent. A lone one is not worth sending to a cluster."""
        names = [f"{name}-{number}" for number in range(len(jobs))]
        if self.cluster and len(jobs) > 1:
            left = [(job, own) for job, own in zip(jobs, names, strict=True) if not self.has_done(own)]
            tasks = [Task(job, self.folder / own, self.is_lasting) for job, own in left]
            self.cluster(tasks, lambda done: progress(stage, 1 - (len(tasks) - done) / len(jobs)))
            return [Results(self.folder / own) for own in names]
        return list(map(self.here, names, jobs, spans(progress, [1] * len(jobs))))


@contextmanager
def crew_in(folder: Path, is_lasting: bool = False, trifles: Sequence[str] = ()) -> Iterator[Crew]:
    """Its folder is removed at the end. One that `is_lasting` stays if the work is stopped, for the next try, unless
    no job has finished but those named in `trifles`."""
    folder = folder.absolute()
    crew = Crew(folder, True) if is_lasting else Crew(partial_path(folder))
    crew.folder.mkdir(parents=True, exist_ok=True)
    for parent in crew.folder, folder.parent:
        remove_leftovers(parent)
    is_kept = False
    try:
        yield crew
    except BaseException:
        is_kept = is_lasting and any(path.parent.name not in trifles for path in crew.folder.rglob("*.npy"))
        raise
    finally:
        if not is_kept:
            _remove(crew.folder)


def _remove(folder: Path) -> None:
    """Renamed first, so that a kill cannot leave results half removed where they pass for finished."""
    with suppress(OSError):  # on Windows, another program may have a file open
        folder = folder.rename(partial_path(folder))
    shutil.rmtree(folder, ignore_errors=True)
