import numpy as np
import pytest

from budgeted_gs.body import body_bounds
from budgeted_gs.camera import Camera
from budgeted_gs.demo.city import City
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.placement.subject import Subject
from budgeted_gs.placement.upright import guess_up
from budgeted_gs.scene import Region
from budgeted_gs.service.operations.pixels import pack_for_upload, to_scene_linear
from budgeted_gs.splats import Splats
from support.scenes import turned


@pytest.fixture(scope="module")
def town():
    return Splats.concatenate(list(City(60_000, sh_degree=0).batches()))


@pytest.mark.parametrize(
    ("axis", "degrees"), [((1, 0, 0), 0), ((1, 0, 0), 90), ((1, 0, 0), -90), ((1, 0, 0), 180), ((1, 0.2, 0.3), 70)]
)
def test_up_is_found_however_a_city_is_turned(town, axis, degrees):
    splats, up = turned(town, axis, degrees)
    assert guess_up(Subject.of(splats)) @ up > np.cos(np.radians(1))


@pytest.mark.parametrize("floaters", [np.random.default_rng(0).normal(0, 1e8, (300, 3)), np.ones((4_000_000, 3))])
def test_floaters_and_heaps_do_not_change_the_body(town, floaters):
    clean = body_bounds(town.positions)
    assert np.abs(body_bounds(np.vstack([town.positions, floaters])) - clean).max() < 0.01 * np.ptp(clean, axis=0).max()


def test_a_floor_that_passes_under_the_camera_has_its_true_depth():
    camera = Camera.look_at((0, 0, 2), (0, 10, 2), width=80, height=60)
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * 1000
    floor = {"positions": corners, "triangles": [[0, 1, 2], [0, 2, 3]], "transforms": np.eye(4)[None]}
    depth = mesh_depth([floor], camera, Region(10, 20, 50, 40), 3)
    below_horizon = np.arange(30) + 0.5
    assert depth[10:] == pytest.approx(np.tile(2 * camera.fy / below_horizon[:, None], 50), rel=1e-4)
    assert (depth[7:10] == depth[10]).all() and np.isinf(depth[:7]).all()


def test_packed_pixels_are_ordinary_floats_that_keep_their_colour():
    alpha, blue = np.mgrid[:256, :256].astype(np.uint8)
    rgba = np.stack([blue, blue, blue, alpha], axis=-1)
    packed = pack_for_upload(rgba.copy())
    assert np.isfinite(packed).all() and (np.abs(packed) >= np.finfo(np.float32).tiny).all()
    unpacked = packed[..., None].view(np.uint8).astype(int)
    decoded = (unpacked[..., 3] - np.where(unpacked[..., 3] > 128, 3, 1)) * 255 / 251
    assert np.array_equal(unpacked[..., :3], rgba[..., :3]) and np.abs(decoded - alpha).max() < 1
    assert decoded[0, 0] == 0 and decoded[255, 0] == 255


def test_colour_is_linearised_without_its_coverage():
    half_covered_grey, plain = (
        np.array([[[0.25, 0.25, 0.25, 0.5]]], np.float32),
        {"gamut": None, "view_transform": None},
    )
    assert to_scene_linear(half_covered_grey.copy(), plain)[0, 0] == pytest.approx([0.10702] * 3 + [0.5], abs=1e-4)
    assert to_scene_linear(half_covered_grey, plain, (0.21404,) * 3)[0, 0] == pytest.approx(
        [0.21404] * 3 + [1], abs=1e-4
    )
