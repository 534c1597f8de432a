"""Reading the PLY layout that INRIA's trainer introduced."""

from collections.abc import Iterator
from math import isqrt
from pathlib import Path

import numpy as np

from budgeted_gs.formats.capture import FileCapture, Rows, sigmoid
from budgeted_gs.formats.ply_header import PlyHeader
from budgeted_gs.formats.table import BinaryTable, columns
from budgeted_gs.splats import CaptureInfo


class PlyCapture(FileCapture):
    def __init__(self, path: Path, header: PlyHeader) -> None:
        vertex = header.elements[0]
        rest = sum(name.startswith("f_rest_") for name in vertex.types) // 3
        super().__init__(path, CaptureInfo(vertex.count, isqrt(rest + 1) - 1))
        self._table = BinaryTable(path, header.size, vertex.count, vertex.dtype)
        self._sh = ["f_dc_0", "f_dc_1", "f_dc_2", *(f"f_rest_{c * rest + k}" for k in range(rest) for c in range(3))]

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        for records in self._table.read(selections):
            yield Rows(
                columns(records, "xyz", np.result_type(records.dtype["x"], np.float32)),
                np.exp(columns(records, ["scale_0", "scale_1", "scale_2"])),
                columns(records, ["rot_0", "rot_1", "rot_2", "rot_3"]),
                sigmoid(records["opacity"].astype(np.float32)),
                columns(records, self._sh).reshape(len(records), -1, 3),
            )
