import numpy as np
import pytest

from budgeted_gs import Camera
from budgeted_gs.export.evening import even_out
from budgeted_gs.export.maker import EFFORTS
from budgeted_gs.export.survey import survey
from budgeted_gs.export.views import WeightedView
from budgeted_gs.export.windows import Thrift, windowed
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.progress import silent
from budgeted_gs.splats import Splats
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.fit.tiers import Seen

COUNT = 1280
PLACES = np.column_stack([np.linspace(-20, 20, COUNT), np.zeros(COUNT), np.zeros(COUNT)])
LUCKY, UNLUCKY = np.abs(PLACES[:, 0] + 10) < 1, np.abs(PLACES[:, 0] - 10) < 1


def above(x, height):
    return Camera.look_at((x, 0, height), (x, 0, 0), up=(0, 1, 0), width=640, height=64, horizontal_fov_degrees=90)


def surveyed(views):
    """A row of faint splats, none of which hides another."""
    shapes = np.full((COUNT, 3), 0.05), np.tile([1, 0, 0, 0], (COUNT, 1))
    rows = splat_rows(Splats(PLACES, *shapes, np.full(COUNT, 0.1), np.zeros((COUNT, 1, 3))))
    return survey(painter_for("cpu"), rows, COUNT, views, [], None, silent)


def test_a_place_that_a_view_chanced_to_pass_is_favoured_less():
    seen = surveyed([WeightedView(above(0, 30)), WeightedView(above(-10, 3))])
    before = seen[LUCKY, Seen.exposure].mean() / seen[UNLUCKY, Seen.exposure].mean()
    even_out(seen, PLACES, [above(x, height) for x in range(-60, 60) for height in (3, 30)], 2)
    after = seen[LUCKY, Seen.exposure].mean() / seen[UNLUCKY, Seen.exposure].mean()
    assert before > 50 and after == pytest.approx(before**0.5, rel=0.25)


def test_a_crowd_of_the_views_themselves_changes_nothing():
    cameras = [above(0, 30)]
    seen = surveyed(windowed(list(map(WeightedView, cameras)), PLACES, Thrift(1e9, 1)))
    even_out(evened := seen.copy(), PLACES, cameras, 1)
    assert seen[:, Seen.exposure].all() and np.allclose(evened, seen, rtol=1e-3)


def test_only_a_large_tier_is_refined_for_fewer_steps():
    effort = EFFORTS["standard"]
    assert effort.steps == effort.steps_for(1) == effort.steps_for(100_000) > effort.steps_for(300_000)
    assert effort.steps_for(300_000) > effort.steps_for(10**6) == effort.steps_for(10**9) == effort.steps / 2
