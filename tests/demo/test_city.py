import numpy as np
import pytest

from budgeted_gs import BudgetedError, FrameRequest, Instance, Renderer, Splats, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.demo.light import TILE, Lighting
from budgeted_gs.demo.surfaces import Points


def whole(*arguments):
    return Splats.concatenate(list(City(*arguments).batches()))


@pytest.mark.parametrize(("count", "degree"), [(1, 0), (2, 3), (97, 1), (5001, 2), (20_000, 3), (123_457, 0)])
def test_exactly_the_count_and_all_sound(count, degree):
    splats = whole(count, count, degree)
    assert (len(splats), splats.sh_degree) == (count, degree)
    assert all(np.isfinite(column).all() for column in splats.columns)
    assert splats.scales.min() > 0
    np.testing.assert_allclose(np.linalg.norm(splats.wxyz, axis=1), 1, atol=1e-5)


def test_the_seed_alone_decides_the_city():
    first, again, other = whole(30_000, 1), whole(30_000, 1), whole(30_000, 2)
    assert all(map(np.array_equal, first.columns, again.columns))
    assert not np.array_equal(first.positions, other.positions)


def test_a_large_city_comes_in_small_batches():
    sizes = [len(batch) for batch in City(5_000_000, sh_degree=0).batches()]
    assert (sum(sizes), max(sizes) < 300_000) == (5_000_000, True)


@pytest.mark.parametrize("arguments", [(0,), (10**10,), (10, -1), (10, 0, 4)])
def test_impossible_cities(arguments):
    with pytest.raises(BudgetedError):
        City(*arguments)


def test_glass_changes_with_the_view_and_walls_barely_do():
    sheen = np.abs(whole(100_000).sh[:, 1:]).max(axis=(1, 2))
    assert np.median(sheen) < 0.02
    assert 0.03 < np.mean(sheen > 0.08) < 0.3


def test_a_tower_shades_the_ground_away_from_the_sun():
    heights = np.zeros((3 * TILE, 4 * TILE), np.float32)
    heights[TILE + 40 : TILE + 60, 2 * TILE + 40 : 2 * TILE + 60] = 30
    places = np.array([[25 - 8, 25 + 16, 0], [25 + 8, 25 - 16, 0]], np.float32)
    ground = Points(places, None, None, np.array([[0, 0, 1.0]] * 2), np.full((2, 3), 0.5), np.zeros(2))
    shaded, lit = Lighting(heights, (TILE, 2 * TILE)).harmonics(ground, 0)[:, 0]
    assert (shaded < lit - 0.4).all()


@pytest.mark.parametrize("street", [False, True])
def test_both_paths_look_at_solid_ground(tmp_path, street):
    city = City(100_000, sh_degree=0)
    instances, renderer = [Instance(build_tree(city, tmp_path / "city.factree"))], Renderer("cpu")
    for camera in city.camera_path(3, 320, 180, street):
        frame = renderer.render(FrameRequest(camera, instances, c=0))
        assert frame.rgba[125:150, 130:190, 3].mean() > 0.97
        assert frame.depth.min() > 1
