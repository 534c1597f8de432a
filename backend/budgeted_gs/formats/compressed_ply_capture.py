"""Reading PlayCanvas's compressed PLY: chunks of 256 splats, each quantised between that chunk's bounds."""

from collections.abc import Iterator
from itertools import tee
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats import packing
from budgeted_gs.formats.capture import FileCapture, Rows
from budgeted_gs.formats.marks import with_marks
from budgeted_gs.formats.ply_capture import higher_bands
from budgeted_gs.formats.ply_elements import element_reader
from budgeted_gs.formats.ply_header import PlyHeader
from budgeted_gs.formats.table import columns
from budgeted_gs.splats import CaptureInfo
from budgeted_kernels.harmonics import SH_DC

CHUNK_SPLATS = 256
POSITION_BOUNDS, SCALE_BOUNDS, COLOUR_BOUNDS = (
    [f"{end}_{name}" for end in ("min", "max") for name in names]
    for names in ("xyz", ("scale_x", "scale_y", "scale_z"), "rgb")
)
WORDS = ("packed_position", "packed_rotation", "packed_scale", "packed_color")
VECTOR_BITS, ROTATION_BITS, RGBA_BITS = (11, 10, 11), (2, 10, 10, 10), (8, 8, 8, 8)
_SH_OF_BYTE = np.r_[-4, (np.arange(1, 255) + 0.5) / 32 - 4, 4].astype(np.float32)


class CompressedPlyCapture(FileCapture):
    format = "compressed PLY"

    def __init__(self, path: Path, header: PlyHeader) -> None:
        chunk, vertex, sh = map(header.element, ("chunk", "vertex", "sh"))
        if not (chunk and vertex and chunk.has([*POSITION_BOUNDS, *SCALE_BOUNDS]) and vertex.has(WORDS)):
            raise FileError(path, "is not a complete compressed PLY: it lacks chunk bounds or packed properties")
        degree, self._rest, remarks = higher_bands(path, sh)
        if chunk.count * CHUNK_SPLATS < vertex.count or (sh and degree and sh.count != vertex.count):
            raise FileError(path, f"has too few chunks or SH rows for its {vertex.count:,} splats")
        self._readers = [element_reader(path, header, name) for name in ("chunk", "vertex", "sh")[: 2 + bool(degree)]]
        self._has_colour_bounds = chunk.has(COLOUR_BOUNDS)
        super().__init__(path, with_marks(CaptureInfo(vertex.count, degree), header.comments), remarks)

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        for_rows, for_chunks, *for_splats = tee(selections, len(self._readers) + 1)
        sources = [(np.unique(rows // CHUNK_SPLATS) for rows in for_chunks), *for_splats]
        readers = [read(source) for read, source in zip(self._readers, sources, strict=True)]
        for rows, chunks, packed, *higher in zip(for_rows, *readers, strict=True):
            counts = np.unique_counts(rows // CHUNK_SPLATS).counts
            positions = _between(chunks, POSITION_BOUNDS, counts, _shares(packed["packed_position"], VECTOR_BITS))
            scales = np.exp(_between(chunks, SCALE_BOUNDS, counts, _shares(packed["packed_scale"], VECTOR_BITS)))
            rotation = packing.unpack_fields(packed["packed_rotation"], ROTATION_BITS)
            wxyz = packing.from_smallest_three(rotation[:, 0], rotation[:, 1:] / 511.5 - 1)
            rgba = _shares(packed["packed_color"], RGBA_BITS)
            rgb = _between(chunks, COLOUR_BOUNDS, counts, rgba[:, :3]) if self._has_colour_bounds else rgba[:, :3]
            sh = np.hstack([(rgb - 0.5) / SH_DC, *(_SH_OF_BYTE[columns(h, self._rest, np.uint8)] for h in higher)])
            yield Rows(positions, scales, wxyz, rgba[:, 3], sh.reshape(len(rows), -1, 3))


def _shares(words: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
    return packing.unpack_fields(words, widths).astype(np.float32) / packing.field_tops(widths).astype(np.float32)


def _between(chunks: np.ndarray, names: list[str], counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    low, high = (columns(chunks, end).repeat(counts, axis=0) for end in (names[:3], names[3:]))
    return low + (high - low) * shares
