from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.export.views import WeightedView
from budgeted_gs.export.windows import Thrift, windowed
from budgeted_gs.fit.painter import Painter, Window
from budgeted_gs.fit.rows import curve_keys_of
from budgeted_gs.fit.runs import Runs
from budgeted_gs.scene import Region
from budgeted_gs.tree.ordering import splat_rows

CLOSE = Camera.look_at((0, -1.3, 0.2), (0.3, 0, 0), width=192, height=128, horizontal_fov_degrees=100)
FAR = Camera.look_at((0, -6, 1), (1, 0, 0), width=384, height=256, horizontal_fov_degrees=45)
FLAT = replace(FAR, model="orthographic", fx=100, fy=100)


@pytest.fixture(scope="module")
def rows(ball):
    rows = np.concatenate([splat_rows(splats) for splats in ball.batches()])
    return rows[curve_keys_of(rows[:, :3], rows[:, :3]).argsort()]


@pytest.mark.parametrize("camera", [CLOSE, FAR, FLAT])
def test_a_window_is_that_part_of_the_frame_though_runs_outside_it_are_skipped(rows, camera):
    painter, window, runs = Painter(cpu_device()), Window(Region(110, 60, 50, 40)), Runs(rows)
    whole = painter.draw(rows, camera).copy()
    painter.draw(rows, camera, window)
    marked = painter.projection.visible.copy()
    part, _ = painter.weigh(rows, camera, window, runs)
    assert part[..., 3].mean() > 0.5 and np.array_equal(painter.projection.visible, marked)
    np.testing.assert_allclose(part, whole[60:100, 110:160], atol=0.005)
    assert not runs.near(painter.projection.view, window.size).all()


def test_windows_of_a_costly_view_share_it_out_evenly_and_weigh_as_much_as_it(rows):
    views = windowed([WeightedView(FAR, 2)] * 200, rows[:, :3], Thrift(most_cost=10_000, pixels_per_splat=100))
    covered = np.zeros((FAR.height, FAR.width))
    for _, weight, ((x, y, width, height), scale) in views:
        assert scale == 1 and width * height < covered.size / 2
        covered[y : y + height, x : x + width] += weight / len(views)
    np.testing.assert_allclose(covered, 2, rtol=0.06)


def test_a_view_of_few_splats_is_drawn_smaller_and_gives_them_the_same_weight(rows):
    [(_, weight, window)] = windowed([WeightedView(FAR)], rows[:, :3], Thrift(most_cost=1e9, pixels_per_splat=0.6))
    assert 0.35 < window.scale < 0.6  # the ball fills about 19,000 pixels
    painter = Painter(cpu_device())
    whole = painter.weigh(rows, FAR)[1][:, 0].sum()
    assert weight * painter.weigh(rows, FAR, window)[1][:, 0].sum() == pytest.approx(whole, rel=0.03)
