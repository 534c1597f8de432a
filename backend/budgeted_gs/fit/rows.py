"""Splats as the rows that kernels read, each a `SplatRow`."""

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.splats import Splats, row_width
from budgeted_gs.tree.ordering import keys_on_curve
from budgeted_kernels.fit.projection import Change
from budgeted_kernels.moments import SplatRow

POSITION, SCALES = np.s_[:, SplatRow.position], np.s_[:, SplatRow.scales]
WXYZ, OPACITY = np.s_[:, SplatRow.wxyz], np.s_[:, SplatRow.opacity]


def with_degree(rows: np.ndarray, sh_degree: int) -> np.ndarray:
    """Higher bands are cut off, or added as zeros."""
    width = row_width(sh_degree)
    return (
        np.ascontiguousarray(rows[:, :width])
        if width <= rows.shape[1]
        else np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
    )


def change_width(rows: DeviceArray) -> int:
    """The columns of a `Change` to these splats."""
    return rows.shape[1] - SplatRow.WIDTH + Change.WIDTH


def curve_keys_of(positions: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Keys that sort positions along a Hilbert curve, which is fitted to the positions in `body`."""
    box = np.percentile(body[:: len(body) // 50_000 + 1], [1, 99], axis=0)
    return keys_on_curve(np.ascontiguousarray(positions, np.float32), "hilbert", box, cpu_device())


def splats_of(rows: np.ndarray) -> Splats:
    sh = rows[:, SplatRow.sh].reshape(len(rows), (rows.shape[1] - SplatRow.WIDTH) // 3, 3)
    return Splats(rows[POSITION], rows[SCALES], rows[WXYZ], rows[OPACITY], sh)
