"""From a tree and a list of budgets to tier files and their report."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.budget import size_text
from budgeted_gs.camera import Camera
from budgeted_gs.edits.storing import key_of
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export import costs
from budgeted_gs.export.cluster import connected
from budgeted_gs.export.cuts import count_in_cuts
from budgeted_gs.export.destination import Destination
from budgeted_gs.export.goals import Goal, goals_of
from budgeted_gs.export.jobs import Crew, Results, crew_in
from budgeted_gs.export.judge import STAGE, Verdict
from budgeted_gs.export.maker import TierMaker
from budgeted_gs.export.options import CutBudget, ExportOptions
from budgeted_gs.export.output import Output, check_memory
from budgeted_gs.export.regions import PLAN, Regions, region_bytes, region_size
from budgeted_gs.export.report import write_report
from budgeted_gs.export.result import Export, Tier
from budgeted_gs.export.views import HELD_OUT
from budgeted_gs.export.workshop import Draft
from budgeted_gs.progress import Progress, silent, span, spans
from budgeted_gs.splats import Capture
from budgeted_gs.spool import Spool, spool_in
from budgeted_gs.tree.factree import Tree

_CURVE_POINTS = 5
_READING = 0.005  # of the progress
_USUAL_TRIES, _USUAL_TRIALS = 2, 5  # the refined and the unrefined tiers that a search for a size or a quality makes


def export_tiers(
    tree: Tree,
    budgets: Sequence[str | CutBudget],
    directory: str | Path,
    options: ExportOptions | None = None,
    *,
    progress: Progress = silent,
) -> Export:
    """Writes one tier for each budget: "25%", "500k", "200MB", "30dB" or a `CutBudget`.

    Files that must not be replaced are refused before any work starts. A failure leaves only finished tiers and, for
    a capture of several regions, a folder from which the same call goes on.
    """
    options, directory, total = options or ExportOptions(), Path(directory), tree.info.splats
    goals, destination = goals_of(budgets, total), Destination(directory, tree.path, options)
    if options.is_set and len(goals) > 1 and any(goal.kind == "bytes" for goal in goals):
        raise BudgetedError("The levels of a streamed set share their files, so a size must be its only budget")
    earlier = Crew(destination.work_folder(_key_of(tree, goals, options)))
    destination.check([destination.path(goal.label) for goal in goals if not earlier.has_done(_writing(goal.label))])
    most = max((min(int(goal.amount), total) for goal in goals if goal.kind == "count"), default=0)
    check_memory(options, tree.info.sh_degree, most)
    size = region_size(tree, options)
    progress("Reading", 0)
    with (
        spool_in(directory) as spool,
        crew_in(earlier.folder, is_lasting=size < total or earlier.folder.is_dir(), trifles=[PLAN]) as crew,
        connected(options.cluster, region_bytes(tree.info, size)) if options.cluster else nullcontext() as cluster,
    ):
        crew = replace(crew, cluster=cluster)
        return _Exporter(Regions(tree, options, size, crew), options, destination, spool, crew).run(goals, progress)


def _key_of(tree: Tree, goals: list[Goal], options: ExportOptions) -> int:
    """It stands for all that decides the files."""
    deciding = replace(options, overwrite=False, sources=(), cluster=None)
    text = json.dumps([asdict(deciding), *map(asdict, goals)], default=lambda array: np.asarray(array).tolist())
    return key_of(__version__, tree.checksum, text)


def _writing(label: str) -> str:
    """The name of the job that writes a tier."""
    return f"written-{label}"


class _Exporter:
    def __init__(
        self, regions: Regions, options: ExportOptions, destination: Destination, spool: Spool, crew: Crew
    ) -> None:
        self._options, self._destination, self._spool, self._crew = options, destination, spool, crew
        self._regions, self._tree = regions, regions.tree
        self._output = Output(self._tree, options, regions.up, destination)
        self._tiers: dict[str, Tier] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._levels: dict[str, Capture] = {}
        self._notes: list[str] = []
        self._curve: list[tuple[int, float]] = []

    def run(self, goals: list[Goal], progress: Progress) -> Export:
        goals = [self._counted(goal, span(progress, _READING, _READING)) for goal in goals]
        # With no cameras given, a cut's tier is made for the cut's own cameras, and so apart from the others.
        groups: dict[tuple[Camera, ...], list[Goal]] = {}
        for goal in goals:
            groups.setdefault(tuple(self._options.cameras or (goal.cut.cameras if goal.cut else ())), []).append(goal)
        origins, made = [], 0.9 if self._options.is_set else 1
        for index, (cameras, group) in enumerate(groups.items()):
            maker = TierMaker(self._regions, cameras, self._options, self._spool, self._crew.within(f"views-{index}"))
            share = (made - _READING) / len(groups)
            self._make(maker, group, span(progress, _READING + share * index, _READING + share * (index + 1)))
            origins.append(maker.origin)
        if self._options.is_set:
            self._write_set(span(progress, made, 1))
        if page := self._output.write_page():
            self._notes.append(f"Serve {page[0].parent} to show the page. Its viewer adds {size_text(page[1])}")
        report = self._destination.report_path() if self._options.report else None
        export = Export(
            [self._tiers[goal.label] for goal in goals],
            report,
            self._notes,
            self._curve,
            self._output.transform,
            page[0] if page else None,
        )
        if report:
            summary = (
                f"{self._tree.info.splats:,} splats, {self._options.preset} preset, {self._options.method} method. Each"
                f" written file is measured against the full capture, on views {' or '.join(dict.fromkeys(origins))}"
                " that nothing was fitted to. Empty and flat parts of a picture are not counted."
            )
            write_report(report, self._options.name, summary, export, [self._verdicts[goal.label] for goal in goals])
        progress("Done", 1)
        return export

    def _counted(self, goal: Goal, progress: Progress) -> Goal:
        if not goal.cut:
            return goal
        positions = self._regions.sample(progress).positions
        count = count_in_cuts(self._tree, goal.cut, positions, self._options.rasterizer, progress)
        return replace(goal, amount=count)

    def _make(self, maker: TierMaker, goals: list[Goal], progress: Progress) -> None:
        total, report = self._tree.info.splats, self._options.report
        counts = [min(int(goal.amount), total) if goal.kind == "count" else total // 10 for goal in goals]
        is_trimmed = self._options.degree_for(degree := self._tree.info.sh_degree) < degree
        needs_survey = is_trimmed or any(goal.kind != "count" or goal.amount < total for goal in goals)
        curve = _curve_counts(counts, total) if report and needs_survey and not self._curve else []
        known = [int(goal.amount) for goal in goals if goal.kind == "count"] + curve
        plan = [sum(maker.survey_costs(known)) * needs_survey]
        for goal, count in zip(goals, counts, strict=True):
            making = maker.refinement_cost(count)
            if goal.kind != "count":
                making = _USUAL_TRIES * making + _USUAL_TRIALS * costs.judging(count)
            plan += [making, costs.writing(count, self._options.format, report)]
        steps = iter(spans(progress, [*plan, *map(costs.judging, curve)]))

        surveying = next(steps)
        if needs_survey:
            maker.survey(known, surveying)
        elif report:
            maker.choose_views(3 * HELD_OUT, surveying)
        for goal in goals:
            self._write(maker, goal, self._tier(maker, goal, next(steps)), next(steps))
        for count, step in zip(curve, steps, strict=True):
            step(STAGE, 0)
            self._curve.append((count, maker.judge.psnr(maker.unrefined(count, silent), progress=step)))

    def _tier(self, maker: TierMaker, goal: Goal, progress: Progress) -> Capture:
        if goal.kind == "bytes":
            return maker.of_size(int(goal.amount), self._output, progress)
        if goal.kind == "quality":
            return maker.of_quality(goal.amount, self._output, progress)
        return maker.of_count(int(goal.amount), progress)

    def _write(self, maker: TierMaker, goal: Goal, capture: Capture, progress: Progress) -> None:
        """A level of a streamed set waits for the others, and is measured as a set of its own."""
        output, info, path, size = self._output, capture.info, self._destination.path(goal.label), 0
        is_set, whole = self._options.is_set, costs.writing(info.splats, self._options.format, self._options.report)
        written_by = costs.writing(info.splats, self._options.format, False) / whole
        progress("Writing", 0)
        if is_set:
            self._levels[goal.label] = capture
        else:
            size = self._write_once(goal.label, capture, span(progress, 0, written_by))
        tier = Tier(
            goal.budget, path, info.splats, size, info.sh_degree, isinstance(capture, Draft) and capture.is_refined
        )
        if capture is self._tree and goal.amount != info.splats:
            self._notes.append(f"The tier for {goal.budget} is the whole capture")
        if self._options.report:
            progress(STAGE, written_by)
            with output.trial(capture, self._spool) if is_set else nullcontext(output.read_back(path)) as written:
                verdict = self._verdicts[goal.label] = maker.judge.verdict(*written, span(progress, written_by, 1))
            tier = replace(tier, psnr=verdict.psnr, ssim=verdict.ssim, psnr_by_views=verdict.psnr_by_views)
        self._tiers[goal.label] = tier

    def _write_once(self, label: str, capture: Capture, progress: Progress) -> int:
        """Returns the size. A tier that an earlier try wrote stays, unless it has been taken away since."""
        path, name = self._destination.path(label), _writing(label)

        def write(out: Results, progress: Progress) -> None:
            self._destination.check([path])
            out["size"].add(np.array(self._output.write(capture, path, progress, self._crew.within(f"tier-{label}"))))

        if not path.exists():
            self._crew.forget(name)
        return int(self._crew.here(name, write, progress)["size"].load())

    def _write_set(self, progress: Progress) -> None:
        self._destination.check([path := self._destination.path("")])
        sizes = self._output.write_set(list(self._levels.values()), path, progress)
        for label, size in zip(self._levels, sizes, strict=True):
            self._tiers[label] = replace(self._tiers[label], bytes=size)


def _curve_counts(counts: list[int], total: int) -> list[int]:
    most = min(2 * max(counts), total // 2)
    ladder = np.geomspace(max(min(min(counts) / 2, most / 16), 1), max(most, 1), _CURVE_POINTS)
    return sorted({int(count) for count in ladder if count < total})
