"""Writing the PLY layout that INRIA's trainer introduced, which every tool reads."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.formats.marks import mark_comments
from budgeted_gs.formats.packing import log_scales
from budgeted_gs.formats.ply_capture import DC, POSITION, ROTATION, SCALE, rest_names
from budgeted_gs.formats.ply_header import Element, header_bytes
from budgeted_gs.formats.writing import SplatSource, described, in_runs
from budgeted_gs.splats import CaptureInfo, Splats

_LEAST_OPACITY = 2.0**-24  # this far from 0 and 1, a float32 still has a finite logit


def write_ply(path: str | Path, splats: SplatSource, info: CaptureInfo | None = None, *, doubles: bool = False) -> int:
    """Returns the file's size. With `doubles`, positions hold the origin; without, a header comment does."""
    info = described(splats, info)
    header, count = header_bytes(*ply_layout(info, doubles)), 0
    with atomic_write(Path(path)) as file:
        file.write(header)
        for run in in_runs(splats, info, 1 << 14):
            file.write(_rows(run, info, doubles).data)
            count += len(run)
        size = file.tell()
        file.seek(0)
        file.write(header_bytes(*ply_layout(replace(info, splats=count), doubles), size=len(header)))
    return size


def ply_layout(info: CaptureInfo, doubles: bool) -> tuple[list[Element], list[str]]:
    others = "nx", "ny", "nz", *DC, *rest_names(info.sh_degree), "opacity", *SCALE, *ROTATION
    types = dict.fromkeys(POSITION, np.dtype("<f8" if doubles else "<f4")) | dict.fromkeys(others, np.dtype("<f4"))
    return [Element("vertex", info.splats, types)], mark_comments(replace(info, origin=(0, 0, 0)) if doubles else info)


def channel_major(sh: np.ndarray) -> np.ndarray:
    """The f_rest columns: every higher coefficient of red, then of green, then of blue."""
    return sh[:, 1:].transpose(0, 2, 1).reshape(len(sh), -1)


def _rows(splats: Splats, info: CaptureInfo, doubles: bool) -> np.ndarray:
    positions = (
        np.add(splats.positions, info.origin, dtype=np.float64).view(np.float32) if doubles else splats.positions
    )
    opacity = np.clip(splats.opacities, _LEAST_OPACITY, 1 - _LEAST_OPACITY)[:, None]
    normals, logits = np.zeros_like(splats.positions), np.log(opacity / (1 - opacity))
    colour = splats.sh[:, 0], channel_major(splats.sh)
    return np.hstack([positions, normals, *colour, logits, log_scales(splats.scales), splats.wxyz])
