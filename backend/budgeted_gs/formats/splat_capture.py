"""The .splat format: 32 bytes a splat, with no header and no view-dependent colour."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats.capture import FileCapture, Rows
from budgeted_gs.formats.table import BinaryTable
from budgeted_gs.splats import CaptureInfo
from budgeted_kernels.harmonics import SH_DC

_RECORD = np.dtype([("position", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("wxyz", "u1", 4)])


class SplatCapture(FileCapture):
    format = ".splat"

    def __init__(self, path: Path) -> None:
        count, remainder = divmod(path.stat().st_size, _RECORD.itemsize)
        if remainder:
            raise FileError(path, "is cut short or not a .splat file: its size is not a multiple of 32 bytes")
        super().__init__(path, CaptureInfo(count, 0))
        self._table = BinaryTable(path, 0, count, _RECORD)

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        for records in self._table.read(selections):
            rgba = records["rgba"] / np.float32(255)
            wxyz = records["wxyz"] / np.float32(127.5) - 1
            wxyz[~records["wxyz"].any(axis=1)] = 0  # an empty row: no unit quaternion packs to four zeros
            yield Rows(
                records["position"], np.abs(records["scale"]), wxyz, rgba[:, 3], (rgba[:, None, :3] - 0.5) / SH_DC
            )
