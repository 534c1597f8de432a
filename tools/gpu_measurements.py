"""The checks and timings of `gpu_check.py`. The tests run them too, small, on an emulated GPU."""

import math
import statistics
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, Tree, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.device import Device
from budgeted_gs.export import ExportOptions, export_tiers
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.cameras import read_cameras
from budgeted_gs.metrics import psnr
from budgeted_gs.render.cupy import CupyRasterizer
from budgeted_gs.render.gsplat import GsplatRasterizer
from budgeted_gs.render.selftest import check_rasterizer
from budgeted_gs.splats import Capture, MemoryCapture

_SELECTION = "rank_pages", "count_by_threshold", "list_cut", "project_cut"


class Check:
    """A failure is printed and counted, and the rest goes on, since a run on a GPU may be hard to come by."""

    def __init__(self, device: Device, torch_device: str, deadline: float = math.inf, repeats: int = 10) -> None:
        self.device, self.torch_device, self.deadline, self.repeats = device, torch_device, deadline, repeats
        self.failures = 0
        print(f"{device.name}\n\n| Work | Measured | Target |\n| --- | --- | --- |", flush=True)

    def attempt(self, name: str, work: Callable[[], object]) -> None:
        if time.monotonic() > self.deadline:
            return self.report(name, "not run: out of time")
        try:
            work()
        except Exception as error:
            traceback.print_exc()
            self.report(name, f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}", correct=False)

    def report(self, work: str, measured: str, target: str = "", correct: bool = True) -> None:
        self.failures += not correct
        print(f"| {work} | {'' if correct else 'FAILED: '}{measured} | {target} |", flush=True)

    def run(self, splats: int, size: tuple[int, int], aerial: Path | None, preset: str = "standard") -> None:
        for kind in CupyRasterizer, GsplatRasterizer:
            self.attempt(f"{kind.name} self-test", partial(self._self_test, kind))
        city = City(splats, sh_degree=3)
        scenes: list[tuple[str, Capture, list[Camera]]] = [
            ("city", city, [*city.camera_path(2, *size), city.camera_path(3, *size, street=True)[1]])
        ]
        if aerial:
            cameras = [camera.resized(*size) for camera in read_cameras(aerial / "views.json")[::3]]
            scenes.append(("aerial", open_capture(aerial / "lod-meta.json"), cameras))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, capture, cameras in scenes:
                self.attempt(name, partial(self._scene, name, capture, cameras, folder / f"{name}.factree"))
            for name, _, _ in scenes:
                self.attempt(f"{name}: tier", partial(self._tier, name, folder, preset))

    def _self_test(self, kind: Any) -> None:
        self.report(f"{kind.name} self-test", f"passed, {check_rasterizer(kind(self.device)).ms:.1f} ms a frame")

    def _scene(self, name: str, capture: Capture, cameras: Sequence[Camera], path: Path) -> None:
        splats = Splats.concatenate(list(capture.batches()))
        self.device.trim()
        free, least, started = self.device.free_memory(), math.inf, time.perf_counter()

        def watch(stage: str, done: float) -> None:
            nonlocal least
            least = min(least, self.device.free_memory())

        tree = build_tree(MemoryCapture(splats), path, device=self.device, progress=watch)
        measured = f"{time.perf_counter() - started:.2f} s, {(free - least) / 2**30:.2f} GiB between blocks"
        self.report(f"{name}: tree, from host memory to disk", measured, "0.75 s and 2 GiB, device to device")
        with self._kernel_times() as kernels:
            build_tree(MemoryCapture(splats), path.with_suffix(".again"), device=self.device).close()
        self.report(f"{name}: tree, kernels alone", f"{sum(kernels.values()) / 1000:.2f} s")

        requests = [FrameRequest(camera, [Instance(tree)], c=0) for camera in cameras]
        theirs: dict[str, Any] = {}
        self.attempt(f"{name}: gsplat", lambda: theirs.update(self._gsplat(name, splats, cameras)))
        for kind in CupyRasterizer, GsplatRasterizer:
            self.attempt(f"{name}: {kind.name}", partial(self._frames, name, kind, requests, theirs))
        self.attempt(f"{name}: parts", partial(self._in_parts, name, requests[0]))
        self.attempt(f"{name}: memory", partial(self._held, name, requests[0]))

    def _gsplat(self, name: str, splats: Splats, cameras: Sequence[Camera]) -> dict[str, Any]:
        from gsplat import rasterization

        def tensor(array: Any) -> torch.Tensor:
            return torch.as_tensor(np.asarray(array, np.float32), device=self.torch_device)

        positions, scales, wxyz, opacities, sh = map(tensor, splats.columns)

        def draw(camera: Camera, packed: bool) -> Callable[[], Any]:
            lens = [[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]
            view = tensor([camera.world_to_camera]), tensor([lens]), camera.width, camera.height
            return partial(
                rasterization, positions, wxyz, scales, opacities, sh, *view, sh_degree=splats.sh_degree, packed=packed
            )

        ms = min(statistics.mean(self._ms(draw(camera, packed)) for camera in cameras) for packed in (False, True))
        self.report(f"{name}: gsplat's rasterization(), frame left on the device", f"{ms:.2f} ms")
        return {"ms": ms, "images": [draw(camera, False)()[0][0].cpu().numpy() for camera in cameras]}

    def _frames(self, name: str, kind: Any, requests: Sequence[FrameRequest], theirs: dict[str, Any]) -> None:
        renderer, cpu, ours = Renderer(kind(self.device)), Renderer("cpu"), kind is CupyRasterizer
        label = f"{name}: {kind.name}"
        if theirs:
            worst = min(
                psnr(renderer.render(r).rgba, image) for r, image in zip(requests, theirs["images"], strict=True)
            )
            self.report(f"{label}, every splat, against gsplat", f"{worst:.1f} dB", "45 dB", worst >= 45)
        for c, target, least in (0, "3x", 45), (1, "6x", 45 if ours else 35):
            at_c = [replace(request, c=c) for request in requests]
            agreement = psnr(renderer.render(at_c[0]).rgba, cpu.render(at_c[0]).rgba)
            self.report(f"{label}, c = {c}, against the CPU", f"{agreement:.1f} dB", f"{least} dB", agreement >= least)
            frame = renderer.render(at_c[0], dtype=np.uint8)
            # A preview remembers nothing of its last cut, as a final frame would.
            draws = [partial(renderer.preview, request, out=(frame.rgba, frame.depth)) for request in at_c]
            ms = statistics.mean(map(self._ms, draws))
            if not all(last.settled and last.c == c for last in (draw() for draw in draws)):
                raise RuntimeError("the frames that were timed are coarser than was asked")
            ratio = f", {theirs['ms'] / ms:.1f}x gsplat" if theirs else ""
            self.report(f"{label}, c = {c}, with readback", f"{ms:.2f} ms{ratio}", target if ours else "")
            if ours:
                with self._kernel_times() as kernels:
                    draws[0]()
                self.report(
                    f"{label}, c = {c}, kernels", ", ".join(f"{kernel} {ms:.2f}" for kernel, ms in kernels.items())
                )
                selection = sum(kernels.get(kernel, 0) for kernel in _SELECTION)
                self.report(f"{label}, c = {c}, selection and gather", f"{selection:.2f} ms", "0.4 ms" if c else "")

    def _in_parts(self, name: str, request: FrameRequest) -> None:
        whole, tight = (Renderer(CupyRasterizer(self.device), memory).render(request) for memory in (None, 256_000_000))
        same = np.array_equal(whole.rgba, tight.rgba)
        self.report(
            f"{name}: every splat in 256 MB",
            f"{psnr(tight.rgba, whole.rgba):.0f} dB, {tight.ms:.0f} ms",
            "identical",
            same,
        )

    def _held(self, name: str, request: FrameRequest) -> None:
        """By the driver's own count, along a dolly, since every frame's sorts then have another size."""
        self.device.trim()
        free, renderer, most = self.device.free_memory(), Renderer(CupyRasterizer(self.device), 512_000_000), 0
        step = request.camera.camera_to_world[:3, 2] * np.linalg.norm(request.camera.position) * -0.002
        for frame in range(3 * self.repeats):
            renderer.preview(replace(request, camera=request.camera.moved(step * frame)))
            most = max(most, free - self.device.free_memory() + self.device.cached_memory())
        self.report(f"{name}: device memory under a 512 MB target", f"{most / 1e6:.0f} MB", "512 MB", most <= 512e6)

    def _tier(self, name: str, folder: Path, preset: str) -> None:
        with Tree(folder / f"{name}.factree") as tree:
            started = time.perf_counter()
            (tier,) = export_tiers(
                tree, ["10%"], folder / name, ExportOptions(preset=preset, rasterizer="cupy", report=False)
            ).tiers
            measured = f"{time.perf_counter() - started:.1f} s, {'refined' if tier.refined else 'not refined'}"
            self.report(f"{name}: a {preset.title()} 10% tier", measured, "15 s", tier.refined == (preset != "quick"))

    def _wait(self) -> None:
        """Torch and CuPy both work on the default stream."""
        self.device.download(self.device.xp.zeros(1))

    def _ms(self, work: Callable[[], object]) -> float:
        """The median, after as many runs again to warm up and to fill the pool."""
        times = []
        for _ in range(2 * self.repeats):
            self._wait()
            started = time.perf_counter()
            work()
            self._wait()
            times.append(1000 * (time.perf_counter() - started))
        return statistics.median(times[self.repeats :])

    @contextmanager
    def _kernel_times(self) -> Iterator[dict[str, float]]:
        """Milliseconds in each kernel, by waiting for every launch, and so with the launch's own overhead."""
        times: dict[str, float] = {}
        launch = self.device.launch

        def timed(kernel: Any, *arguments: Any, **options: Any) -> None:
            self._wait()
            started = time.perf_counter()
            launch(kernel, *arguments, **options)
            self._wait()
            times[kernel.__name__] = times.get(kernel.__name__, 0) + 1000 * (time.perf_counter() - started)

        vars(self.device)["launch"] = timed
        try:
            yield times
        finally:
            del vars(self.device)["launch"]
