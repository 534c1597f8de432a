import pytest

from budgeted_gs.demo.city import City
from budgeted_gs.formats.cameras import write_cameras
from budgeted_gs.splats import Splats


@pytest.fixture(scope="session")
def town():
    return Splats.concatenate(list(City(60_000, sh_degree=0).batches()))


@pytest.fixture(scope="session")
def cameras():
    city = City(60_000)
    return [*city.camera_path(1, 320, 180), *city.camera_path(1, 320, 180, street=True)]


@pytest.fixture(scope="session")
def camera_file(tmp_path_factory, cameras):
    path = tmp_path_factory.mktemp("cameras") / "cameras.json"
    write_cameras(path, cameras)
    return path
