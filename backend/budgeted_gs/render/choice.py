"""Choosing a rasterizer."""

from collections.abc import Iterator

from budgeted_gs.device import has_wgpu_hardware
from budgeted_gs.errors import BudgetedError
from budgeted_gs.render.catalogue import RASTERIZERS, RasterizerName, make_rasterizer
from budgeted_gs.render.gsplat_source import gsplat_folder
from budgeted_gs.render.rasterizer import Rasterizer
from budgeted_gs.render.selftest import rasterizer_status


def choose_rasterizer(name: str) -> tuple[Rasterizer, str | None]:
    """The one asked for or the first that works, and the reason if that is not what the user would expect.

    The order is fixed, and no timing decides, so that like machines on a farm agree.
    """
    if name not in ("auto", *RASTERIZERS):
        raise BudgetedError(f"The rasterizer must be auto, {', '.join(RASTERIZERS)}, not {name!r}")
    reason = None
    for each in _candidates(name):
        if (status := rasterizer_status(each)).usable:
            return make_rasterizer(each), reason
        if name != "auto" or status.detail != "CuPy is not installed":
            reason = reason or status.detail
    return make_rasterizer("cpu"), reason


def _candidates(name: str) -> Iterator[RasterizerName]:
    """Each is looked for only once those before it have failed."""
    if name == "gsplat" or (name == "auto" and gsplat_folder() and rasterizer_status("cupy").usable):
        yield "gsplat"
    if name in ("auto", "gsplat", "cupy"):
        yield "cupy"
    if name == "wgpu" or (name != "cpu" and has_wgpu_hardware()):
        yield "wgpu"
