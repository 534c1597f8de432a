import sys

import pytest

from budgeted_gs.demo.city import City
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.service.backend import Backend


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    capture, path = City(40_000), tmp_path_factory.mktemp("city") / "city.ply"
    write_ply(path, capture.batches(), capture.info)
    return path


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUDGETED_GS_CACHE", str(tmp_path_factory.mktemp("cache")))
        backend = Backend(sys.executable)
        yield backend
        backend.close()
