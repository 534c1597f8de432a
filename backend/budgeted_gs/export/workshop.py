"""Making tiers of any count from one pass over the views, by sharing each out among the regions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from budgeted_gs.edits.storing import key_of
from budgeted_gs.export.jobs import Crew, Results
from budgeted_gs.export.region_jobs import COST_SAMPLES, Brief, RegionJobs
from budgeted_gs.export.sky import sky_budget
from budgeted_gs.fit.rows import splats_of, with_degree
from budgeted_gs.progress import Progress
from budgeted_gs.splats import BATCH_ROWS, CaptureInfo, Splats
from budgeted_gs.spool import Loadable


@dataclass(frozen=True)
class Draft:
    """A tier that is not yet written, as a `Capture`."""

    parts: list[Loadable]  # one for each region
    info: CaptureInfo
    is_refined: bool = False
    psnr: float | None = None  # roughly, as found while refining
    name: str = "tier"
    notes: list[str] = field(default_factory=list)

    def with_degree(self, sh_degree: int) -> "Draft":
        return replace(self, info=replace(self.info, sh_degree=sh_degree))

    def batches(self) -> Iterator[Splats]:
        for rows in (part.load() for part in self.parts):
            for start in range(0, len(rows), BATCH_ROWS):
                yield splats_of(with_degree(rows[start : start + BATCH_ROWS], self.info.sh_degree))


class Workshop:
    """It starts with the survey."""

    def __init__(
        self, regions: list[RegionJobs], sizes: np.ndarray, brief: Brief, crew: Crew, progress: Progress
    ) -> None:
        self._regions, self._sizes, self._info = regions, sizes, regions[0].info
        self._views, self._crew = brief.views, crew
        jobs = [partial(region.survey, brief) for region in self._regions]
        self._surveys = crew.each("survey", jobs, "Finding what is seen", progress)
        self._drafts: dict[int, Draft] = {}

    def prepare(self, counts: Iterable[int], progress: Progress) -> None:
        """Asking for several drafts at once reads and merges each region once."""
        shares = {count: self._share_out(count) for count in counts if count not in self._drafts}
        jobs = [
            partial(region.draft, surveyed, {count: share[index] for count, share in shares.items()})
            for index, (region, surveyed) in enumerate(zip(self._regions, self._surveys, strict=True))
        ]
        made = self._crew.each(f"draft-{key_of(*shares):x}", jobs if shares else [], "Merging", progress)
        self._drafts |= {n: Draft([part[n] for part in made], replace(self._info, splats=n)) for n in shares}

    def draft(self, count: int, progress: Progress) -> Draft:
        self.prepare([count], progress)
        return self._drafts[count]

    def refined(self, draft: Draft, steps: int, progress: Progress) -> Draft:
        """Or the draft, if refining does harm. All regions decide that together, since few views see each."""
        count, degree = draft.info.splats, draft.info.sh_degree
        jobs = [
            partial(region.refine, surveyed, self._views, part, degree, steps)
            for region, surveyed, part in zip(self._regions, self._surveys, draft.parts, strict=True)
        ]
        made = self._crew.each(f"refined-{count}-{degree}-{steps}", jobs, "Refining", progress)
        decibels = np.array([part["psnr"].load() for part in made])
        before, after = decibels[np.isfinite(decibels).all(axis=1)].T
        if after.sum() < before.sum():
            return replace(draft, psnr=float(before.min()))
        psnr = float(after.min()) if len(after) else None
        return replace(draft, parts=[part["rows"] for part in made], is_refined=True, psnr=psnr)

    def release(self) -> None:
        for region in self._regions:
            region.release()

    def _share_out(self, count: int) -> list[tuple[int, int]]:
        """For each region, the splats of its subject and of its sky."""
        skies = np.array([surveyed["sky-count"].load() for surveyed in self._surveys])
        sizes = self._sizes - skies
        of_sky = sky_budget(count, int(sizes.sum()), int(skies.sum()))
        shares = np.diff(np.cumsum(skies) * of_sky // max(skies.sum(), 1), prepend=0).tolist()
        return list(zip(_by_cost(count - of_sky, sizes, self._surveys), shares, strict=True))


def _by_cost(count: int, sizes: np.ndarray, surveys: list[Results]) -> list[int]:
    """Splats for each region, such that the last one removed costs the same in all."""
    if len(sizes) == 1:
        return [count]
    # Each sample stands for an equal run of its region's removals. Ties are taken from all regions in turn.
    costs = np.concatenate([np.resize(surveyed["costs"].load(), COST_SAMPLES) for surveyed in surveys])
    regions, places = np.divmod(np.lexsort([np.arange(len(costs)) % COST_SAMPLES, costs]), COST_SAMPLES)
    runs = sizes[regions] * (places + 1) // COST_SAMPLES - sizes[regions] * places // COST_SAMPLES
    removed = np.clip(sizes.sum() - count - (np.cumsum(runs) - runs), 0, runs)
    return (sizes - np.bincount(regions, removed, len(sizes)).astype(int)).tolist()
