"""What is particular to wgpu. Most tests of a GPU run on it too, through the `gpu` and `device` fixtures."""

import functools

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer
from budgeted_gs.device import faults, wgpu_adapter
from budgeted_gs.device.wgpu import WgpuDevice
from budgeted_gs.metrics import psnr
from budgeted_gs.render import choice, selftest
from budgeted_gs.render.gpu import GpuRasterizer

CAMERA = Camera.look_at((0.4, -2.2, 1), (0.3, 0, 0), width=150, height=100)


@pytest.mark.parametrize("options", [{"c": 0}, {"c": 0, "max_splats": 1500}])
def test_a_pool_may_be_larger_than_one_binding(wgpu, renderer, cloud_tree, options):
    device, request = WgpuDevice(wgpu_adapter()), FrameRequest(CAMERA, [Instance(cloud_tree)], **options)
    device.piece_bytes = 1 << 18
    split = Renderer(GpuRasterizer(device))
    frame = split.render(request)
    assert split._memory.pool.reserved > 2 * device.piece_bytes
    assert np.array_equal(frame.rgba, Renderer(GpuRasterizer(wgpu)).render(request).rgba)
    assert psnr(frame.rgba, renderer.render(request).rgba) > 50


def test_a_steady_frame_makes_no_bind_group(wgpu, cloud_tree, monkeypatch):
    steady, request = Renderer(GpuRasterizer(wgpu)), FrameRequest(CAMERA, [Instance(cloud_tree)], 0, 1500)
    for _ in range(10):
        expected = steady.preview(request)
    monkeypatch.setattr(wgpu._queue._device, "create_bind_group", None)
    assert np.array_equal(steady.preview(request).rgba, expected.rgba)


def test_auto_takes_wgpu_only_on_hardware_and_after_cupy(wgpu, monkeypatch):
    usable = {"wgpu"}
    monkeypatch.setattr(selftest, "_tested", lambda name: selftest.RasterizerStatus(name, name in usable, "no card"))
    monkeypatch.setattr(choice, "has_wgpu_hardware", lambda: False)
    assert [Renderer(name).rasterizer for name in ("auto", "wgpu")] == ["cpu", "wgpu"]
    monkeypatch.setattr(choice, "has_wgpu_hardware", lambda: True)
    assert [Renderer(name).rasterizer for name in ("auto", "cupy", "cpu")] == ["wgpu", "wgpu", "cpu"]
    monkeypatch.setitem(faults.ruled_out, "wgpu", "it failed twice")
    assert (Renderer("wgpu").rasterizer, Renderer("wgpu").fallback_reason) == ("cpu", "it failed twice")


def test_a_lost_device_is_told_from_any_other_error(wgpu, monkeypatch):
    monkeypatch.setattr(faults, "wgpu_device", made := functools.cache(lambda: WgpuDevice(wgpu_adapter())))
    device = made()
    assert faults.gpu_fault() is None
    device._device.destroy()
    assert faults.gpu_fault().rasterizer == "wgpu"
