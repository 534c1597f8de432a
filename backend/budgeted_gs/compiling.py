"""Filling the kernels' disk cache at set-up, so that no import, frame or export waits for a compiler."""

import tempfile
from pathlib import Path

from budgeted_gs.camera import Camera
from budgeted_gs.export.exporter import export_tiers
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.workshop import REFINEMENT
from budgeted_gs.fit.losses import SquaredError
from budgeted_gs.fit.optimiser import FitState, Optimiser, Shot
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.render.selftest import random_splats, warm_up
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.tree.build import build_tree
from budgeted_gs.tree.ordering import splat_rows

_STAGE = "Compiling kernels"


def compile_kernels(progress: Progress = silent) -> None:
    warm_up(span(progress, 0, 0.7))
    splats, exporting = random_splats(200, 0), span(progress, 0.7, 0.9)
    with tempfile.TemporaryDirectory() as folder, build_tree(MemoryCapture(splats), Path(folder, "t.factree")) as tree:
        options = ExportOptions(preset="quick", report=False)
        export_tiers(tree, ["50%"], folder, options, progress=lambda _, done: exporting(_STAGE, done))
    painter, rows = painter_for("auto"), splat_rows(splats)
    camera = Camera.look_at((0, -3, 0), (0, 0, 0), width=32, height=32)
    shot = Shot(camera, painter.bytes_of(painter.draw(painter.device.upload(rows), camera)))
    for _ in Optimiser(painter, SquaredError(painter.device), REFINEMENT, FitState.fresh(rows)).run([shot], 1):
        progress(_STAGE, 1)
