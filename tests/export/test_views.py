from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import Camera, Renderer
from budgeted_gs.export.viewpoints import Viewpoints
from budgeted_gs.export.views import HELD_OUT, choose_views
from budgeted_gs.placement.subject import Subject
from budgeted_gs.placement.upright import guess_up
from budgeted_gs.progress import silent
from budgeted_gs.splats import MemoryCapture, Splats
from budgeted_gs.tree.build import build_tree

ROOM = np.array([3, 2, 1.3])


def surfaces(faces, half_sides):
    """Faces of a box, each an axis and a side, as flat splats."""
    random, count = np.random.default_rng(0), 3000
    positions, scales = random.uniform(-1, 1, (len(faces), count, 3)), np.full((len(faces), count, 3), 0.09)
    for face, (axis, side) in enumerate(faces):
        positions[face, :, axis], scales[face, :, axis] = side, 0.005
    total = len(faces) * count
    wxyz, sh = np.tile([1, 0, 0, 0], (total, 1)), random.normal(size=(total, 1, 3))
    return Splats(positions.reshape(-1, 3) * half_sides, scales.reshape(-1, 3), wxyz, np.full(total, 0.9), sh)


def viewpoints(splats, folder, up=None, seen_from="auto"):
    up = guess_up(Subject.of(splats)) if up is None else up / np.linalg.norm(up)
    return Viewpoints(
        build_tree(MemoryCapture(splats), folder / "scene.factree"), splats, up, Renderer("cpu"), seen_from
    )


def test_a_room_is_seen_from_inside(tmp_path):
    cameras = viewpoints(surfaces([(a, s) for a in range(3) for s in (-1, 1)], ROOM), tmp_path).typical(20, silent)
    assert all((np.abs(camera.position) < ROOM).all() for camera in cameras)
    assert np.linalg.norm(np.mean([camera.camera_to_world[:3, 2] for camera in cameras], axis=0)) < 0.4


@pytest.mark.parametrize(
    ("axis", "given", "up"), [(1, None, (0, -1, 0)), (2, None, (0, 0, 1)), (0, (-2, 0, 0), (-1, 0, 0))]
)
def test_ground_is_seen_from_above_whichever_way_that_is(tmp_path, axis, given, up):
    chooser = viewpoints(surfaces([(axis, 0)], 2), tmp_path, given and np.array(given))
    for camera in chooser.typical(10, silent):
        assert camera.position @ up > 0 > camera.camera_to_world[:3, 2] @ up
    assert min(camera.position @ up for camera in chooser.all_sides(10)) < 0


def test_given_cameras_lead_and_held_out_ones_are_never_guides(tmp_path):
    chooser = viewpoints(surfaces([(2, 0)], 2), tmp_path)
    path = [Camera.look_at((x, -3, 2), (x, 0, 0), width=3840, height=2160) for x in np.linspace(-2, 2, 500)]
    odd = [replace(path[0], model="orthographic"), replace(path[9], model="equirectangular")]
    for cameras in path, path[:1], odd:
        views = choose_views(chooser, cameras, 20, silent)
        leading = [view.camera for view in views.guides if view.weight == 1]
        assert (len(leading), len(views.held_out)) == (20, HELD_OUT)
        assert 0 < sum(view.weight for view in views.guides if view.weight < 1) < 1
        assert all(camera.width * camera.height < 925_000 and abs(camera.position[1] + 3) < 1.5 for camera in leading)
        if cameras is not odd:
            assert not {bytes(camera.position) for camera in views.held_out} & {bytes(c.position) for c in leading}
