"""The tier that meets a count, a size or a quality, for one set of views."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from budgeted_gs.body import Sky
from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export import costs
from budgeted_gs.export.jobs import Crew
from budgeted_gs.export.judge import Judge
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.output import Output
from budgeted_gs.export.region_jobs import Brief
from budgeted_gs.export.regions import Regions, judging_memory
from budgeted_gs.export.search import search
from budgeted_gs.export.viewpoints import Viewpoints
from budgeted_gs.export.views import choose_views
from budgeted_gs.export.windows import Thrift
from budgeted_gs.export.workshop import Draft, Workshop
from budgeted_gs.progress import Progress, span, spans
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.splats import Capture
from budgeted_gs.spool import Spool


class Effort(NamedTuple):
    views: int
    steps: int  # at most
    thrift: Thrift = Thrift(most_cost=800_000, pixels_per_splat=6)

    def steps_for(self, splats: float) -> int:
        """A tier with many splats for each view has soon learnt all that the views can teach."""
        return round(self.steps * min(max(_SPLATS_PER_VIEW * self.views / max(splats, 1), _LEAST_STEPS), 1))


EFFORTS = {
    "quick": Effort(48, 0, Thrift(most_cost=1_400_000, pixels_per_splat=0.5)),
    "standard": Effort(150, 700),
    "best": Effort(700, 4200, Thrift(most_cost=1_000_000, pixels_per_splat=10)),
}
_SIZE_AIM = math.log(0.982), 0.0  # of a size over its budget
_QUALITY_MARGIN = 0.3  # dB above a quality budget that count as meeting it
_DB_PER_E_FOLD = 3.5
_REFINED_TRIES = 8
_SPLATS_PER_VIEW, _LEAST_STEPS = 1400, 0.5


class TierMaker:
    def __init__(
        self, regions: Regions, cameras: Sequence[Camera], options: ExportOptions, spool: Spool, crew: Crew
    ) -> None:
        self._regions, self._options, self._spool, self._crew = regions, options, spool, crew
        self._cameras = [replace(camera, near=camera.near_for(regions.tree.body_size)) for camera in cameras]
        self._tree, self._effort = regions.tree, effort_of(options)
        self._degree = options.degree_for(regions.tree.info.sh_degree)
        self.origin = ""

    def survey_costs(self, counts: Sequence[int]) -> costs.SurveyCosts:
        return costs.surveying(self._tree.info.splats, len(self._regions), self._effort.views, sum(counts))

    def refinement_cost(self, count: int) -> float:
        return costs.refining(count, len(self._regions), self._steps(count)) * (count < self._tree.info.splats)

    def survey(self, counts: Sequence[int], progress: Progress) -> None:
        """Comes first. `counts` are those that will be asked for, as far as they are known."""
        effort, (total, most) = self._effort, self._regions.view_counts(self._effort.views)
        choosing, surveying, drafting = spans(progress, self.survey_costs(counts))
        self.choose_views(total, choosing)
        most = most if len(self._regions) > 1 else len(self.views.guides)
        dividing, surveying = spans(surveying, [0.2 * (len(self._regions) > 1), 1])
        regions = self._regions.divided(Sky.of(self._sample.positions), effort.steps > 0, dividing)
        brief = Brief(self.views, most, effort.thrift)
        self._workshop = Workshop(regions, self._regions.sizes, brief, self._crew, surveying)
        self._workshop.prepare((count for count in counts if count < self._tree.info.splats), drafting)
        self._workshop.release()

    def choose_views(self, guides: int, progress: Progress) -> None:
        """Enough, in place of the survey, to judge the whole capture."""
        options, regions = self._options, self._regions
        self._sample, choosing = regions.sample(span(progress, 0, 0.3)), span(progress, 0.3, 1)
        choosing("Choosing views", 0)
        # Hundreds of thumbnails: a GPU would mostly wait for the host, and this way every device gets the same views.
        renderer = Renderer("cpu", judging_memory(self._tree, options))
        viewpoints = Viewpoints(self._tree, self._sample, regions.up, renderer, options.seen_from, regions.poses)
        self.views = choose_views(viewpoints, self._cameras, guides, choosing)
        self.origin = self.views.origin

    @cached_property
    def judge(self) -> Judge:
        return Judge(self._tree, self.views.held_out, self._options, self._spool)

    def unrefined(self, count: int, progress: Progress, sh_degree: int | None = None) -> Capture:
        info = self._tree.info
        sh_degree = self._degree if sh_degree is None else sh_degree
        if count >= info.splats and sh_degree == info.sh_degree:
            return self._tree
        draft = self._workshop.draft(min(count, info.splats), progress)
        if self._options.memory:  # the judge will need the room
            self._workshop.release()
        return draft.with_degree(sh_degree)

    def of_count(self, count: int, progress: Progress, sh_degree: int | None = None) -> Capture:
        draft = self.unrefined(count, span(progress, 0, 0), sh_degree)
        if not isinstance(draft, Draft) or not self._effort.steps:
            return draft
        return self._workshop.refined(draft, self._steps(count), progress)

    def of_size(self, size: int, output: Output, progress: Progress) -> Capture:
        """With the SH degree that measures best at this size."""

        def excess(tier: Capture) -> float:
            return math.log(output.size_of(tier, self._spool) / size)

        def unrefined_excess(degree: int, count: int) -> float:
            return excess(self.unrefined(count, choosing, degree))

        total, choosing = self._tree.info.splats, span(progress, 0, 0)
        counts: dict[int, int] = {}
        for degree in range(self._degree, -1, -1):
            progress("Choosing the SH degree", 0)
            guess, tries = output.count_for(size, degree), 1 if output.has_exact_size else 8
            tried = search(partial(unrefined_excess, degree), (-0.015, 0), guess, total, 1, tries)
            if fitting := [count for count, value in tried.items() if value <= 0]:
                counts[degree] = max(fitting)
            if total in fitting:
                break
        if not counts:
            raise BudgetedError(f"A budget of {size:,} bytes is too small for a file of even one splat")
        degree = next(iter(counts))
        if len(counts) > 1:
            degree = max(counts, key=lambda each: self._promise(self.unrefined(counts[each], choosing, each), choosing))
        # Refinement changes how well a tier compresses.
        tiers, tried = self._search(excess, _SIZE_AIM, counts[degree], 1, degree, progress)
        best = max((count for count, value in tried.items() if value <= 0), default=None)
        return tiers[best] if best else self.unrefined(counts[degree], choosing, degree)

    def of_quality(self, decibels: float, output: Output, progress: Progress) -> Capture:
        def quality(tier: Capture) -> float:
            with output.trial(tier, self._spool) as written:
                return self.judge.psnr(*written)

        def unrefined_quality(count: int) -> float:
            return quality(self.unrefined(count, span(progress, 0, 0)))

        total, aim = self._tree.info.splats, (decibels, decibels + _QUALITY_MARGIN)
        rough = search(unrefined_quality, aim, total // 10, total, _DB_PER_E_FOLD, 20)
        count = min((count for count, value in rough.items() if value >= decibels), default=total)
        if self._effort.steps:
            tiers, tried = self._search(quality, aim, count // 3, _DB_PER_E_FOLD, None, progress)
            if (best := min((each for each, value in tried.items() if value >= decibels), default=total)) < count:
                return tiers[best]
        return self.unrefined(count, span(progress, 1, 1))

    def _steps(self, count: int) -> int:
        return self._effort.steps_for(count / len(self._regions))

    def _promise(self, draft: Capture, progress: Progress) -> float:
        """The PSNR after a short refinement, in which plain colour takes over much of what lost SH bands held."""
        if isinstance(draft, Draft) and self._effort.steps:
            draft = self._workshop.refined(draft, self._effort.steps // 8, progress)
        return self.judge.psnr(draft)

    def _search(
        self,
        measure: Callable[[Capture], float],
        aim: tuple[float, float],
        start: int,
        slope: float,
        sh_degree: int | None,
        progress: Progress,
    ) -> tuple[dict[int, Capture], dict[int, float]]:
        """Among finished tiers. Each try takes half of the progress that is left."""
        tiers: dict[int, Capture] = {}

        def attempt(count: int) -> float:
            tiers[count] = self.of_count(
                count, span(progress, 1 - 0.5 ** len(tiers), 1 - 0.5 ** (len(tiers) + 1)), sh_degree
            )
            return measure(tiers[count])

        return tiers, search(attempt, aim, start, self._tree.info.splats, slope, _REFINED_TRIES)


def effort_of(options: ExportOptions) -> Effort:
    """The paper's methods are kept plain, as baselines."""
    effort = EFFORTS[options.preset]
    return effort if options.method == "merge" else effort._replace(steps=0)
