import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_tree_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUDGETED_GS_CACHE", str(tmp_path_factory.mktemp("trees")))
        yield


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("BUDGETED_GS_DATA"):
        pytest.skip("BUDGETED_GS_DATA does not name the folder of real captures")
    return Path(os.environ["BUDGETED_GS_DATA"])


def pytest_collection_modifyitems(items):
    for item in items:
        choices = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if {"cupy", "wgpu", "gsplat"} & {*item.fixturenames, *(one for one in choices if isinstance(one, str))}:
            item.add_marker("gpu")


@pytest.fixture(scope="session")
def emulated_gpu():
    """For tests that count what the host asks of a GPU, or that need the emulator's checks."""
    from support.emulated_gpu import EmulatedGpu

    return EmulatedGpu()


@pytest.fixture(scope="session")
def cupy(request):
    from budgeted_gs.device import cuda_device

    return cuda_device() if os.environ.get("BUDGETED_GS_REAL_GPU") else request.getfixturevalue("emulated_gpu")


@pytest.fixture(scope="session")
def wgpu():
    """On a real driver: the card's, or else lavapipe."""
    from budgeted_gs.device import wgpu_adapter, wgpu_device

    if not wgpu_adapter():
        pytest.skip("there is no Vulkan, Metal or DirectX 12 driver")
    yield wgpu_device()
    assert all(shader.shared_bytes <= 32_768 for shader in wgpu_device().shaders.values())


@pytest.fixture(scope="session", params=["cupy", "wgpu"])
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["cpu", "cupy", "wgpu"])
def device(request):
    from budgeted_gs.device import cpu_device

    return cpu_device() if request.param == "cpu" else request.getfixturevalue(request.param)
