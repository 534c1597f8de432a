"""Deciding what a frame draws: its views, what is hidden in them, and the c that meets its budget."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.render.memory import TargetMemory
from budgeted_gs.render.occlusion import find_occlusion
from budgeted_gs.render.panorama import cube_faces
from budgeted_gs.render.rasterizer import Rasterizer
from budgeted_gs.scene import FrameRequest, Region
from budgeted_gs.schedule.detail import Detail, DetailSearch
from budgeted_gs.schedule.pages import THRESHOLDS, Room, VisiblePages
from budgeted_gs.schedule.path import same_shot, steadied
from budgeted_gs.schedule.scheduler import Scheduler, Thinning
from budgeted_gs.schedule.view import View, crop_rows
from budgeted_kernels.nodes import CHUNK

_LOADS_PER_PREVIEW = 3000  # chunks: a few tens of milliseconds from a warm disk
_REMEMBERED = 1024


@dataclass(frozen=True, eq=False)
class Plan:
    views: Sequence[VisiblePages]  # one, or the faces of a panorama
    threshold: float
    c: float
    thinning: Thinning | None = None
    settled: bool = True

    def pages_for(self, view: int, area: Region) -> VisiblePages:
        pages = self.views[view]
        if self.thinning or area == (0, 0, pages.view.camera.width, pages.view.camera.height):
            return pages  # a stride runs through the whole frame's cut
        return VisiblePages(replace(pages.view, area=area))


class Planner:
    def __init__(self, scheduler: Scheduler, rasterizer: Rasterizer, memory: TargetMemory) -> None:
        self._scheduler, self._rasterizer, self._memory = scheduler, rasterizer, memory
        self._search = DetailSearch(scheduler)
        self._loads = _LOADS_PER_PREVIEW
        self._found: dict[bytes, Detail] = {}  # each frame of a path is asked for by all its neighbours

    def final(self, request: FrameRequest, outside_gain: float = 0.0, may_thin: bool = True) -> Plan:
        views, c, budget = self._views(request, request.camera, outside_gain), request.c, request.max_splats
        if _is_paper(request):
            return self._paper_plan(views, c, budget or math.inf, may_thin)
        if c == 0 and budget is None:
            return Plan(views, 0, 0)

        def find(camera: Camera, c: float = c) -> Detail:
            key = _key(replace(request, c=c), camera, outside_gain)
            if key not in self._found:
                if len(self._found) >= _REMEMBERED:
                    del self._found[next(iter(self._found))]
                seen = views if camera is request.camera else self._views(request, camera, outside_gain)
                self._found[key] = self._search.find(seen, c, budget or math.inf)
            return self._found[key]

        if budget and len(shot := same_shot(request.camera, request.neighbours, request.instances)) > 1:
            c = steadied(shot, lambda camera: find(camera).c)
        detail = find(request.camera, c)
        return _plan(views, detail, budget or math.inf)

    def preview(self, request: FrameRequest, most_splats: int) -> Plan:
        """Coarsens evenly until the cut fits the pool and `most_splats`, and is resident but for a short read."""
        views, room = self._views(request, request.camera, 0.0), self._scheduler.room
        if not self._memory.pool.holds_everything:
            room = room._replace(resident=room.resident / len(views))
        budget = min(most_splats, request.max_splats or most_splats)
        fits = float(THRESHOLDS[max(pages.finest_within(room) for pages in views)])
        wanted = room._replace(ranked=min(room.ranked, 25 * budget / CHUNK))
        resident = max(self._resident_threshold(pages, wanted) for pages in views)
        least = max(fits, resident)
        if _is_paper(request):
            plan = self._paper_plan(views, max(request.c, least), budget, may_thin=True)
        elif request.c == least == 0 and sum(pages.chunk_count(0) for pages in views) * CHUNK <= budget:
            plan = Plan(views, 0, 0)
        else:
            plan = _plan(views, self._search.find(views, request.c, budget, least), budget)
        settled = resident <= fits or plan.threshold > 1.005 * resident
        # Reads grow until a picture settles, or viewports that evict each other's nodes never would.
        self._loads = _LOADS_PER_PREVIEW if settled else 2 * self._loads
        return replace(plan, settled=settled)

    def _views(self, request: FrameRequest, camera: Camera, outside_gain: float) -> list[VisiblePages]:
        cameras = cube_faces(camera) if camera.model == "equirectangular" else [camera]
        views = [View(each, request.instances, blend_levels=request.blend_levels) for each in cameras]
        if outside_gain:  # hidden things show in reflections
            views = [replace(view, outside_gain=outside_gain) for view in views]
        elif (request.c > 0 or request.max_splats) and not _is_paper(request):
            tools = self._search, self._scheduler, self._rasterizer, self._memory.space
            views = [replace(view, occlusion=find_occlusion(view, *tools)) for view in views]
        return [VisiblePages(view) for view in views]

    def _paper_plan(self, views: Sequence[VisiblePages], c: float, budget: float, may_thin: bool) -> Plan:
        """The paper's c is the threshold itself, and it meets a budget by subsampling the cut."""
        if budget == math.inf or (total := sum(self._scheduler.count(pages, c) for pages in views)) <= budget:
            return Plan(views, c, c)
        if may_thin and len(views) == 1:
            return Plan(views, c, c, Thinning(int(budget), total))
        detail = self._search.find(views, 0, budget, c)
        return _plan(views, replace(detail, c=detail.threshold), budget)

    def _resident_threshold(self, pages: VisiblePages, room: Room) -> float:
        """The least that a short read makes resident, coarse nodes first; 0 if it brings in all that is wanted."""
        threshold = THRESHOLDS[pages.finest_within(room)]
        prefixes = zip(pages.view.instances, pages.prefixes(threshold), strict=True)
        if sum(self._memory.pool.count_missing(one.tree, counts) for one, counts in prefixes) <= self._loads:
            return 0.0
        batch = pages.batch(threshold)
        missing = np.zeros(batch.chunk_count, bool)
        for tree, chunks, places in batch.chunks_by_instance:
            missing[places] = self._memory.pool.missing(tree, chunks)
        needs = np.sort(pages.reached_at(batch)[missing])
        # Chunks that are needed from the very same threshold are all read, or the picture would never sharpen.
        later = needs[needs < needs[-self._loads]]
        return float(later[-1]) if len(later) else 0.0


def _plan(views: Sequence[VisiblePages], detail: Detail, budget: float) -> Plan:
    """Only a budget under the count of roots in view still needs thinning."""
    thinning = Thinning(int(budget), detail.splats) if detail.splats > budget else None
    return Plan(views, detail.threshold, detail.c, thinning)


def _is_paper(request: FrameRequest) -> bool:
    return all(instance.tree.method == "paper" for instance in request.instances)


def _key(request: FrameRequest, camera: Camera, outside_gain: float) -> bytes:
    placed = [
        (one.tree.checksum, repr(one.tree.info), one.transform, crop_rows(one.crops)) for one in request.instances
    ]
    facts = request.c, request.max_splats, request.blend_levels, outside_gain, vars(camera), placed
    return hashlib.sha256(json.dumps(facts, default=lambda value: value.tolist()).encode()).digest()
