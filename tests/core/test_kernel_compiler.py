"""The kernel language on the CPU."""

import platform
import re

import numpy as np
import pytest
from numba.core.caching import NullCache

from budgeted_gs import Camera, FrameRequest, Instance
from budgeted_gs.device import cpu, cpu_device
from budgeted_gs.device.retarget import fingerprint
from budgeted_kernels import blending, cpu_tiles
from budgeted_kernels.language import each, exp2, log2, times_exp2


def exponentials(work, x, powers, logarithms):
    for i in each(work):
        powers[i] = exp2(x[i])
        logarithms[i] = log2(powers[i])


def test_exp2_and_log2_are_as_good_as_stated(device):
    x = np.linspace(-20, 20, 10_001, dtype=np.float32)
    powers, logarithms = device.xp.empty(len(x), x.dtype), device.xp.empty(len(x), x.dtype)
    device.launch(exponentials, len(x), device.upload(x), powers, logarithms)
    powers = device.download(powers).astype(np.float64)
    np.testing.assert_allclose(powers, np.exp2(x.astype(np.float64)), rtol=4e-6)
    np.testing.assert_allclose(device.download(logarithms), np.log2(powers), atol=1e-6, rtol=1e-7)


@pytest.mark.parametrize("factor", [2.0**-20, 0.3, 2.0**20])
def test_a_multiple_of_exp2_holds_for_every_stated_factor(device, factor):
    def multiples(work, x, factor):
        for i in each(work):
            x[i] = times_exp2(x[i], factor)

    x = np.r_[-1e30, -500, np.linspace(-90, 20, 10_001)].astype(np.float32)
    device.launch(multiples, len(x), results := device.upload(x.copy()), factor)
    np.testing.assert_allclose(device.download(results), factor * np.exp2(np.float64(x)), 5e-6, factor * 2.0**-99)


def test_a_change_in_another_file_gives_a_kernel_a_new_cache_entry(monkeypatch):
    before = fingerprint(cpu_tiles.blend_tiles)
    monkeypatch.setattr(blending, "ALPHA_MAX", 0.5)
    fingerprint.cache_clear()
    after = fingerprint(cpu_tiles.blend_tiles)
    fingerprint.cache_clear()
    assert after != before


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_blend_loop_is_vectorised_and_single_precision(renderer, cloud_tree):
    renderer.render(FrameRequest(Camera.look_at((0, -3, 0), (0, 0, 0), width=32, height=32), [Instance(cloud_tree)]))
    fresh = cpu._compile_kernel.__wrapped__(cpu_tiles.blend_tiles)
    fresh._cache = NullCache()  # assembly is not kept in the disk cache
    signature = cpu._compile_kernel(cpu_tiles.blend_tiles).signatures[0]
    fresh.compile(signature)
    assembly = fresh.inspect_asm(signature)
    assert len(re.findall(r"(?:mul|fn?madd\d+)ps\s", assembly)) >= 15
    assert "maskmov" not in assembly
    assert not re.search(r"(?:mul|add|sub|div)[sp]d\s+.*%[xyz]mm", re.sub(r"vp\w+", "", assembly))


def test_every_item_of_a_launch_runs_once():
    def count(work, visits):
        for i in each(work):
            visits[i] += 1

    for size in (0, 1, 1000, 100_003):
        visits = np.zeros(size, np.int32)
        cpu_device().launch(count, size, visits, grain=7)
        assert (visits == 1).all()
