import json
from xml.etree import ElementTree

import numpy as np
import pytest

from budgeted_gs import Camera, build_tree
from budgeted_gs.cli import main
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.device import cpu_device
from budgeted_gs.export import viewpoints
from budgeted_gs.fit.optimiser import Shot
from budgeted_gs.fit.painter import Painter
from budgeted_gs.fit.redundancy import flagged_faintest, theta_map
from budgeted_gs.splats import MemoryCapture, Splats
from budgeted_gs.train.bounds import certificate, colour_floor_constant
from budgeted_gs.train.curve import Floor, Point
from budgeted_gs.train.heat_map import theta_tree
from budgeted_gs.tree.ordering import splat_rows


def floor_with(slopes):
    decibels = 20 - 10 * np.log10(2) * np.cumsum([0, *slopes])
    return Floor([Point(100 << index, value, []) for index, value in enumerate(decibels)], 100 << 8, 0.01)


def test_a_straight_curve_has_its_slope_and_no_knee():
    floor = floor_with([-0.5] * 8)
    facts = floor.as_json()
    assert [facts[name] for name in ("chord_slope", "steepest_window_slope", "r_squared")] == pytest.approx(
        [-0.5, -0.5, 1]
    )
    assert facts["floor_is_intact"] and not facts["knee_is_clear"] and "no clear knee" in facts["notes"][0]
    assert [floor.budget_for(value) for value in (5, 20 + 5 * np.log10(2.999), 60)] == [100, 300, None]


def test_a_bent_curve_has_a_knee_and_crosses_its_fitted_floor():
    facts = floor_with([-0.1, -0.2, -0.9, -1, -0.3, -0.1, -0.05, 0]).as_json()
    assert (facts["knee"], facts["waste_ratio"], facts["knee_is_clear"], facts["notes"]) == (800, 1 / 32, True, [])
    assert not facts["floor_is_intact"]


def test_the_colour_floor_of_even_noise_is_just_under_a_cubic_lattices():
    noise = np.random.default_rng(0).integers(256, size=(2000, 2000, 3), dtype=np.uint8)
    assert 0.9 / 12 < colour_floor_constant([noise]) < 1 / 12


def test_the_certificate_is_tight_for_one_colour_and_holds_for_many():
    camera, painter = Camera.look_at((0, -3, 0), (0, 0, 0), width=40, height=30), Painter(cpu_device())
    rows = splat_rows(random_splats(200, 0))
    grey = certificate(painter, rows, Shot(camera, np.full((30, 40, 4), 90, np.uint8)))
    assert grey.dual == pytest.approx(grey.cost, rel=1e-4)
    own = certificate(painter, rows, Shot(camera, painter.bytes_of(painter.draw(rows, camera))))
    assert own.error < 1e-3 and 0 < own.dual < 0.9 * own.cost


def two_sheets():
    """Side by side: one layer of splats, and eight."""
    random, count = np.random.default_rng(0), 9000
    positions = random.uniform(0, 1, (count, 3)) * [1, 1, 0] + np.outer(np.arange(count) >= 1000, [2, 0, 0])
    scales, wxyz = np.tile([0.013, 0.013, 0.001], (count, 1)), np.tile([1, 0, 0, 0], (count, 1))
    return Splats(positions, scales, wxyz, random.uniform(0.5, 1, count), np.zeros((count, 1, 3)))


def test_theta_is_low_where_layers_pile_up(tmp_path):
    splats = two_sheets()
    theta, pruned = theta_map(splat_rows(splats)), flagged_faintest(splat_rows(splats))
    assert np.median(theta[:1000]) > 0.7 and 0.1 < np.median(theta[1000:]) < 0.25
    assert not pruned[:1000].any() and 0.02 < pruned.mean() < 0.03 and splats.opacities[pruned].mean() < 0.6

    heat = Splats.concatenate(list(theta_tree(build_tree(MemoryCapture(splats), tmp_path / "a.factree")).batches()))
    redness = heat.sh[:, 0, 0] - heat.sh[:, 0, 2]
    assert np.median(redness[heat.positions[:, 0] < 1.5]) < -1 < 1 < np.median(redness[heat.positions[:, 0] > 1.5])


@pytest.mark.parametrize("kind", ["capture", "photos"])
def test_the_command(kind, cartoon, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(viewpoints, "WIDTH", 96)
    monkeypatch.setattr(viewpoints.Viewpoints._camera, "__defaults__", (54,))
    source = (
        cartoon if kind == "photos" else build_tree(MemoryCapture(random_splats(3000, 0)), tmp_path / "a.factree").path
    )
    words = ["floor", str(source), "-o", str(tmp_path / "out"), "--quality", "21", "--cap", "800", "--steps", "600"]
    assert main([*words, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    points = facts["points"]
    assert (
        len(points) == 9
        and facts["chord_slope"] < -0.2
        and points[0]["splats"] < facts["budget"] < points[-1]["splats"]
    )
    assert all(point["certificate"]["holds"] and 0 < point["certificate"]["tightness"] <= 1 for point in points)
    assert json.loads((tmp_path / "out/floor.json").read_text())["points"] == points
    assert len(ElementTree.parse(facts["plot"]).findall("{*}circle")) == 10
    assert main(words) == 1 and "already exists" in capsys.readouterr().err


def test_a_tileset_is_read_as_a_capture_and_not_as_photos(tmp_path, capsys):
    (path := tmp_path / "tileset.json").write_text('{"asset": {}, "root": {}}')
    assert main(["floor", str(path), "-o", str(tmp_path / "out")]) == 1
    assert "another program's tileset" in capsys.readouterr().err
