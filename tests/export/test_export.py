import json
import os
from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, build_tree, load_tree
from budgeted_gs.cli import main
from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.export import CutBudget, ExportOptions, export_tiers, exporter, region_jobs, regions
from budgeted_gs.export.choices import FORMATS
from budgeted_gs.export.search import search
from budgeted_gs.formats import open_capture
from budgeted_gs.metrics import psnr
from budgeted_gs.splats import MemoryCapture, Splats
from support.scenes import hazy_ball

CURVE_POINTS = exporter._CURVE_POINTS

pytestmark = pytest.mark.usefixtures("small_views", "short_curve")


def export(tree, budgets, directory, **options):
    return export_tiers(tree, budgets, directory, ExportOptions(**{"preset": "quick", **options}))


def read(path):
    return Splats.concatenate(list(open_capture(path).batches()))


def test_tiers_meet_their_counts_and_improve_with_them(ball, tmp_path):
    tiers = export(ball, ["1", "5%", "2.5k", "100%", "1M"], tmp_path).tiers
    assert [tier.splats for tier in tiers] == [1, 600, 2500, 12_000, 12_000]
    for tier in tiers:
        splats = read(tier.path)
        assert (len(splats), tier.bytes) == (tier.splats, tier.path.stat().st_size)
        assert all(np.isfinite(column).all() for column in splats.columns)
    assert tiers[0].psnr < tiers[1].psnr < tiers[2].psnr < 50 < tiers[3].psnr
    assert tiers[0].ssim < tiers[1].ssim < tiers[2].ssim < tiers[3].ssim <= 1


def test_what_is_hidden_is_coarsened_but_kept(ball, tmp_path):
    inside = np.linalg.norm(read(export(ball, ["25%"], tmp_path, report=False).tiers[0].path).positions, axis=1) < 0.7
    assert 0 < inside.mean() < 0.1  # of the capture, a third


def test_splats_too_faint_to_draw_stay_unseen_in_a_tier(tmp_path):
    tree = build_tree(MemoryCapture(hazy_ball()), tmp_path / "hazy.factree")
    tier = load_tree(export(tree, ["3k"], tmp_path, report=False).tiers[0].path)
    camera = Camera.look_at((2, -3, 1.5), (0, 0, 0), width=160, height=120)
    pictures = (
        Renderer("cpu").render(FrameRequest(camera, [Instance(each)], 0, filter="classic")) for each in (tree, tier)
    )
    assert psnr(*(frame.rgba for frame in pictures)) > 28


def test_refinement_raises_the_quality(ball, tmp_path):
    quick, standard = (export(ball, ["5%"], tmp_path / name, preset=name).tiers[0] for name in ("quick", "standard"))
    assert standard.refined and not quick.refined
    assert standard.psnr > quick.psnr + 1.5


def test_a_refinement_that_does_harm_is_dropped(ball, tmp_path, monkeypatch):
    tiers = []
    for harm in 3, 8:
        monkeypatch.setattr(region_jobs, "REFINEMENT", replace(region_jobs.REFINEMENT, position=harm, scale=3))
        tiers += export(ball, ["5%"], tmp_path / str(harm), preset="standard").tiers
    assert not any(tier.refined for tier in tiers)
    assert tiers[0].path.read_bytes() == tiers[1].path.read_bytes()


def test_regions_give_nearly_the_same_tier(ball, tmp_path, monkeypatch):
    whole = export(ball, ["10%"], tmp_path / "whole", preset="standard").tiers[0]
    monkeypatch.setattr(regions, "MOST_SPLATS", 3500)
    parts, tiny = export(ball, ["10%", "2"], tmp_path / "parts", preset="standard").tiers
    assert (len(read(parts.path)), len(read(tiny.path)), parts.refined) == (1200, 2, True)
    assert parts.psnr > whole.psnr - 2


def test_regions_shrink_with_the_target_memory(ball):
    city = type("Tree", (), {"info": replace(ball.info, splats=100_000_000, sh_degree=3)})
    assert 400_000 < regions.region_size(city, ExportOptions(memory=1_000_000_000)) < 700_000
    assert regions.region_size(city, ExportOptions(memory=10**12)) <= regions.MOST_SPLATS
    with pytest.raises(BudgetedError, match="50 MB is too small"):
        regions.region_size(city, ExportOptions(memory=50_000_000))


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "web"])  # which is "lod" with a viewer
def test_a_size_is_met_within_two_percent(ball, tmp_path, format):
    tier = export(ball, ["40kB"], tmp_path, format=format, preset="standard").tiers[0]
    files = [path for path in tmp_path.rglob("*") if path.is_file() and "report" not in path.name]
    assert 39_200 <= tier.bytes == sum(path.stat().st_size for path in files) <= 40_000
    assert tier.psnr > 25
    assert read(tier.path).sh_degree == tier.sh_degree


def test_a_streamed_set_has_a_level_for_each_tier(ball, tmp_path):
    coarse, fine = export(ball, ["5%", "25%"], tmp_path, format="lod").tiers
    assert coarse.path == fine.path == tmp_path / "tier-lod" / "lod-meta.json"
    assert json.loads(fine.path.read_text())["counts"] == [3000, 600]
    assert 0 < coarse.bytes < fine.bytes and coarse.psnr < fine.psnr
    with pytest.raises(BudgetedError, match="is the source"):
        export(ball, ["1%"], tmp_path, format="lod", overwrite=True, sources=[*fine.path.parent.glob("*/meta.json")])


@pytest.mark.parametrize("doubles", [False, True])
def test_a_georeferenced_tier_keeps_its_place_and_marks(ball, tmp_path, monkeypatch, doubles):
    monkeypatch.setattr(ball, "info", replace(ball.info, origin=(500_000.25, 4e6, 30), antialiased=True))
    tier = export(ball, ["25%"], tmp_path, doubles=doubles).tiers[0]
    info = open_capture(tier.path).info
    assert np.allclose(read(tier.path).positions.mean(axis=0) + np.array(info.origin) - ball.info.origin, 0, atol=0.1)
    assert info.antialiased and tier.psnr > 25


def test_a_size_chooses_the_sh_degree_by_measurement(ball, tmp_path):
    small, large = export(ball, ["8kB", "700kB"], tmp_path, report=False).tiers
    assert (small.sh_degree, large.sh_degree) == (0, 1)
    with pytest.raises(BudgetedError, match="too small for a file"):
        export(ball, ["100bytes"], tmp_path)


@pytest.mark.parametrize("preset", ["quick", "standard"])
def test_a_quality_is_met_with_few_splats_to_spare(ball, tmp_path, preset):
    assert 27 <= export(ball, ["27dB"], tmp_path, preset=preset).tiers[0].psnr < 27.5


def test_a_cut_budget_counts_what_its_cameras_draw(ball, cameras, tmp_path):
    drawn = [len(Renderer().cut(FrameRequest(camera, [Instance(ball)], c=8))[0]) for camera in cameras]
    one, path = export(ball, [CutBudget(cameras[:1], 8), CutBudget(cameras, 8, 10**9)], tmp_path, report=False).tiers
    assert one.splats == drawn[0]
    assert max(drawn) < path.splats < min(sum(drawn), ball.info.splats)


@pytest.mark.parametrize("method", ["score", "theta"])
def test_the_papers_methods_keep_original_splats(ball, tmp_path, method):
    tier = export(ball, ["50%"], tmp_path, method=method, preset="standard", report=False).tiers[0]
    kept, originals = read(tier.path), Splats.concatenate(list(ball.batches()))
    assert (len(kept), tier.refined) == (6000, False)
    assert set(map(bytes, kept.positions)) <= set(map(bytes, originals.positions))
    # The inner ball is both hidden and twice as dense. It is a third of the capture.
    assert (np.linalg.norm(kept.positions, axis=1) < 0.7).mean() < 0.28


def test_a_baked_tier_looks_the_same(ball, tmp_path):
    transform = np.array([[0, -2, 0.3, 5], [-1.5, 0, 0, 1], [0, 0.2, 1.7, -3], [0, 0, 0, 1]])
    grade = np.array([[0.8, 0.1, 0], [0, 0.9, 0], [0.1, 0.1, 0.6]])
    assert np.linalg.det(transform) < 0
    tier = export(ball, ["100%"], tmp_path, transform=transform, colour_matrix=grade).tiers[0]
    assert np.allclose(read(tier.path).positions.mean(axis=0), transform[:3, 3], atol=0.1)
    assert tier.psnr > 45


def test_existing_files_and_the_source_are_safe(ball, tmp_path):
    first = export(ball, ["1%"], tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(BudgetedError, match="already exists"):
        export(ball, ["2%", "1%"], tmp_path)
    os.link(first.tiers[0].path, source := tmp_path / "source.ply")
    with pytest.raises(BudgetedError, match="is the source"):
        export(ball, ["1%"], tmp_path, overwrite=True, sources=[source])
    assert not (tmp_path / "tier-2pct.ply").exists()
    assert export(ball, ["2%"], tmp_path).report.name == "tier-report-2.html"
    assert all(path.read_bytes() == data for path, data in before.items())
    assert export(ball, ["1%"], tmp_path, overwrite=True).report == first.report


@pytest.mark.parametrize("stage", ["Finding what is seen", "Refining", "Writing"])
def test_cancelling_leaves_nothing(ball, tmp_path, stage):
    def cancel(now, done):
        if now == stage:
            raise CancelledError

    with pytest.raises(CancelledError):
        export_tiers(ball, ["5%"], tmp_path, progress=cancel)
    assert not list(tmp_path.iterdir())


def test_progress_never_goes_back(ball, tmp_path):
    shares = []
    export_tiers(ball, ["5%", "50kB"], tmp_path, progress=lambda stage, done: shares.append(done))
    assert np.diff(shares).min() > -1e-9 and shares[0] >= 0 and shares[-1] == 1


def test_measuring_a_tier_shows_progress_and_so_can_be_cancelled(ball, tmp_path):
    shares = set()
    export_tiers(ball, ["100%"], tmp_path, progress=lambda stage, done: shares.add((stage, done)))
    assert sum(stage == "Measuring quality" for stage, _ in shares) > 8


def test_the_report_holds_the_figures_and_keeps_names_as_text(ball, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "_CURVE_POINTS", CURVE_POINTS)
    result = export(ball, ["5%", "20%"], tmp_path, name="a&b <script>")
    page, facts = result.report.read_text(), json.loads(result.report.with_suffix(".json").read_text())
    assert facts == result.as_json()
    assert [point["psnr"] for point in facts["curve"]] == sorted(point["psnr"] for point in facts["curve"])
    assert all(f"{tier.psnr:.2f} dB" in page and f"{tier.ssim:.4f}" in page for tier in result.tiers)
    assert "<script>" not in page and "a&amp;b" in page and "<svg" in page and page.count("<img") == 8


@pytest.mark.parametrize(
    ("budgets", "options", "cause"),
    [
        ([], {}, "list of 1 to"),
        (["0.001%"], {}, "less than one splat"),
        (["5%"], {"name": "../up"}, "start of a file's name"),
        (["5%"], {"preset": "fast"}, "one of quick, standard, best"),
        (["5%"], {"transform": np.diag([1, 1, 0, 1])}, "flattens"),
    ],
)
def test_bad_requests_are_refused(ball, tmp_path, budgets, options, cause):
    with pytest.raises(BudgetedError, match=cause):
        export(ball, budgets, tmp_path, **options)


def test_the_command(ball, tmp_path, capsys):
    words = ["export", str(ball.path), "--budget", "10 %", "--budget", "0.5k", "-o", str(tmp_path), "--json"]
    assert main([*words, "--preset", "Quick", "--up=-y", "--transform", "1 0 0 9, 0 1 0 0, 0 0 1 0"]) == 0
    tiers = json.loads(capsys.readouterr().out)["tiers"]
    assert [(tier["path"], tier["splats"]) for tier in tiers] == [
        (str(tmp_path / "ball-10pct.ply"), 1200),
        (str(tmp_path / "ball-0.5k.ply"), 500),
    ]
    assert read(tiers[0]["path"]).positions[:, 0].min() > 7
    assert main(words) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize("goal", [30, 35, 38, 45, 60])
def test_a_search_lands_on_its_goal_though_quality_shoots_up_near_the_whole_capture(goal):
    def quality(count):
        return min(28 + 3.5 * np.log(count / 50_000) + 60 * (count / 500_000) ** 6, 100)

    tried = search(quality, (goal, goal + 0.3), 50_000, 500_000, 3.5, 12)
    assert min(value for value in tried.values() if value >= goal) <= goal + 0.3
