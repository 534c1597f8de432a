"""Filling the kernels' disk cache at set-up, so that no import, frame or export waits for a compiler."""

import tempfile
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.edits import ClosedMesh, Delete, Highlight
from budgeted_gs.export.exporter import export_tiers
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.region_jobs import REFINEMENT
from budgeted_gs.fit.losses import SquaredError
from budgeted_gs.fit.optimiser import FitState, Optimiser, Shot
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.render.selftest import small_tree
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.surface.hits import Hits
from budgeted_gs.surface.tiles import Tile
from budgeted_gs.tree.build import build_tree
from budgeted_gs.tree.edited import edited
from budgeted_gs.tree.ordering import splat_rows

_STAGE = "Compiling kernels"


def compile_kernels(progress: Progress = silent) -> None:
    warm_up(span(progress, 0, 0.7))
    splats, exporting = random_splats(200, 0), span(progress, 0.7, 0.9)
    with tempfile.TemporaryDirectory() as folder, build_tree(MemoryCapture(splats), Path(folder, "t.factree")) as tree:
        options = ExportOptions(preset="quick", report=False)
        export_tiers(tree, ["50%"], folder, options, progress=lambda _, done: exporting(_STAGE, done))
        hits = Hits(Renderer("cpu"), Instance(tree), Tile((-1, -1, -1), 2))
        hits.nearest(np.zeros((1, 3)))
        solid = ClosedMesh(np.eye(4, 3), np.array([(0, 1, 2), (0, 3, 1), (1, 3, 2), (2, 3, 0)]))
        edited(tree, [Highlight(~solid), Delete(~solid)])
    painter, rows = painter_for("auto"), splat_rows(splats)
    camera = Camera.look_at((0, -3, 0), (0, 0, 0), width=32, height=32)
    shot = Shot(camera, painter.bytes_of(painter.draw(painter.device.upload(rows), camera)), weight=2)
    for _ in Optimiser(painter, SquaredError(painter.device), REFINEMENT, FitState.fresh(rows)).run([shot], 1):
        progress(_STAGE, 1)


def warm_up(progress: Progress = silent) -> None:
    """Compiles the kernels that import and drawing use, so that no frame waits for a compiler."""
    progress(_STAGE, 0)
    with small_tree() as tree:
        camera = Camera.look_at((0, -2.5, 1), (0, 0, 0), width=640, height=360)
        request = FrameRequest(camera, [Instance(tree)], max_splats=1500)
        for step, name in enumerate(("cpu", "auto")):
            renderer = Renderer(name)
            progress(_STAGE, 0.4 + 0.3 * step)
            renderer.render(request)
            progress(_STAGE, 0.6 + 0.3 * step)
            renderer.preview(request)
            renderer.cut(request)
    progress(_STAGE, 1)
