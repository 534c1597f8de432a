import numpy as np
import pytest

from budgeted_gs.camera import Camera
from budgeted_gs.export import maker
from budgeted_gs.export.views import Views, WeightedView
from budgeted_gs.splats import MemoryCapture, Splats
from budgeted_gs.tree.build import build_tree


def patterned_ball(count=12_000, sh_degree=1):
    """An opaque, striped ball with a smaller one hidden inside it, which takes the last third of the splats."""
    random = np.random.default_rng(0)
    normals = random.normal(size=(count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    positions = normals * np.where(np.arange(count) < 2 * count // 3, 1, 0.5)[:, None]
    wxyz = np.column_stack([1 + normals[:, 2], -normals[:, 1], normals[:, 0], np.zeros(count)])
    sh = np.zeros((count, (sh_degree + 1) ** 2, 3))
    sh[:, 0], sh[:, 1:] = np.sin(9 * positions @ random.normal(size=(3, 3))), 0.2 * normals[:, None]
    scales = np.array([3.5, 3.5, 0.3]) / np.sqrt(count) * random.uniform(0.8, 1.2, (count, 3))
    return Splats(positions, scales, wxyz / np.linalg.norm(wxyz, axis=1)[:, None], np.full(count, 0.9), sh)


def orbit(count, phase=0.0):
    turns = 2.4 * np.arange(count) + phase
    eyes = 3 * np.column_stack([np.cos(turns), np.sin(turns), np.linspace(-0.9, 0.9, count)])
    return [Camera.look_at(eye, (0, 0, 0), width=128, height=96, horizontal_fov_degrees=45) for eye in eyes]


@pytest.fixture(scope="session")
def ball(tmp_path_factory):
    with build_tree(MemoryCapture(patterned_ball()), tmp_path_factory.mktemp("ball") / "ball.factree") as tree:
        yield tree


@pytest.fixture(scope="session")
def cameras():
    return orbit(12)


@pytest.fixture
def small_views(monkeypatch):
    """A few small views and steps, in place of a preset's."""
    views = Views(list(map(WeightedView, orbit(12))), orbit(3, phase=1), "around it")
    monkeypatch.setattr(maker, "choose_views", lambda *_: views)
    monkeypatch.setitem(maker.EFFORTS, "standard", maker.Effort(12, 72))
    monkeypatch.setitem(maker.EFFORTS, "quick", maker.Effort(12, 0))
    return views
