"""A cut of a tree that favours no view."""

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import Splats
from budgeted_gs.tree.factree import Tree


def coarsest(tree: Tree, count: int) -> Splats:
    """At most `count` nodes, split in order of switch size. Merged nodes' opacities may exceed 1."""
    if count >= tree.info.splats:
        return Splats.concatenate(list(tree.batches()))
    # To an orthographic camera, priority is size alone. Its scale only has to keep c in the scheduler's range.
    pixels = 1000 / max(float(np.ptp(tree.body_bounds, axis=0).max()), 1e-6)
    camera = Camera(1, 1, pixels, pixels, 0, 0, np.eye(4), "orthographic")
    return Renderer("cpu").cut(FrameRequest(camera, [Instance(tree)], c=0, max_splats=count), outside_factor=1)[0]
