"""Keeps every viewport supplied with pictures, without the main thread ever waiting for one.

While a view moves, it is drawn as coarsely as its frame-rate target needs and its least scale allows. Once it rests
it is drawn in full, and again for as long as pages keep arriving. After that the thread sleeps.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError, DamagedTreeError
from budgeted_gs.lighting.terms import Lamp, Shading
from budgeted_gs.scene import Filter
from budgeted_gs.service.calls import DrawPreview
from budgeted_gs.service.client import Worker, WorkerStoppedError
from budgeted_gs.service.payloads import (
    CameraFields,
    Counts,
    Detail,
    FrameStatus,
    InstanceFields,
    Moment,
    RendererSettings,
    plain_camera,
)

REST_SECONDS = 0.2
_SLOWEST_REDRAW = 0.5  # seconds: changes that are further apart are not one movement
_PACED_FRAMES = 4
_LEAST_ALPHA = 32
_QUICK_PIXELS = 250_000
_SPLATS_PER_PIXEL = 1.0  # while moving, with those just outside the frame; fewer would show as blobs


@dataclass(frozen=True)
class SceneShading:
    """A `Shading` that views can be compared by."""

    key: str
    whole: Shading = field(compare=False)

    @property
    def quick(self) -> Shading | None:
        """Without shadows, which take too long for a moving view."""
        lamps: list[Lamp] = [{**lamp, "casts_shadows": False} for lamp in self.whole["lamps"]]
        return (
            {**self.whole, "lamps": lamps, "casters": [], "surroundings": None}
            if self.whole["original_light"]
            else None
        )


@dataclass(frozen=True)
class ViewportView:
    """What one viewport wants to show, as plain data so that two can be compared."""

    camera: CameraFields
    instances: list[InstanceFields]
    renderer: RendererSettings
    c: float
    max_splats: int | None = None
    colour_by_level: bool = False
    frame_rate: float = 24.0
    filter: Filter = "area"
    least_scale: float = 0.25  # of the resolution, while moving
    shading: SceneShading | None = None

    def preview_call(self, coarseness: float, is_moving: bool = False) -> DrawPreview:
        camera, budget = self.camera, self.max_splats
        if coarseness != 1:
            width, height = math.ceil(camera["width"] / coarseness), math.ceil(camera["height"] / coarseness)
            camera = plain_camera(Camera(**camera).resized(width, height))
            enough = math.ceil(_SPLATS_PER_PIXEL * width * height)
            budget = min(enough, budget or enough)
        moment = Moment(camera=camera, instances=self.instances)
        detail = Detail(c=self.c, max_splats=budget, filter=self.filter)
        shading = (self.shading.quick if is_moving else self.shading.whole) if self.shading else None
        return DrawPreview(moment, self.renderer, detail, self.colour_by_level, 1 / coarseness, shading, is_moving)


@dataclass(eq=False)
class Picture:
    view: ViewportView
    camera: Camera  # the view's, at the resolution drawn
    colour: np.ndarray  # (height, width) float32 whose bits are RGBA bytes; see `operations.pixels.pack_for_upload`
    depth: np.ndarray  # (height, width) float32
    status: FrameStatus
    final: bool
    counts: list[Counts] | None = None
    quick_depth: np.ndarray = field(init=False)  # small enough to upload with the colour
    typical_depth: float = field(init=False)

    def __post_init__(self) -> None:
        """These are worked out here so that Blender's main thread need not."""
        step = math.ceil(math.sqrt(self.depth.size / _QUICK_PIXELS))
        self.quick_depth = self.depth if step == 1 else self.depth[step // 2 :: step, step // 2 :: step].copy()
        sample = self.quick_depth[::8, ::8]
        finite = sample[np.isfinite(sample)]
        self.typical_depth = float(np.median(finite)) if len(finite) else self.camera.far

    def colour_at(self, column: int, row: int) -> np.ndarray | None:
        """Display-encoded RGB, or None where little is drawn. Recoding has moved alpha by a step at most."""
        *colour, alpha = np.frombuffer(self.colour[row, column].tobytes(), np.uint8).tolist()
        return np.minimum(np.divide(colour, alpha), 1) if alpha > _LEAST_ALPHA else None

    def point_at(self, x: float, y: float) -> np.ndarray | None:
        """The world position shown at a point given in shares of the picture, from its top left corner."""
        camera = self.camera
        column, row = x * camera.width, y * camera.height
        if not (0 <= column < camera.width and 0 <= row < camera.height):
            return None
        depth = float(self.depth[int(row), int(column)])
        if not math.isfinite(depth):
            return None
        reach = depth if camera.model == "perspective" else 1.0
        local = [(column - camera.cx) / camera.fx * reach, (row - camera.cy) / camera.fy * reach, depth, 1.0]
        return (camera.camera_to_world @ local)[:3]


@dataclass
class _Stream:
    view: ViewportView
    changed_at: float = field(default_factory=time.monotonic)
    rests_at: float = field(default_factory=lambda: time.monotonic() + REST_SECONDS)
    served_at: float = 0.0
    coarseness: float = 2.0
    seconds: list[float] = field(default_factory=list)  # of the latest frames at this coarseness
    picture: Picture | None = None
    failures: int = 0

    @property
    def moving(self) -> bool:
        return self.picture is None or self.picture.view is not self.view

    @property
    def due_at(self) -> float:
        if self.failures > 1:
            return math.inf
        if self.moving:
            return self.served_at
        return math.inf if self.picture and self.picture.final else max(self.rests_at, self.served_at)

    def change(self, view: ViewportView) -> None:
        """On a busy machine a moving view changes seldom, which must not pass for rest."""
        now = time.monotonic()
        gap = now - self.changed_at if now - self.changed_at < _SLOWEST_REDRAW else 0
        self.view, self.failures = view, min(self.failures, 1)
        self.changed_at, self.rests_at = now, now + max(REST_SECONDS, 2 * gap)

    def pace(self, seconds: float) -> None:
        """A few frames are judged together, since only some of them choose a new cut, and a new size always does."""
        self.seconds.append(seconds)
        if len(self.seconds) >= _PACED_FRAMES or sum(self.seconds) * self.view.frame_rate > 2 * _PACED_FRAMES:
            mean, self.seconds = sum(self.seconds) / len(self.seconds), []
            self.coarseness = next_coarseness(self.coarseness, mean, self.view.frame_rate, self.view.least_scale)


def next_coarseness(coarseness: float, seconds: float, frame_rate: float, least_scale: float) -> float:
    """Frame time goes roughly with the inverse square of coarseness. The slack keeps the picture from pumping."""
    overrun = seconds * frame_rate
    if 0.7 < overrun < 1.1:
        return coarseness
    return min(max(coarseness * min(overrun / 0.9, 4.0) ** 0.5, 1.0), 1 / least_scale)


class Previews:
    def __init__(self, worker: Worker, on_damaged_tree: Callable[[str], None]) -> None:
        self._worker, self._on_damaged_tree = worker, on_damaged_tree
        self._streams: dict[Hashable, _Stream] = {}
        self._changed = threading.Condition()
        self._closed = False
        self.latest: Picture | None = None
        self.error: BudgetedError | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def busy(self) -> bool:
        with self._changed:
            return any(stream.due_at < math.inf for stream in self._streams.values())

    def want(self, viewport: Hashable, view: ViewportView) -> Picture | None:
        """Asks for `view`, and returns the viewport's newest picture, which may be of an earlier one."""
        with self._changed:
            stream = self._streams.setdefault(viewport, _Stream(view))
            if stream.view != view:
                stream.change(view)
            if stream.due_at < math.inf:
                self._changed.notify()
            return stream.picture

    def picture(self, viewport: Hashable) -> Picture | None:
        stream = self._streams.get(viewport)
        return stream.picture if stream else None

    def draw_now(self, view: ViewportView, coarseness: float = 1.0, is_moving: bool = False) -> Picture:
        """Waits for a picture."""
        call = view.preview_call(coarseness, is_moving)
        drawn = self._worker.call(call)
        colour, depth, status, counts = drawn["colour"], drawn["depth"], drawn["status"], drawn["counts"]
        final = coarseness == 1 and status["settled"] and counts is not None and not (is_moving and view.shading)
        return Picture(view, Camera(**call.moment["camera"]), colour, depth, status, final, counts)

    def drop(self, viewport: Hashable) -> None:
        with self._changed:
            self._streams.pop(viewport, None)
            if not self._streams:
                self.latest = None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _serve(self) -> None:
        while stream := self._next_due():
            try:
                self._draw(stream)
            except BudgetedError as error:
                stream.failures += 1 if isinstance(error, WorkerStoppedError) else 2  # a new worker gets one try
                self.error = error.with_traceback(None)
                if isinstance(error, DamagedTreeError):
                    self.drop(next((key for key, other in list(self._streams.items()) if other is stream), None))
                    self._on_damaged_tree(str(error.path))
            stream.served_at = time.monotonic()

    def _next_due(self) -> _Stream | None:
        with self._changed:
            while not self._closed:
                stream = min(self._streams.values(), key=lambda stream: stream.due_at, default=None)
                delay = stream.due_at - time.monotonic() if stream else math.inf
                if delay <= 0:
                    return stream
                self._changed.wait(None if delay == math.inf else delay)
        return None

    def _draw(self, stream: _Stream) -> None:
        moving, view = stream.moving, stream.view
        picture = self.draw_now(view, min(stream.coarseness, 1 / view.least_scale) if moving else 1.0, moving)
        if moving:
            stream.pace(picture.status["ms"] / 1000)
        if not isinstance(self.error, WorkerStoppedError):  # the artist should hear of a crash even after recovery
            self.error = None
        stream.failures = 0
        self.latest = stream.picture = picture
