"""A capture in pieces that fit the target memory, each with a coarse stand-in for all the others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from budgeted_gs.allocator import return_freed_memory
from budgeted_gs.body import Sky
from budgeted_gs.device import cpu_device
from budgeted_gs.errors import MemoryTooSmallError
from budgeted_gs.export.jobs import Crew, Results
from budgeted_gs.export.merging import Merger
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.region_jobs import RegionJobs
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.fit.rows import with_degree
from budgeted_gs.placement.analysis import findings_of
from budgeted_gs.progress import Progress, spans
from budgeted_gs.splats import CaptureInfo, Splats, row_width
from budgeted_gs.spool import Loadable
from budgeted_gs.tree.build import least_memory
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.ordering import in_blocks, splat_rows

PLAN = "plan"  # the name of the first job
MOST_SPLATS = 6_000_000  # in a region: more would need more views and steps than a preset has
_LEAST_SPLATS = 20_000
_FIXED_BYTES = 80_000_000  # pictures, and the blocks in which a tree is read
_JUDGING_SHARE, _JUDGING_BYTES = 0.85, 45_000_000
_CITY_JUDGING_BYTES = 2_500_000_000  # with no target, a renderer would take most of what is free
_LEAST_DRAWING_BYTES = 60_000_000
_SURROUNDINGS = 0.4  # splats in the stand-ins of all regions together, for each splat in one
_LEAST_VIEWS, _REGIONS_IN_A_VIEW = 64, 4
_SAMPLE = 60_000


def judging_memory(tree: Tree, options: ExportOptions) -> int | None:
    """What is left for building or drawing a tree, beside a draft and the pictures that are being compared."""
    memory = options.memory or (_CITY_JUDGING_BYTES if tree.info.splats > MOST_SPLATS else None)
    return memory and int(_JUDGING_SHARE * (memory - _JUDGING_BYTES))


def region_bytes(info: CaptureInfo, splats: int) -> int:
    """Merging holds a splat and two rows of moments. Fitting holds four rows, and the splat's place in the tiles."""
    return _FIXED_BYTES + splats * (20 * row_width(info.sh_degree) + 200)


def region_size(tree: Tree, options: ExportOptions) -> int:
    info, devices = tree.info, (painter_for(options.rasterizer).device, cpu_device())
    memory = options.memory or min(device.free_memory() for device in devices) // 2
    room = (memory - _FIXED_BYTES) // (region_bytes(info, 1) - _FIXED_BYTES)
    least = max(least_memory(info), _LEAST_DRAWING_BYTES) / _JUDGING_SHARE + _JUDGING_BYTES
    if memory < (least := max(least, region_bytes(info, min(_LEAST_SPLATS, info.splats)))):
        raise MemoryTooSmallError(memory, least, "an export")
    if info.splats <= min(room, MOST_SPLATS):
        return info.splats
    regions = -(-info.splats // min(int(room / (1 + _SURROUNDINGS)), MOST_SPLATS))
    return -(-info.splats // regions)


class Regions:
    """Runs of `size` of the tree's splats, which follow a space-filling curve."""

    def __init__(self, tree: Tree, options: ExportOptions, size: int, crew: Crew) -> None:
        if options.memory:
            return_freed_memory()

        def plan(out: Results, _: Progress) -> None:
            out["size"].add(np.array(size))
            findings = findings_of(tree, options.memory)
            out["up"].add(np.asarray(findings.up if options.up is None else options.up, np.float64))
            out["poses"].add(findings.poses.reshape(-1, 4, 4))

        planned = crew.here(PLAN, plan)  # so that a second try goes on with the same, whatever memory is free then
        self.tree, self._options, self._crew = tree, options, crew
        self.up, self.poses = (up := planned["up"].load()) / np.linalg.norm(up), planned["poses"].load()
        self.size, total = int(planned["size"].load()), tree.info.splats
        self.sizes = np.diff([*range(0, total, self.size), total])
        self._sample: Splats | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def sample(self, progress: Progress) -> Splats:
        """Evenly spread, which the tree's own is not: that comes in clumps, from some of its chunks."""
        if self._sample is None:
            total = self.tree.info.splats
            parts, step, read = [], total // _SAMPLE + 1, 0
            for splats in self.tree.batches():
                progress("Reading", read / total)
                parts.append(replace(splats, sh=splats.sh[:, :1])[np.arange(-read % step, len(splats), step)])
                read += len(splats)
            self._sample = Splats.concatenate(parts)
        return self._sample

    def divided(self, sky: Sky, is_for_refining: bool, progress: Progress) -> list[RegionJobs]:
        info, options = self.tree.info, self._options
        region = partial(
            RegionJobs,
            info=info,
            sky=sky,
            method=options.method,
            rasterizer=options.rasterizer,
            is_for_refining=is_for_refining,
        )
        if len(self) == 1:
            return [region(_AllRows(self.tree), None, [])]
        reading, merging = spans(progress, [1, 10])
        divided = self._crew.here("regions", self._divide, reading)
        rows = [divided[index] for index in range(len(self))]
        jobs = [partial(_make_stand_in, own, len(self), info.antialiased, options.rasterizer) for own in rows]
        stand_ins = [made["rows"] for made in self._crew.each("stand-in", jobs, "Reading", merging)]
        return [region(own, stand_ins[i], stand_ins[:i] + stand_ins[i + 1 :]) for i, own in enumerate(rows)]

    def view_counts(self, views: int) -> tuple[int, int]:
        """In all, and at most for one region. `views` suit a whole capture, or a region of the largest size."""
        each = max(round(views * (self.size / MOST_SPLATS) ** 0.5), min(views, _LEAST_VIEWS))
        return max(views, each * len(self) // _REGIONS_IN_A_VIEW), 5 * each // 4

    def _divide(self, out: Results, progress: Progress) -> None:
        for index, rows in enumerate(in_blocks(map(splat_rows, self.tree.batches()), self.size)):
            progress("Reading", index / len(self))
            out[index].add(rows)


@dataclass(frozen=True)
class _AllRows:
    tree: Tree

    def load(self) -> np.ndarray:
        return np.concatenate([splat_rows(splats) for splats in self.tree.batches()])


def _make_stand_in(
    region: Loadable, regions: int, antialiased: bool, rasterizer: str, out: Results, progress: Progress
) -> None:
    progress("Reading", 0)
    rows = with_degree(region.load(), 0)
    merger = Merger(rows, None, antialiased, painter_for(rasterizer).device)
    out["rows"].add(merger.take(1 + int(_SURROUNDINGS * len(rows) / regions)))
