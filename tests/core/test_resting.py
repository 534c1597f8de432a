import numpy as np
import pytest

from budgeted_gs import Instance
from budgeted_gs.surface.resting import resting_move

SPIKE = np.array([[0, 0, 0], [0.3, 0, 0.5], [-0.3, 0.3, 0.5], [-0.3, -0.3, 0.5]])
FACES = np.array([[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 2, 3]])


@pytest.mark.parametrize(
    ("tip", "height"),
    [((0, 0, 40), 0), ((0, 0, -0.1), 0), ((3, 0, 0.3), 0), ((3, 0, 0.6), 0), ((3, 0, -9), 0), ((3, 0, 2), 1)],
    ids=["high up", "sunk", "under the porch", "through its roof", "buried under it", "over it"],
)
def test_a_mesh_rests_on_the_ground_under_its_middle(renderer, yard, tip, height):
    move = resting_move(renderer, [Instance(yard)], SPIKE + tip, FACES)
    assert move[:3] == pytest.approx(np.column_stack([np.eye(3), (0, 0, height - tip[2])]), abs=0.01)


def test_beside_the_capture_there_is_no_ground(renderer, yard):
    assert resting_move(renderer, [Instance(yard)], SPIKE + np.array([0, 5, 1]), FACES) is None
