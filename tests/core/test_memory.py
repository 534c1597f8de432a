"""Target memory is a hard limit, and never changes a final frame."""

import subprocess
import sys
import weakref
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from budgeted_gs import BudgetedError, Camera, FrameRequest, Instance, Renderer
from budgeted_gs.device import cpu_device
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.errors import MemoryTooSmallError
from budgeted_gs.render import streaming
from budgeted_gs.render.cpu import CpuRasterizer

MB = 1_000_000


@pytest.fixture(scope="module")
def crowd(city, city_tree):
    """About two million splats in view."""
    shifts = np.tile(np.eye(4), (6, 1, 1))
    shifts[:, 0, 3] = np.arange(6) * 0.7
    return FrameRequest(city.camera_path(1, 480, 270)[0], [Instance(city_tree, shift) for shift in shifts], c=0)


@pytest.mark.parametrize("options", [{}, {"c": 0.1}, {"max_splats": 700_000}])
def test_a_final_frame_is_the_same_in_any_memory_and_after_any_history(renderer, city, crowd, options):
    request = replace(crowd, instances=crowd.instances[:3], **options)
    expected = renderer.render(request)
    tight, parts = Renderer("cpu", 50 * MB), []
    tight.preview(replace(crowd, camera=city.camera_path(2, 300, 200, street=True)[1]))
    frame = tight.render(request, progress=lambda stage, done: parts.append(done))
    assert len(parts) > 1
    assert parts[-1] == 1
    assert (frame.c, frame.splats) == (expected.c, expected.splats)
    assert np.array_equal(frame.rgba, expected.rgba)
    assert np.array_equal(frame.depth, expected.depth)
    assert frame.memory <= 50 * MB


def test_a_preview_starts_coarse_and_sharpens_to_the_final_frame(renderer, crowd, monkeypatch):
    monkeypatch.setattr(streaming, "LOADS_PER_PREVIEW", 300)
    request, fresh = replace(crowd, instances=crowd.instances[:1]), Renderer("cpu")
    frames = [fresh.preview(request)]
    while not frames[-1].settled:
        frames.append(fresh.preview(request))
        assert frames[-1].c < frames[-2].c
    assert len(frames) > 3
    assert np.array_equal(frames[-1].rgba, renderer.render(request, dtype=np.uint8).rgba)


def test_a_preview_lowers_its_detail_to_fit(crowd):
    frames = []
    for limit in (54 * MB, 100 * MB):
        renderer = Renderer("cpu", limit)
        while not (frame := renderer.preview(crowd)).settled:
            pass
        assert frame.memory <= limit
        frames.append(frame)
    assert frames[0].c > frames[1].c > 0


def test_a_device_that_runs_out_gets_less_to_do(crowd):
    class Crowded(CpuRasterizer):
        def draw(self, projected, target, space):
            if len(projected) > 200_000:
                raise MemoryError
            super().draw(projected, target, space)

    frame = Renderer(Crowded(cpu_device()), 300 * MB).preview(crowd)
    assert 0 < frame.splats <= 200_000
    assert frame.c > 0


def test_a_device_that_had_run_out_recovers(crowd):
    class Full(CpuRasterizer):
        is_full = True

        def draw(self, projected, target, space):
            if self.is_full:
                raise MemoryError
            super().draw(projected, target, space)

    renderer = Renderer(rasterizer := Full(cpu_device()), 500 * MB)
    request = replace(crowd, instances=crowd.instances[:1], c=16)
    with pytest.raises(BudgetedError, match="out of memory"):
        renderer.render(request)
    rasterizer.is_full = False
    assert renderer.render(request).splats > 0


def test_memory_that_a_library_caches_counts_against_the_limit():
    device = SimpleNamespace(cached_memory=lambda: 60, trim=Mock())
    space = Workspace(device, 100)
    space.charge("sort", 30)
    device.trim.assert_not_called()
    space.charge("sort", 50)
    device.trim.assert_called_once()


def test_copies_of_a_capture_preview_at_full_detail(cloud_tree):
    request = FrameRequest(
        Camera.look_at((0, -4, 0), (0, 0, 0), width=64, height=64), [Instance(cloud_tree) for _ in range(30)], c=0
    )
    frame = Renderer("cpu").preview(request)
    assert (frame.splats, frame.c, frame.settled) == (30 * 6000, 0, True)


def test_viewports_that_evict_each_other_still_settle(city, city_tree, monkeypatch):
    monkeypatch.setattr(streaming, "LOADS_PER_PREVIEW", 50)
    renderer, ahead = Renderer("cpu", 50 * MB), city.camera_path(1, 160, 90, street=True)[0]
    cameras = ahead, Camera.look_at(ahead.position + 60, (200, 200, 0), width=160, height=90)
    waiting = [FrameRequest(camera, [Instance(city_tree)], c=0) for camera in cameras]
    for _ in range(12):
        waiting = [request for request in waiting if not renderer.preview(request).settled]
    assert not waiting


def test_the_least_for_a_whole_capture_on_one_pixel_is_enough(city_tree):
    request = FrameRequest(Camera.look_at((0, -1e6, 1e6), (0, 0, 0), width=8, height=8), [Instance(city_tree)], c=0)
    with pytest.raises(MemoryTooSmallError) as refusal:
        Renderer("cpu", 46 * MB).render(request)
    assert Renderer("cpu", refusal.value.least).render(request).splats == 400_000


def test_a_dropped_renderer_frees_its_memory_at_once(crowd):
    renderer = Renderer("cpu")
    renderer.render(replace(crowd, c=64))
    watch = weakref.ref(renderer._memory)
    del renderer
    assert watch() is None


def test_a_target_too_small_says_what_the_least_is(crowd):
    request = replace(crowd, c=4)
    with pytest.raises(MemoryTooSmallError, match=r"5 MB is too small; this frame needs at least \d+ MB") as refusal:
        Renderer("cpu", 5 * MB).render(request)
    assert Renderer("cpu", refusal.value.least).render(request).splats > 0


RESIDENT_GROWTH = """
import re, sys, numpy as np
from pathlib import Path
from budgeted_gs import BudgetedError, Camera, FrameRequest, Instance, Renderer, Tree
from budgeted_gs.demo.city import City
from budgeted_gs.compiling import warm_up

def resident(name):
    return int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024

warm_up()
cameras = City(400_000, seed=3).camera_path(4, 1280, 720)
Path("/proc/self/clear_refs").write_text("5")
idle = resident("VmRSS")
renderer, instances = Renderer("cpu", int(sys.argv[2])), [Instance(Tree(sys.argv[1])) for _ in range(4)]
for camera in cameras:
    renderer.preview(FrameRequest(camera, instances, c=0.5))
renderer.render(FrameRequest(camera, instances, c=0))
print(resident("VmHWM") - idle)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_process_really_stays_inside_the_target(city_tree):
    def growth(limit):
        command = [sys.executable, "-c", RESIDENT_GROWTH, city_tree.path, str(limit)]
        return int(subprocess.run(command, check=True, capture_output=True).stdout)

    assert growth(80 * MB) <= 80 * MB < growth(2000 * MB) / 2
