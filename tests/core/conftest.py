import itertools

import pytest

from budgeted_gs import Renderer, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.device import cpu_device
from budgeted_gs.render.gpu import GpuRasterizer
from budgeted_gs.render.gsplat import GsplatRasterizer
from budgeted_gs.splats import MemoryCapture
from support.scenes import yard_with_a_porch


@pytest.fixture(scope="session")
def tree_of(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("built"), itertools.count()

    def build(splats, method="merge", device=None, antialiased=False):
        capture = splats if hasattr(splats, "batches") else MemoryCapture(splats, antialiased)
        return build_tree(capture, folder / f"{next(numbers)}.factree", method=method, device=device or cpu_device())

    return build


@pytest.fixture(scope="session")
def cloud():
    return random_splats(6000, 3)


@pytest.fixture(scope="session")
def cloud_tree(tree_of, cloud):
    return tree_of(cloud)


@pytest.fixture(scope="session")
def city():
    return City(400_000, seed=3, sh_degree=1)


@pytest.fixture(scope="session")
def city_tree(tree_of, city):
    return tree_of(city)


@pytest.fixture(scope="session")
def yard(tree_of):
    return tree_of(yard_with_a_porch())


@pytest.fixture(scope="session")
def renderer():
    return Renderer("cpu")


@pytest.fixture(scope="module", params=["cpu", "cupy", "wgpu", "gsplat"])
def any_renderer(request):
    if request.param == "cpu":
        return Renderer("cpu")
    if request.param == "gsplat":
        return Renderer(GsplatRasterizer(request.getfixturevalue("cupy")))
    return Renderer(GpuRasterizer(request.getfixturevalue(request.param)))
