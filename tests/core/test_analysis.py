"""What a capture's splats tell of it: subject and sky, which way is up, where it was seen from, and floaters."""

import numpy as np
import pytest

from budgeted_gs import Camera, Splats, build_tree, load_tree
from budgeted_gs.body import body_bounds, islands
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.cameras import write_cameras
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.formats.spz import write_spz
from budgeted_gs.placement.analysis import Analysis
from budgeted_gs.placement.ground import Ground
from budgeted_gs.placement.subject import Subject, level_axes
from budgeted_gs.placement.upright import guess_up
from budgeted_gs.tree.cleanup import cleaned_tree
from support.scenes import ball, round_splats, turned, under_a_sky, walked_street

UP = np.array([0, 0, 1.0])
AXIS_TURNS = [((1, 0, 0), degrees) for degrees in (0, 90, 180, 270)] + [((0, 1, 0), 90), ((0, 1, 0), 270)]
AXIS_TURNS += [((0, 0, 1), 90), ((0, 0, 1), 270)]


@pytest.fixture(scope="module")
def street():
    return walked_street()


@pytest.mark.parametrize(("count", "half"), [(3000, False), (3000, True), (45_000, False), (45_000, True)])
def test_a_sky_is_not_part_of_the_body(count, half):
    assert np.abs(body_bounds(under_a_sky(ball(count), half=half).positions)).max() == pytest.approx(0.7, abs=0.02)


def test_a_sky_of_few_splats_is_found_and_is_no_floater(tree_of):
    tree = tree_of(under_a_sky(ball(30_000), 200))
    assert cleaned_tree(tree, without_sky=True).info.splats == 30_000
    assert cleaned_tree(tree, floater_strength=1).info.splats == 30_200


def test_a_far_block_is_an_island_and_no_sky():
    positions = np.concatenate([ball(9000).positions, ball(2000).positions + np.array([5000, 0, 0])])
    assert body_bounds(positions)[1, 0] > 5000
    numbers = islands(positions)
    assert np.sort(np.bincount(numbers[numbers >= 0]))[-2:] == pytest.approx([2000, 9000], abs=2)


@pytest.mark.parametrize(("axis", "degrees"), AXIS_TURNS[:6])
def test_a_street_stands_up_however_it_lies(street, axis, degrees):
    splats, up = turned(street[::4], axis, degrees + 2)
    assert np.array_equal(guess_up(Subject.of(splats)), up.round())


@pytest.mark.parametrize(
    ("name", "up", "has_ground"),
    [
        ("aerial", (0, -1, 0), True),
        ("garden/garden.sog", (0, 0, 1), True),
        ("robot", (0, -1, 0), True),
        ("room", (0, -1, 0), True),
        ("formats/guitar.compressed.ply", (0, -1, 0), False),
        ("formats/st-peter.sog", (0, -1, 0), False),
        ("formats/robot-head.spz", (0, -1, 0), False),
        ("more-formats/leica-scaniverse.spz", (0, 1, 0), False),
    ],
)
def test_real_captures_stand_up(data_dir, name, up, has_ground):
    analysis = Analysis(data_dir / name)
    assert tuple(analysis.findings.up) == up
    assert bool(len(analysis.findings.first_view)) == ("garden" in name or name == "room") or not has_ground
    for axis, degrees in AXIS_TURNS[1:] if has_ground else ():
        arrow = turned(round_splats([up], 1, 1, 1), axis, degrees)[0].positions[0]
        assert guess_up(Subject.of(turned(analysis.sample[::3], axis, degrees)[0])) @ arrow > 0.99


def test_an_object_stands_as_its_format_says_unless_it_is_then_lit_from_below(tmp_path):
    points = ball(3000).positions
    for light, up in (0, (0, 1, 0)), (1, (0, 1, 0)), (-1, (0, -1, 0)):
        write_spz(tmp_path / "object.spz", round_splats(points, 0.5 + 0.4 * light * points[:, 1:2], 0.9, 0.03))
        build_tree(open_capture(tmp_path / "object.spz"), tmp_path / "object.factree").close()
        for name in "object.spz", "object.factree":
            assert tuple(Analysis(tmp_path / name).findings.up) == up


def test_a_walk_is_found_again_and_goes_round_what_stands_on_it(street):
    ground = Ground(Subject.of(street), UP, np.empty((0, 3)))
    assert ground.is_walked and not ground.is_indoors and 1 < ground.eye_height < 4
    assert ground.weights @ np.abs(ground.eyes[:, 1]) < 3
    walk = ground.walk()
    assert np.ptp(walk[:, 0]) > 55 and np.median(np.abs(walk[:, 1])) < 2
    assert np.abs(walk[np.abs(walk[:, 0] - 5).argmin(), 1]) > 1
    centre, radius = ground.clearing()
    assert abs(centre[1]) < 1 and 2 < radius < 11
    assert walk[:, 2] == pytest.approx(ground.eye_height, abs=0.1)


def test_cameras_beside_a_capture_settle_its_eye_height_and_places_unless_they_are_anothers(street, tmp_path):
    write_ply(path := tmp_path / "street.ply", street)
    cameras = [Camera.look_at((x, 0, 1.6), (x + np.cos(3 * x), np.sin(3 * x), 1.7)) for x in np.arange(-35, -10, 0.5)]
    load_tree(path).close()
    alone = Analysis(path).findings
    write_cameras(tmp_path / "cameras.json", [camera.moved((9000, 0, 0)) for camera in cameras])
    assert np.array_equal(Analysis(path).findings.first_view, alone.first_view)
    write_cameras(tmp_path / "transforms.json", cameras)
    findings = Analysis(path).findings
    assert findings.eye_height == pytest.approx(1.6, abs=0.05) and -35 < findings.first_view[0, 0] < -10
    kept = Analysis(path)
    assert np.array_equal(kept.findings.first_view, findings.first_view) and "sample" not in vars(kept)


def test_cameras_stand_up_an_object_that_has_no_ground(tmp_path):
    write_ply(path := tmp_path / "ball.ply", ball(3000))
    up = np.array([0.6, 0, 0.8])
    eyes = [[np.cos(turn), np.sin(turn), 0.4] @ level_axes(up) * 3 for turn in np.linspace(0, 4, 20)]
    write_cameras(tmp_path / "cameras.json", [Camera.look_at(eye, (0, 0, 0), up=up) for eye in eyes])
    assert Analysis(path).findings.up == pytest.approx(up, abs=0.01)


def test_floaters_go_and_sparse_far_walls_and_the_sky_stay(tree_of, street):
    random = np.random.default_rng(1)
    specks = random.uniform((-35, -2, 1.5), (0, 2, 3), (40, 3))
    clump = random.normal((20, 0, 2), 0.03, (25, 3))
    floaters = round_splats(np.concatenate([specks, clump]), 1, 0.5, random.uniform(0.002, 0.1, (65, 1)))
    tree = tree_of(under_a_sky(Splats.concatenate([street, floaters])))
    left = Splats.concatenate(list(cleaned_tree(tree, floater_strength=0.5).batches())).positions
    assert np.isin(floaters.positions[:, 0], left[left[:, 2] > 1, 0]).mean() < 0.1
    assert len(left) > 0.999 * (len(street) + 10_242)
    assert cleaned_tree(tree, without_sky=True).info.splats == len(street) + 65
