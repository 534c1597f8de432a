"""The checks and timings of `gpu_check.py`. The tests run them too, small, on an emulated GPU."""

import math
import statistics
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, Tree, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.export import ExportOptions, export_tiers
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.cameras import read_cameras
from budgeted_gs.metrics import psnr
from budgeted_gs.render.drawer import Drawer
from budgeted_gs.render.gpu import GpuRasterizer
from budgeted_gs.render.gsplat import GsplatPicture, GsplatRasterizer
from budgeted_gs.render.rasterizer import Target
from budgeted_gs.render.selftest import check_rasterizer
from budgeted_gs.splats import Capture, MemoryCapture
from budgeted_gs.tree.resident import ResidentTree, upload_capture


class _OcclusionOnly(GpuRasterizer):
    def draw(self, projected: DeviceArray, target: Target, space: Workspace) -> None:
        if target.occlusion:
            super().draw(projected, target, space)


class Check:
    """A failure is printed and counted, and the rest goes on, since a run on a GPU may be hard to come by."""

    def __init__(
        self, cuda: Device, wgpu: Device | None, torch_device: str, deadline: float = math.inf, repeats: int = 10
    ) -> None:
        self.device, self.torch_device, self.deadline, self.repeats = cuda, torch_device, deadline, repeats
        self.failures = 0
        self._drawers: dict[str, tuple[Any, Device]] = {
            "cupy": (GpuRasterizer, cuda),
            "gsplat": (GsplatRasterizer, cuda),
        }
        self._drawers |= {"wgpu": (GpuRasterizer, wgpu)} if wgpu else {}
        print(f"{cuda.name}; wgpu on {wgpu.name if wgpu else 'no card'}\n")
        print("| Work | Measured | Target |\n| --- | --- | --- |", flush=True)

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
        self._with_each("self-test", self._self_test)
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

    def _with_each(self, work: str, measure: Callable[[str, Any], None]) -> None:
        for name, (kind, device) in self._drawers.items():
            with patch.object(self, "device", device):
                self.attempt(f"{work}: {name}", partial(measure, f"{work}: {name}", kind))

    def _self_test(self, label: str, kind: Any) -> None:
        self.report(label, f"passed, {check_rasterizer(kind(self.device)).ms:.1f} ms a frame")

    def _scene(self, name: str, capture: Capture, cameras: Sequence[Camera], path: Path) -> None:
        splats = Splats.concatenate(list(capture.batches()))
        self.attempt(f"{name}: tree", partial(self._tree, name, MemoryCapture(splats)))
        started = time.perf_counter()
        tree = build_tree(MemoryCapture(splats), path, device=self.device)
        self.report(f"{name}: tree, from host memory to disk", f"{time.perf_counter() - started:.2f} s")

        requests = [FrameRequest(camera, [Instance(tree)], c=0, filter="classic") for camera in cameras]
        theirs: dict[str, Any] = {}
        self.attempt(f"{name}: gsplat", lambda: theirs.update(self._gsplat(name, splats, cameras)))
        self._with_each(name, partial(self._frames, requests, theirs))
        self.attempt(f"{name}: parts", partial(self._in_parts, name, requests[0]))
        self.attempt(f"{name}: memory", partial(self._held, name, requests[0]))

    def _tree(self, name: str, capture: Capture) -> None:
        device = self.device
        build = partial(ResidentTree, upload_capture(capture, device), capture.info, device)
        device.trim()
        trim, used = device.trim, [self._used()]

        def watched_trim() -> None:
            """CuPy gives nothing back to the driver but here, so the peak cannot be missed."""
            used.append(self._used())
            trim()

        with self._replacing(trim=watched_trim):
            output = build().nbytes
            device.trim()
        seconds, scratch = self._ms(build, min(self.repeats, 2)) / 1000, (max(used) - used[0] - output) / 2**30
        measured = f"{seconds:.2f} s, {max(scratch, 0):.2f} GiB of scratch"
        self.report(f"{name}: tree, from data on the device", measured, "0.75 s, 2 GiB")
        self.report(f"{name}: tree, ms in kernels", self._kernel_times(build))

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

    def _frames(self, requests: Sequence[FrameRequest], theirs: dict[str, Any], label: str, kind: Any) -> None:
        renderer, cpu, ours = Renderer(kind(self.device)), Renderer("cpu"), kind is GpuRasterizer
        if theirs:
            worst = min(
                psnr(renderer.render(r).rgba, image) for r, image in zip(requests, theirs["images"], strict=True)
            )
            self.report(f"{label}, every splat, against gsplat", f"{worst:.1f} dB", "45 dB", worst >= 45)
        for c, target, least in (0, "3x", 45), (1, "6x", 45 if ours else 35):
            at_c = [replace(request, c=c, filter="area" if c else "classic") for request in requests]
            agreement = psnr(renderer.render(at_c[0]).rgba, cpu.render(at_c[0]).rgba)
            self.report(f"{label}, c = {c}, against the CPU", f"{agreement:.1f} dB", f"{least} dB", agreement >= least)
            self._time_frames(f"{label}, c = {c}", renderer, at_c, theirs.get("ms"), target if ours else "")
        if ours and self.device.api == "cupy":
            self._selection(label, [replace(request, c=1, filter="area") for request in requests])

    def _time_frames(
        self, label: str, renderer: Renderer, requests: Sequence[FrameRequest], gsplat_ms: float | None, target: str
    ) -> None:
        frame = renderer.render(requests[0], dtype=np.uint8)
        pageable = frame.rgba, frame.depth
        rgba, depth = (self.device.allocate_on_host(a.nbytes).view(a.dtype).reshape(a.shape) for a in pageable)

        def report(how: str, out: tuple[np.ndarray, np.ndarray], target: str = "") -> None:
            ms = self._preview_ms(renderer, requests, out)
            ratio = f", {gsplat_ms / ms:.1f}x gsplat" if gsplat_ms else ""
            self.report(f"{label}, {how}", f"{ms:.2f} ms{ratio}", target)

        if self.device.api == "cupy":  # wgpu always reads its picture back, and has no pinned memory
            with self._replacing(download_into=lambda array, out: None):
                report("frame left on the device", pageable, target)
            report("colour and depth read into pinned memory", (rgba, depth))
        report("colour and depth read into ordinary memory", pageable)
        self.report(f"{label}, ms in kernels", self._kernel_times(partial(renderer.preview, requests[0], out=pageable)))

    def _selection(self, name: str, requests: Sequence[FrameRequest]) -> None:
        """All of a frame before its own rasterizing: culling and the occlusion pass too."""
        renderer = Renderer(_OcclusionOnly(self.device))
        with self._replacing(download_into=lambda array, out: None):
            frame = renderer.render(requests[0], dtype=np.uint8)
            ms = self._preview_ms(renderer, requests, (frame.rgba, frame.depth))
        self.report(f"{name}, selection and gather at c = 1", f"{ms:.2f} ms", "0.4 ms")

    def _preview_ms(
        self, renderer: Renderer, requests: Sequence[FrameRequest], out: tuple[np.ndarray, np.ndarray]
    ) -> float:
        times = []
        for request in requests:
            times.append(self._ms(draw := partial(renderer.preview, request, out=out)))
            if not (last := draw()).settled or last.c != request.c:
                raise RuntimeError("the frames that were timed are coarser than was asked")
        return statistics.mean(times)

    def _in_parts(self, name: str, request: FrameRequest) -> None:
        whole, tight = (Renderer(GpuRasterizer(self.device), memory).render(request) for memory in (None, 256_000_000))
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
        before, renderer, most = self._used(), Renderer(GpuRasterizer(self.device), 512_000_000), 0
        step = request.camera.camera_to_world[:3, 2] * np.linalg.norm(request.camera.position) * -0.002
        for frame in range(3 * self.repeats):
            renderer.preview(replace(request, camera=request.camera.moved(step * frame)))
            most = max(most, self._used() - before)
        self.report(f"{name}: device memory under a 512 MB target", f"{most / 1e6:.0f} MB", "512 MB", most <= 512e6)

    def _tier(self, name: str, folder: Path, preset: str) -> None:
        with Tree(folder / f"{name}.factree") as tree:
            options = ExportOptions(preset=preset, rasterizer="cupy", report=False, overwrite=True)
            for _ in range(min(self.repeats, 2)):  # the first compiles its kernels
                started = time.perf_counter()
                (tier,) = export_tiers(tree, ["10%"], folder / name, options).tiers
            measured = f"{time.perf_counter() - started:.1f} s, {'refined' if tier.refined else 'not refined'}"
            self.report(f"{name}: a {preset.title()} 10% tier", measured, "15 s", tier.refined == (preset != "quick"))

    def _used(self) -> int:
        """Device memory by the driver's count, less a constant."""
        return self.device.cached_memory() - self.device.free_memory()

    def _wait(self) -> None:
        """Torch and CuPy both work on the default stream."""
        self.device.check()

    def _ms(self, work: Callable[[], object], repeats: int | None = None) -> float:
        """The median, after as many runs again to warm up and to fill the pool."""
        times, repeats = [], repeats or self.repeats
        for _ in range(2 * repeats):
            self._wait()
            started = time.perf_counter()
            work()
            self._wait()
            times.append(1000 * (time.perf_counter() - started))
        return statistics.median(times[repeats:])

    def _kernel_times(self, work: Callable[[], object]) -> str:
        """Found by waiting for every launch, and so with the launch's own overhead."""
        times: defaultdict[str, float] = defaultdict(float)

        def timed(launch: Callable[..., None], name_of: Callable[..., str]) -> Callable[..., None]:
            def launch_and_wait(*arguments: Any, **options: Any) -> None:
                self._wait()
                started = time.perf_counter()
                launch(*arguments, **options)
                self._wait()
                times[name_of(*arguments)] += 1000 * (time.perf_counter() - started)

            return launch_and_wait

        ours = timed(self.device.launch, lambda kernel, *_: kernel.__name__)
        gsplats = timed(GsplatPicture._run, lambda _, direction, *arrays: f"gsplat_{direction}")
        unplayed = patch.object(Drawer, "_replayed", return_value=None)
        with self._replacing(launch=ours), patch.object(GsplatPicture, "_run", gsplats), unplayed:
            work()
        return ", ".join(f"{kernel} {ms:.2f}" for kernel, ms in times.items())

    def _replacing(self, **methods: Any) -> AbstractContextManager[Any]:
        return patch.multiple(self.device, **methods)
