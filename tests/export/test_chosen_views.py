"""Tiers of captures that once led the choice of views, or the report, astray."""

import json
from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, load_tree
from budgeted_gs.export import ExportOptions, export_tiers, exporter
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.cameras import read_cameras, write_cameras
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.formats.turning import sphere_points
from budgeted_gs.metrics import detail_psnr, psnr
from support.commands import facts, refusal
from support.scenes import ball, round_splats, turned, under_a_sky, walked_street

CAMERAS = [Camera.look_at(2.5 * eye, (0, 0, 0), width=320, height=240) for eye in sphere_points(14) if eye[1] < 0.1]
ON_THE_BALL = np.hypot(*np.ogrid[-120:120, -160:160]) < 75

pytestmark = pytest.mark.usefixtures("smaller_views")


def export(path, splats, *options):
    write_ply(path, splats)
    return facts("export", path, "--preset", "quick", "-o", path.parent / "tiers", *options)["tiers"][0]


def measured(source, tier):
    """On the ball, and around it."""
    renderer, trees = Renderer("cpu"), (load_tree(source), load_tree(tier["path"]))
    pairs = [
        [renderer.render(FrameRequest(c, [Instance(t)], 0, filter="classic")).rgba for t in trees] for c in CAMERAS
    ]
    return [
        np.mean([psnr(*(image[pixels][None] for image in pair)) for pair in pairs])
        for pixels in (ON_THE_BALL, ~ON_THE_BALL)
    ]


def test_a_sky_or_a_far_block_costs_the_subject_little_and_does_not_flatter_the_report(tmp_path):
    subject = ball(20_000)
    far = replace(subject, positions=subject.positions + np.array([5000, 0, 0]))
    scores = {}
    for name, splats, budget in (
        ("plain", subject, "5k"),
        ("sky", under_a_sky(subject), "5k"),
        ("pair", Splats.concatenate([subject, far]), "10k"),
    ):
        tier = export(path := tmp_path / f"{name}.ply", splats, "--budget", budget)
        scores[name], around = measured(path, tier)
        assert around > 28
        assert tier["psnr"] < scores[name] + 2
    assert scores["sky"] > scores["plain"] - 1
    assert np.mean(next(open_capture(tier["path"]).batches()).positions[:, 0] < 10) == pytest.approx(0.5, abs=0.05)


@pytest.mark.usefixtures("brief_export")
@pytest.mark.parametrize("region", [14_242, 1800])
def test_a_sky_gets_the_same_share_in_any_number_of_regions(tmp_path, monkeypatch, region):
    monkeypatch.setattr(exporter, "region_size", lambda tree, options: region)
    write_ply(path := tmp_path / "sky.ply", under_a_sky(ball(4000)))
    options = ExportOptions(preset="quick", report=False)
    for tier, count, of_sky in zip(
        export_tiers(load_tree(path), ["2000", "9000"], tmp_path / "out", options).tiers,
        (2000, 9000),
        (134, 5000),
        strict=True,
    ):
        positions = Splats.concatenate(list(open_capture(tier.path).batches())).positions
        assert (len(positions), np.count_nonzero(np.linalg.norm(positions, axis=1) > 100)) == (count, of_sky)


@pytest.mark.usefixtures("brief_export")
def test_close_cameras_between_the_sampled_splats_are_not_refused(tmp_path):
    field = round_splats(np.mgrid[0:1000:7, 0:1000:7, 0:1].reshape(3, -1).T, 0.5, 0.9, 6)
    write_cameras(
        file := tmp_path / "close.json", [Camera.look_at((500.5, 500.5, 2), (500.5, 500.6, 0), width=64, height=64)]
    )
    assert export(tmp_path / "field.ply", field, "--budget", "1000", "--cameras", file)["splats"] == 1000


def test_a_tier_of_a_walk_is_judged_from_the_ground_and_states_its_up(tmp_path):
    tier = export(path := tmp_path / "street.ply", turned(walked_street()[::3], (1, 0.3, 0), 20)[0], "--budget", "10%")
    by_views = tier["psnr_by_views"]
    assert by_views["worst"] <= tier["psnr"] <= by_views["ground"] and "air" in by_views
    assert facts("info", tier["path"])["up"] == pytest.approx(facts("info", path)["up_guess"], abs=1e-12)


@pytest.mark.usefixtures("brief_export")
@pytest.mark.parametrize("command", [("export", "--budget", "10%"), ("floor",)])
def test_cameras_that_see_nothing_are_refused(tmp_path, command):
    write_ply(path := tmp_path / "ball.ply", under_a_sky(ball(3000)))
    away = [Camera.look_at(camera.position, 2 * camera.position) for camera in CAMERAS]
    for cameras, cause in (
        ([c.moved((448_300, 5_411_900, 0)) for c in CAMERAS], "other coordinates"),
        (away, "face away"),
    ):
        write_cameras(tmp_path / "cameras.json", cameras)
        assert cause in refusal(*command, path, "--cameras", tmp_path / "cameras.json", "-o", tmp_path / "out")


def test_empty_and_flat_pixels_do_not_lift_a_figure_but_errors_in_them_count():
    detail = np.random.default_rng(0).integers(0, 200, (64, 64, 4), np.uint8)
    framed = [np.pad(image, [(64, 64), (64, 64), (0, 0)], constant_values=90) for image in (detail, detail + 8)]
    assert detail_psnr(*framed) == pytest.approx(psnr(detail, detail + 8))
    framed[1][:32] = 0
    assert detail_psnr(*framed) < psnr(detail, detail + 8) - 5


def test_nerfstudios_saved_transform_is_applied_to_the_cameras_beside_it(tmp_path):
    pose, swap = [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]], [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]]
    listing = {"w": 64, "h": 48, "fl_x": 50, "applied_transform": swap, "frames": [{"transform_matrix": pose}]}
    (tmp_path / "transforms.json").write_text(json.dumps(listing))
    saved = np.add(swap, [[0, 0, 0, -1], [0, 0, 0, 0], [0, 0, 0, 1]]).tolist()
    (tmp_path / "dataparser_transforms.json").write_text(json.dumps({"transform": saved, "scale": 0.5}))
    assert read_cameras(tmp_path)[0].position == pytest.approx([0, 1, 2])
    write_cameras(tmp_path / "cameras.json", CAMERAS)
    assert read_cameras(tmp_path / "cameras.json")[0].position == pytest.approx(CAMERAS[0].position)
