"""Deciding what a frame draws: its views, what is hidden in them, and the c that meets its budget."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.render.memory import TargetMemory
from budgeted_gs.render.occlusion import find_occlusion
from budgeted_gs.render.panorama import cube_faces
from budgeted_gs.render.rasterizer import Rasterizer
from budgeted_gs.scene import FrameRequest
from budgeted_gs.schedule.pages import VisiblePages
from budgeted_gs.schedule.path import same_shot, steadied
from budgeted_gs.schedule.scheduler import Scheduler, Thinning
from budgeted_gs.schedule.view import View
from budgeted_kernels.nodes import CHUNK

_LOADS_PER_PREVIEW = 3000  # chunks: a few tens of milliseconds from a warm disk
_REMEMBERED_FITS = 1024


@dataclass(frozen=True, eq=False)
class Plan:
    views: Sequence[VisiblePages]  # one, or the faces of a panorama
    c: float
    thinning: Thinning | None = None
    settled: bool = True


class Planner:
    def __init__(self, scheduler: Scheduler, rasterizer: Rasterizer, memory: TargetMemory) -> None:
        self._scheduler, self._rasterizer, self._memory = scheduler, rasterizer, memory
        self._fits: dict[bytes, float] = {}  # each frame of a path is asked for by all its neighbours

    def final(self, request: FrameRequest, outside_gain: float = 0.0, may_thin: bool = True) -> Plan:
        views, c = self._views(request, request.camera, outside_gain), float(np.float32(request.c))
        if request.max_splats is None:
            return Plan(views, c)
        if may_thin and _is_thinned(request):
            return self._thinned(views, c, request.max_splats)

        def fit(camera: Camera) -> float:
            key = _fit_key(request, camera, outside_gain)
            if key not in self._fits:
                if len(self._fits) >= _REMEMBERED_FITS:
                    del self._fits[next(iter(self._fits))]
                seen = views if camera is request.camera else self._views(request, camera, outside_gain)
                self._fits[key] = self._scheduler.fit(seen, c, request.max_splats or 0)
            return self._fits[key]

        return Plan(views, steadied(same_shot(request.camera, request.neighbours, request.instances), fit))

    def preview(self, request: FrameRequest, most_splats: int) -> Plan:
        """Raises c evenly until the cut fits the pool and `most_splats`, and is resident but for a short read."""
        views, room = self._views(request, request.camera, 0.0), self._scheduler.batch_chunks
        c = max(pages.finest_within(room, float(np.float32(request.c))) for pages in views)
        budget = min(most_splats, request.max_splats or most_splats)
        resident = max(self._resident_c(pages, c, min(room, 8 * budget / CHUNK)) for pages in views)
        if _is_thinned(request):
            return replace(self._thinned(views, max(c, resident), budget), settled=resident <= c)
        fitted = max(c, resident)
        if sum(pages.chunk_count(fitted) for pages in views) * CHUNK > budget:
            fitted = self._scheduler.fit(views, fitted, budget)
        return Plan(views, fitted, settled=resident <= c or fitted > resident)

    def _views(self, request: FrameRequest, camera: Camera, outside_gain: float) -> list[VisiblePages]:
        cameras = cube_faces(camera) if camera.model == "equirectangular" else [camera]
        views = [View(each, request.instances, blend_levels=request.blend_levels) for each in cameras]
        if outside_gain:  # hidden things show in reflections
            views = [replace(view, outside_gain=outside_gain) for view in views]
        elif (request.c > 0 or request.max_splats) and any(i.tree.method == "merge" for i in request.instances):
            tools = request.c, self._scheduler, self._rasterizer, self._memory.space
            views = [replace(view, occlusion=find_occlusion(view, *tools)) for view in views]
        return [VisiblePages(view) for view in views]

    def _thinned(self, views: Sequence[VisiblePages], c: float, budget: int) -> Plan:
        total = self._scheduler.count(views[0], c)
        return Plan(views, c, Thinning(budget, total) if total > budget else None)

    def _resident_c(self, pages: VisiblePages, c: float, most_chunks: float) -> float:
        """The least c that a short read makes resident, coarse nodes first; 0 if it brings in all that is wanted."""
        batch = pages.batch(pages.finest_within(most_chunks, c))
        missing = np.zeros(batch.chunk_count, bool)
        for tree, chunks, places in batch.chunks_by_instance:
            missing[places] = self._memory.pool.missing(tree, chunks)
        if np.count_nonzero(missing) <= _LOADS_PER_PREVIEW:
            return 0.0
        needs = np.sort(pages.reached_at(batch)[missing])
        # Chunks that are needed from the very same c are all read, or the picture would never sharpen.
        later = needs[needs < needs[-_LOADS_PER_PREVIEW]]
        return float(later[-1]) if len(later) else 0.0


def _is_thinned(request: FrameRequest) -> bool:
    """The paper meets a budget by subsampling its cut. Everything else meets it by raising c."""
    only_paper = all(instance.tree.method == "paper" for instance in request.instances)
    return only_paper and request.max_splats is not None and request.camera.model != "equirectangular"


def _fit_key(request: FrameRequest, camera: Camera, outside_gain: float) -> bytes:
    view = View(camera, request.instances, blend_levels=request.blend_levels, outside_gain=outside_gain)
    trees = [(instance.tree.checksum, astuple(instance.tree.info)) for instance in request.instances]
    facts = repr((request.c, request.max_splats, camera.width, camera.height, camera.model, trees))
    return hashlib.sha256(facts.encode() + view.rows.tobytes() + view.crops.tobytes()).digest()
