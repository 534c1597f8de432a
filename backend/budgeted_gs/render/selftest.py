"""Which rasterizers work on this machine: each must draw what the CPU draws."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.device import cpu_device
from budgeted_gs.device.faults import ruled_out
from budgeted_gs.errors import BudgetedError
from budgeted_gs.metrics import psnr
from budgeted_gs.progress import Progress, silent
from budgeted_gs.render.catalogue import RASTERIZERS, RasterizerName, make_rasterizer
from budgeted_gs.render.drawer import Drawer
from budgeted_gs.render.rasterizer import Rasterizer
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.tree.build import build_tree
from budgeted_gs.tree.factree import Tree

_AGREEMENT_DB = {1500: 30, None: 45}  # by budget: gsplat draws merged nodes a little differently
_CAMERA = Camera.look_at((0, -2.5, 1), (0, 0, 0), width=640, height=360)


@dataclass(frozen=True)
class RasterizerStatus:
    name: str
    usable: bool
    detail: str  # the device, or what is wrong
    ms: float | None = None  # for a small test frame


def self_test(progress: Progress = silent) -> list[RasterizerStatus]:
    statuses = []
    for index, name in enumerate(RASTERIZERS):
        progress(f"Testing {name}", index / len(RASTERIZERS))
        statuses.append(rasterizer_status(name))
    return statuses


def rasterizer_status(name: RasterizerName) -> RasterizerStatus:
    return RasterizerStatus(name, False, ruled_out[name]) if name in ruled_out else _tested(name)


@cache
def _tested(name: RasterizerName) -> RasterizerStatus:
    try:
        return check_rasterizer(make_rasterizer(name))
    except BudgetedError as error:
        return RasterizerStatus(name, False, str(error))
    except Exception as error:  # a driver or a compiler can fail in any way, and the CPU must then take over
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return RasterizerStatus(name, False, f"{name} failed its self-test: {cause}")


def check_rasterizer(rasterizer: Rasterizer) -> RasterizerStatus:
    """Draws a small tree at two levels of detail."""
    with small_tree() as tree:
        renderer, reference = Drawer(rasterizer, 200_000_000), Drawer(make_rasterizer("cpu"), 200_000_000)
        for budget, least in _AGREEMENT_DB.items():
            request = FrameRequest(_CAMERA, [Instance(tree)], c=0, max_splats=budget)
            expected = reference.render(request, dtype=np.uint8).rgba
            agreement = psnr(renderer.render(request, dtype=np.uint8).rgba, expected)
            if not (agreement >= least and expected.any()):
                raise RuntimeError(f"its picture is only {agreement:.0f} dB from the CPU's")
        started = time.perf_counter()
        for _ in range(3):
            renderer.render(request, dtype=np.uint8)
        return RasterizerStatus(
            rasterizer.name, True, rasterizer.device.name, (time.perf_counter() - started) * 1000 / 3
        )


@contextmanager
def small_tree() -> Iterator[Tree]:
    capture = MemoryCapture(random_splats(5000, 3))
    with (
        tempfile.TemporaryDirectory() as folder,
        build_tree(capture, Path(folder, "small.factree"), device=cpu_device()) as tree,
    ):
        yield tree
