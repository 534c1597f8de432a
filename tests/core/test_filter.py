"""The area filter gives the true picture at every distance, and c keeps its promise under it."""

from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import BudgetedError, Camera, Crop, FrameRequest, Instance, Renderer, Splats
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.turning import sphere_points
from budgeted_gs.metrics import psnr
from budgeted_gs.tree.cleanup import cleaned_tree
from support.scenes import ball, hazy_ball, round_splats


def from_distance(distance, width=320, height=240):
    eye = np.array([0.5, -0.8, 0.33]) * distance
    return Camera.look_at(eye, (0, 0, 0), width=width, height=height)


def mean_colour(frame):
    return frame.rgba[..., :3].sum(axis=(0, 1)) / frame.rgba[..., 3].sum()


@pytest.fixture(scope="module")
def hedge(tree_of):
    """Dark leaves behind white specks that cover a twentieth of them."""
    leaves = round_splats(0.7 * sphere_points(3000), (0.05, 0.25, 0.05), 0.99, 0.03)
    return tree_of(Splats.concatenate([leaves, round_splats(0.76 * sphere_points(20_000), (1, 1, 1), 0.9, 0.0015)]))


@pytest.mark.parametrize("options", [{"c": 0}, {"c": 1}, {"c": 16}, {"max_splats": 500}])
@pytest.mark.parametrize("distance", [2.5, 10, 40, 160])
def test_a_hedge_is_dark_green_from_every_distance(renderer, hedge, distance, options):
    frame = renderer.render(FrameRequest(from_distance(distance), [Instance(hedge)], **options))
    assert mean_colour(frame) == pytest.approx((0.1, 0.3, 0.1), abs=0.05)


def test_the_classic_filter_can_be_asked_of_a_frame_or_of_one_instance(renderer, hedge):
    camera = from_distance(10)
    whole = renderer.render(FrameRequest(camera, [Instance(hedge)], filter="classic"))
    assert mean_colour(whole).min() > 0.9
    assert np.array_equal(renderer.render(FrameRequest(camera, [Instance(hedge, filter="classic")])).rgba, whole.rgba)
    with pytest.raises(BudgetedError, match="area or classic, not 'box'"):
        FrameRequest(camera, [Instance(hedge, filter="box")])


def test_a_cropped_capture_keeps_the_grain_of_the_whole(hedge):
    leaves = cleaned_tree(hedge, crops=[Crop("sphere", np.diag([1 / 0.73] * 3 + [1]))])
    assert (leaves.info.splats, leaves.grain) == (3000, hedge.grain)


@pytest.fixture(scope="module")
def sheets(tree_of):
    """By whether it is antialiased."""
    points = np.c_[np.random.default_rng(0).uniform(-1, 1, (10_000, 2)), np.ones(10_000)]
    return {flag: tree_of(round_splats(points, (1, 1, 1), 0.3, 0.016), antialiased=flag) for flag in (False, True)}


@pytest.mark.parametrize("antialiased", [False, True])
@pytest.mark.parametrize("c", [0, 1])
@pytest.mark.parametrize("side", [32, 8, 3])
def test_a_surface_of_splats_far_under_a_pixel_does_not_fade(any_renderer, sheets, side, c, antialiased):
    """From 10 to 1,100 splats fall on each pixel, and on the smallest each has an alpha far under 1/255."""
    camera = Camera(side, side, side / 2, side / 2, side / 2, side / 2, np.eye(4), "orthographic")
    depth = 10_000 * 2 * np.pi * 0.016**2 * (0.3 - 1 / 255) / 4
    frame = any_renderer.render(FrameRequest(camera, [Instance(sheets[antialiased])], c=c))
    assert frame.rgba[1:-1, 1:-1, 3].mean() == pytest.approx(1 - np.exp(-depth), abs=0.1 if c else 0.03)


@pytest.fixture(scope="module")
def wall(tree_of):
    points = np.c_[np.mgrid[-1.5:1.5:300j, -1.5:1.5:300j].reshape(2, -1).T, np.ones(90_000)]
    scales = np.tile([0.008, 0.008, 0.001], (90_000, 1))
    return tree_of(replace(round_splats(points, (1, 1, 1), 0.95, 1), scales=scales))


@pytest.mark.parametrize("c", [0, 1, 16])
@pytest.mark.parametrize("side", [400, 100, 25, 6])
def test_a_wall_stays_opaque_from_every_distance(renderer, wall, side, c):
    camera = Camera(side, side, side / 2, side / 2, side / 2, side / 2, np.eye(4), "orthographic")
    assert renderer.render(FrameRequest(camera, [Instance(wall)], c=c)).rgba[..., 3].mean() > 0.93


def test_a_frame_is_a_large_classic_one_averaged_down(renderer, city, city_tree):
    camera = city.camera_path(1, 5120, 1280)[0]
    large = renderer.render(FrameRequest(camera, [Instance(city_tree)], c=0, filter="classic")).rgba
    truth = large.reshape(160, 8, 640, 8, 4).mean(axis=(1, 3))
    request = FrameRequest(camera.resized(640, 160), [Instance(city_tree)])
    area, classic = (psnr(renderer.render(replace(request, filter=name)).rgba, truth) for name in ("area", "classic"))
    assert area > max(33, classic + 6)


@pytest.mark.parametrize("name", ["area", "classic"])
@pytest.mark.parametrize("distance", [2.6, 4.4, 9.5])
def test_sparse_antialiased_splats_keep_the_promise_of_c(renderer, tree_of, distance, name):
    random = np.random.default_rng(0)
    turns, radii = random.uniform(0, 2 * np.pi, 6000), random.choice([0.3, 0.6, 1.0], 6000)
    points = np.column_stack([radii * np.cos(turns), radii * np.sin(turns), random.normal(0, 0.01, 6000)])
    rings = tree_of(round_splats(points, (1, 0.8, 0.3), 0.99, 0.003), antialiased=True)
    request = FrameRequest(from_distance(distance), [Instance(rings)], filter=name)
    assert psnr(renderer.render(request).rgba, renderer.render(replace(request, c=0)).rgba) > 37


@pytest.mark.parametrize("name", ["area", "classic"])
@pytest.mark.parametrize("distance", [1, 3, 10])
def test_a_phone_scan_keeps_the_promise_of_c(renderer, tree_of, data_dir, distance, name):
    tree = tree_of(open_capture(data_dir / "more-formats" / "leica-scaniverse.spz"))
    camera = from_distance(distance * np.ptp(tree.body_bounds, axis=0).max(), 640, 480)
    request = FrameRequest(camera.moved(tree.body_bounds.mean(axis=0)), [Instance(tree)], filter=name)
    exact = renderer.render(replace(request, c=0)).rgba
    assert exact.any()
    assert psnr(renderer.render(request).rgba, exact) > 37


@pytest.fixture(scope="module")
def balls(tree_of):
    return {"hazy": tree_of(hazy_ball()), "clear": tree_of(ball())}


@pytest.mark.parametrize("name", ["area", "classic"])
@pytest.mark.parametrize("options", [{"c": 0}, {"c": 1}, {"c": 64}, {"max_splats": 300}])
def test_splats_too_faint_to_draw_stay_unseen(renderer, balls, options, name):
    request = FrameRequest(from_distance(4), [Instance(balls["hazy"])], filter=name, **options)
    clear = renderer.render(replace(request, instances=[Instance(balls["clear"])], c=0, max_splats=None)).rgba
    hazy = renderer.render(request).rgba
    rows, columns = np.indices(hazy.shape[:2])
    assert hazy[np.hypot(rows - 120, columns - 160) > 80].max() < 0.01
    assert psnr(hazy, clear) > (37 if options.get("c", 64) <= 1 else 20)


@pytest.mark.parametrize("name", ["area", "classic"])
@pytest.mark.parametrize("scale", [0.5, 0.25])
def test_a_moving_view_has_the_colours_of_a_resting_one(hedge, city, city_tree, name, scale):
    for tree, camera in (hedge, from_distance(3, 1280, 720)), (city_tree, city.camera_path(1)[0]):
        renderer, request = Renderer("cpu"), FrameRequest(camera, [Instance(tree)], filter=name)
        small = camera.resized(int(1280 * scale), int(720 * scale))
        moving = replace(request, camera=small, max_splats=small.width * small.height)
        frames = renderer.render(request), renderer.preview(moving, dtype=np.float32, scale=scale)
        assert mean_colour(frames[1]) == pytest.approx(mean_colour(frames[0]), abs=0.02)
