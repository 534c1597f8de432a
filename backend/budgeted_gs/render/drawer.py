"""Frames and cuts for requests, within a target memory."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.tape import taping
from budgeted_gs.device.workspace import OverLimitError
from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, nth, silent
from budgeted_gs.render import panorama
from budgeted_gs.render.canvas import Canvas
from budgeted_gs.render.lens import lens_samples
from budgeted_gs.render.memory import TargetMemory
from budgeted_gs.render.moving import KeptPlan, widened
from budgeted_gs.render.planning import Plan, Planner, budget_of
from budgeted_gs.render.rasterizer import Rasterizer, Target
from budgeted_gs.render.steady import SteadyFrame, all_but_pose
from budgeted_gs.scene import Frame, FrameRequest
from budgeted_gs.schedule.pages import VisiblePages
from budgeted_gs.schedule.scheduler import Scheduler
from budgeted_gs.schedule.view import shown
from budgeted_gs.splats import Splats

_BYTES_PER_SPLAT = 120  # of scratch, for a typical one: its rank, its projection and its tiles

Images = tuple[np.ndarray, np.ndarray]
Result = TypeVar("Result")


class Drawer:
    """A `Renderer` without the choice of a rasterizer, which itself needs to draw."""

    def __init__(self, rasterizer: Rasterizer, memory: int | None) -> None:
        self._rasterizer, self._device = rasterizer, rasterizer.device
        self.rasterizer, self.device_name = rasterizer.name, rasterizer.device.name
        self._memory = TargetMemory(self._device, memory)
        self._scheduler = Scheduler(self._memory.pool, self._memory.space)
        self._planner = Planner(self._scheduler, rasterizer, self._memory)
        self._kept: KeptPlan | None = None
        self._steady_key: Hashable = None  # of the frame in hand, if a GPU may play it again

    @property
    def memory_limit(self) -> int:
        return self._memory.target

    def host_memory(self, size: int) -> np.ndarray:
        """Bytes to make an `out` from, which a GPU fills directly."""
        return self._device.allocate_on_host(size)

    def render(
        self, request: FrameRequest, *, dtype: Any = np.float32, out: Images | None = None, progress: Progress = silent
    ) -> Frame:
        """A final frame. It depends only on the request and the rasterizer; short of memory, it is drawn in parts.

        `out` is a pair of colour and depth arrays to draw into.
        """
        camera = request.camera
        if camera.aperture_radius > 0 and camera.model == "perspective":
            return self._frame(request, dtype, out, 40, lambda r, canvas: self._through_lens(r, canvas, progress))
        frame = self._frame(request, dtype, out, 0, lambda r, canvas: self._final(r, canvas, progress), "final")
        progress("Rendering", 1)
        return frame

    def preview(
        self, request: FrameRequest, *, dtype: Any = np.uint8, out: Images | None = None, scale: float = 1.0
    ) -> Frame:
        """A viewport frame. Short of memory, or until the disk catches up, its detail falls evenly.

        A `scale` under 1 says that the view is moving, and that its camera has been shrunk by that much. The frame
        then keeps the brightness of the full size, and may be drawn from the cut of an earlier one.
        """
        if not 0 < scale <= 1:
            raise BudgetedError(f"A preview's scale must be above 0 and at most 1, not {scale}")
        return self._frame(request, dtype, out, 0, lambda r, canvas: self._preview(r, canvas, scale), scale)

    def cut(self, request: FrameRequest, *, outside_factor: float = 0.0) -> list[Splats]:
        """What a frame would draw with no blending of levels: for each instance, in its capture's coordinates.

        With an `outside_factor`, nothing is left out: what is hidden keeps its detail, and what is out of frame is that
        many times coarser.
        """
        everything, request = (
            request.instances,
            replace(request, instances=shown(request.instances), blend_levels=False),
        )
        if request.camera.model == "equirectangular":  # it sees all round, as does any view that culls nothing
            request, outside_factor = replace(request, camera=panorama.cube_faces(request.camera)[0], region=None), 1.0

        def unpack() -> list[Splats]:
            plan = self._planner.final(request, outside_gain=outside_factor and 1 / outside_factor, may_thin=False)
            return self._scheduler.unpack(plan.views[0], plan.choice, plan.thinning)

        cuts = dict(
            zip(request.instances, self._within_memory(request, 0, unpack) if request.instances else [], strict=True)
        )
        return [cuts.get(instance.cropped, Splats.empty(0, instance.tree.info.sh_degree)) for instance in everything]

    def _frame(
        self,
        request: FrameRequest,
        dtype: Any,
        out: Images | None,
        extra_pixel_bytes: int,
        draw: Callable[[FrameRequest, Canvas], tuple[Plan, int]],
        kind: Hashable = None,
    ) -> Frame:
        """Frames of one `kind` are drawn alike, so that a GPU may play the last one again."""
        started, area = time.perf_counter(), request.area
        stop_depth = None if request.stop_depth is None else np.ascontiguousarray(request.stop_depth, np.float32)
        canvas = Canvas(area, *out, stop_depth) if out else Canvas.empty(area, dtype, stop_depth)
        shape = area.height, area.width
        if (canvas.rgba.shape, canvas.depth.shape, canvas.depth.dtype) != ((*shape, 4), shape, np.float32):
            raise BudgetedError(f"`out` must be a {(*shape, 4)} array and a {shape} float32 one")
        if canvas.rgba.dtype not in (np.float32, np.uint8):
            raise BudgetedError(f"A frame is float32 or uint8, not {canvas.rgba.dtype}")
        is_plain = not (request.region or request.neighbours) and stop_depth is None
        may_replay = kind and is_plain and self._device.has_own_memory
        self._steady_key = (kind, canvas.rgba.dtype, all_but_pose(request)) if may_replay else None
        if plan := self._replayed(request, canvas):
            splats = plan.choice.read().splats
        elif (request := replace(request, instances=shown(request.instances))).instances:
            held = canvas.rgba.nbytes + canvas.depth.size * (4 + extra_pixel_bytes + 4 * (stop_depth is not None))
            held += panorama.scratch_bytes(request.camera) if request.camera.model == "equirectangular" else 0
            plan, splats = self._within_memory(request, held, lambda: draw(request, canvas))
        else:
            canvas.clear()
            splats = 0
        c, settled = (plan.c, plan.settled) if plan else (request.c, True)
        ms = 1000 * (time.perf_counter() - started)
        return Frame(canvas.rgba, canvas.depth, splats, c, ms, self._memory.held, settled)

    def _replayed(self, request: FrameRequest, canvas: Canvas) -> Plan | None:
        steady: SteadyFrame | None = self._memory.space.kept.pop("steady", None)
        if not steady or steady.key != self._steady_key:
            return None
        try:
            plan = steady.draw(request.camera, canvas)
        except MemoryError:  # the usual way knows how to make do with less
            return None
        if plan and not steady.is_stale:
            self._memory.space.kept["steady"] = steady
        return plan

    def _within_memory(self, request: FrameRequest, frame_bytes: int, work: Callable[[], Result]) -> Result:
        self._memory.space.kept.pop("steady", None)
        is_retry = False
        while True:
            try:
                self._memory.prepare([instance.tree for instance in request.instances], frame_bytes)
                return work()
            except OverLimitError as error:
                if is_retry:
                    raise self._memory.too_small_for(error.needed) from None
                is_retry = True  # buffers that earlier frames grew may be in the way
            except MemoryError:
                self._memory.back_off()
            finally:
                if not (self._kept and self._scheduler.holds(self._kept.plan.views[0], self._kept.plan.choice)):
                    self._kept = None
                    self._scheduler.forget()
            self._memory.space.clear()

    def _final(self, request: FrameRequest, canvas: Canvas, progress: Progress) -> tuple[Plan, int]:
        def exactly() -> tuple[Plan, int]:
            plan = self._planner.final(request)
            return plan, self._draw(request, plan, canvas, progress, in_parts=True)

        return self._by_guess_or(
            exactly, partial(self._planner.final, request, guesses=True), request, canvas, progress
        )

    def _by_guess_or(
        self,
        exactly: Callable[[], tuple[Plan, int]],
        guessed: Callable[[], Plan],
        request: FrameRequest,
        canvas: Canvas,
        progress: Progress,
    ) -> tuple[Plan, int]:
        """A GPU first tries a plan that reads nothing back, unless the last frame had to wait for the disk."""
        if not self._device.has_own_memory:
            return exactly()
        if self._planner.may_guess(request):
            with suppress(OverLimitError):
                if plan := self._by_guess(guessed, request, canvas, progress):
                    return plan, plan.choice.read().splats
            self._scheduler.forget()
        self._planner.stop_guessing()
        loaded, (plan, splats) = self._memory.pool.loaded, exactly()
        if loaded == self._memory.pool.loaded and self._scheduler.holds(plan.views[0], plan.choice):
            self._planner.confirm(plan.choices, plan.goal)
        return plan, splats

    def _by_guess(
        self, guessed: Callable[[], Plan], request: FrameRequest, canvas: Canvas, progress: Progress
    ) -> Plan | None:
        """None if a guess was wrong. Otherwise its tape is kept for the next frame."""
        with taping() as tape:
            self._draw(request, plan := guessed(), canvas, progress, in_parts=False)
        steady = SteadyFrame(self._steady_key, tape, plan, self._images_for(canvas), self._planner, self._device)
        if not self._planner.confirm(plan.choices, plan.goal):
            return None
        if self._steady_key and tape.launches:
            self._memory.space.kept["steady"] = steady
        return plan

    def _through_lens(self, request: FrameRequest, canvas: Canvas, progress: Progress) -> tuple[Plan, int]:
        total, sample = Canvas.blank(canvas.area, np.float32), Canvas.empty(canvas.area, np.float32, canvas.stop_depth)
        cameras = lens_samples(request.camera)
        steady = replace(request, c=self._planner.final(request).c, neighbours=())
        for index, camera in enumerate(reversed(cameras)):  # the depth is the last one's, from the centre
            step = nth(progress, index, len(cameras))
            result = self._final(replace(steady, camera=camera), sample, step)
            np.add(total.rgba, sample.rgba, out=total.rgba)
        canvas.paste(Canvas(canvas.area, np.divide(total.rgba, len(cameras), out=total.rgba), sample.depth))
        return result

    def _preview(self, request: FrameRequest, canvas: Canvas, scale: float) -> tuple[Plan, int]:
        camera, kept = request.camera, self._kept
        budget = min(int(self._memory.space.limit / _BYTES_PER_SPLAT), budget_of(request))
        keeps_cuts = not (self._device.has_own_memory or request.region) and camera.model != "equirectangular"
        is_moving = scale < 1 and keeps_cuts
        if is_moving and kept and self._scheduler.holds(kept.plan.views[0], kept.plan.choice) and kept.serves(request):
            with suppress(OverLimitError):
                self._draw(request, plan := replace(kept.plan, camera=camera), canvas, silent, in_parts=False)
                return plan, plan.thinning.kept if plan.thinning else plan.choice.read().splats

        def planned(budget: float, guesses: bool = False) -> Plan:
            if not is_moving:
                return self._planner.preview(request, budget, scale, guesses)
            wide = replace(request, camera=widened(camera), stop_depth=None)
            return replace(self._planner.preview(wide, budget, scale, guesses), camera=camera)

        def exactly(budget: float = budget) -> tuple[Plan, int]:
            for _ in range(3):
                plan = planned(budget)
                with suppress(OverLimitError):
                    return plan, self._draw(request, plan, canvas, silent, in_parts=False)
                budget = max(min(budget, self._count(plan, plan.views)) * 2 // 3, 1)
            plan = self._planner.preview(request, budget, scale)  # the pixels are too many, not the splats
            return plan, self._draw(request, plan, canvas, silent, in_parts=True)

        plan, splats = self._by_guess_or(exactly, partial(planned, budget, guesses=True), request, canvas, silent)
        self._kept = KeptPlan.of(plan, request, canvas.depth) if plan.camera else None
        return plan, splats

    def _draw(self, request: FrameRequest, plan: Plan, canvas: Canvas, progress: Progress, in_parts: bool) -> int:
        """Returns the count of splats."""
        done = 0

        def draw_view(index: int, whole: Canvas) -> int | None:
            """The count, if it took only one part."""
            nonlocal done
            parts, count = [whole], None
            while parts:
                part = parts.pop()
                try:
                    count = self._draw_part(plan.pages_for(index, part.area), plan, part, request.colour_by_level)
                    done += part.depth.size
                    progress("Rendering", min(done / canvas.depth.size, 1))
                    continue
                except OverLimitError:
                    if not in_parts:
                        raise
                if part.depth.size == 1:
                    # Other pixels may be fuller still, so the figure given is for the frame's whole cut.
                    raise OverLimitError(self._count(plan, plan.views[index : index + 1]) * _BYTES_PER_SPLAT)
                self._release()
                parts += part.halves()
            return count if part is whole else None

        if request.camera.model == "equirectangular":
            panorama.draw_panorama(request.camera, canvas, draw_view)
            return self._count(plan, plan.views)
        count = draw_view(0, canvas)
        return self._count(plan, [plan.pages_for(0, canvas.area)]) if count is None else count

    def _draw_part(self, pages: VisiblePages, plan: Plan, part: Canvas, colour_by_level: bool) -> int:
        device, space = self._device, self._memory.space
        projected = self._scheduler.project(pages, plan.choice, plan.thinning, colour_by_level, plan.camera)
        stop_depth = None
        if part.stop_depth is not None:
            space.charge("stop depth", part.stop_depth.nbytes)
            stop_depth = device.upload(part.stop_depth)
        if not device.has_own_memory and part.rgba.flags.c_contiguous and part.depth.flags.c_contiguous:
            self._rasterizer.draw(projected, Target(part.area, part.rgba, part.depth, stop_depth), space)
        else:
            rgba, depth = self._images_for(part)
            self._rasterizer.draw(projected, Target(part.area, rgba, depth, stop_depth), space)
            device.download_into(rgba, part.rgba)
            device.download_into(depth, part.depth)
        return len(projected)

    def _images_for(self, canvas: Canvas) -> tuple[DeviceArray, DeviceArray]:
        array = self._memory.space.array
        return array("rgba", canvas.rgba.shape, canvas.rgba.dtype), array("depth", canvas.depth.shape, np.float32)

    def _count(self, plan: Plan, views: Sequence[VisiblePages]) -> int:
        self._release()
        return (
            plan.thinning.kept if plan.thinning else sum(self._scheduler.count(pages, plan.choice) for pages in views)
        )

    def _release(self) -> None:
        self._scheduler.forget()
        self._memory.space.clear()
