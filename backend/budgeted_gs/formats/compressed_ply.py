"""PlayCanvas's compressed PLY: chunks of 256 splats, each quantised between that chunk's bounds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import tee
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats import packing
from budgeted_gs.formats.capture import FileCapture, Rows
from budgeted_gs.formats.marks import mark_comments, with_marks
from budgeted_gs.formats.ply import channel_major
from budgeted_gs.formats.ply_capture import higher_bands, rest_names
from budgeted_gs.formats.ply_elements import element_reader
from budgeted_gs.formats.ply_header import Element, PlyHeader, header_bytes
from budgeted_gs.formats.table import columns
from budgeted_gs.formats.writing import SplatSource, described, in_runs, spatial_order, spool_in
from budgeted_gs.splats import CaptureInfo, Splats
from budgeted_kernels.harmonics import SH_DC

_CHUNK = 256
_SORTED_AT_ONCE = 4096 * _CHUNK
_POSITION_BOUNDS, _SCALE_BOUNDS, _COLOUR_BOUNDS = (
    [f"{end}_{name}" for end in ("min", "max") for name in names]
    for names in ("xyz", ("scale_x", "scale_y", "scale_z"), "rgb")
)
_WORDS = ("packed_position", "packed_rotation", "packed_scale", "packed_color")
_VECTOR, _ROTATION, _RGBA = (11, 10, 11), (2, 10, 10, 10), (8, 8, 8, 8)
_SH_OF_BYTE = np.r_[-4, (np.arange(1, 255) + 0.5) / 32 - 4, 4].astype(np.float32)


class CompressedPlyCapture(FileCapture):
    format = "compressed PLY"

    def __init__(self, path: Path, header: PlyHeader) -> None:
        chunk, vertex, sh = map(header.element, ("chunk", "vertex", "sh"))
        if not (chunk and vertex and chunk.has([*_POSITION_BOUNDS, *_SCALE_BOUNDS]) and vertex.has(_WORDS)):
            raise FileError(path, "is not a complete compressed PLY: it lacks chunk bounds or packed properties")
        degree, self._rest, remarks = higher_bands(path, sh)
        if chunk.count * _CHUNK < vertex.count or (sh and degree and sh.count != vertex.count):
            raise FileError(path, f"has too few chunks or SH rows for its {vertex.count:,} splats")
        self._readers = [element_reader(path, header, name) for name in ("chunk", "vertex", "sh")[: 2 + bool(degree)]]
        self._has_colour_bounds = chunk.has(_COLOUR_BOUNDS)
        super().__init__(path, with_marks(CaptureInfo(vertex.count, degree), header.comments), remarks)

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        for_rows, for_chunks, *for_splats = tee(selections, len(self._readers) + 1)
        sources = [(np.unique(rows // _CHUNK) for rows in for_chunks), *for_splats]
        readers = [read(source) for read, source in zip(self._readers, sources, strict=True)]
        for rows, chunks, packed, *higher in zip(for_rows, *readers, strict=True):
            counts = np.unique_counts(rows // _CHUNK).counts
            positions = _between(chunks, _POSITION_BOUNDS, counts, _shares(packed["packed_position"], _VECTOR))
            scales = np.exp(_between(chunks, _SCALE_BOUNDS, counts, _shares(packed["packed_scale"], _VECTOR)))
            rotation = packing.unpack_fields(packed["packed_rotation"], _ROTATION)
            wxyz = packing.from_smallest_three(rotation[:, 0], rotation[:, 1:] / 511.5 - 1)
            rgba = _shares(packed["packed_color"], _RGBA)
            rgb = _between(chunks, _COLOUR_BOUNDS, counts, rgba[:, :3]) if self._has_colour_bounds else rgba[:, :3]
            sh = np.hstack([(rgb - 0.5) / SH_DC, *(_SH_OF_BYTE[columns(h, self._rest, np.uint8)] for h in higher)])
            yield Rows(positions, scales, wxyz, rgba[:, 3], sh.reshape(len(rows), -1, 3))


def _shares(words: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
    return packing.unpack_fields(words, widths).astype(np.float32) / packing.field_tops(widths).astype(np.float32)


def _between(chunks: np.ndarray, names: list[str], counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    low, high = (columns(chunks, end).repeat(counts, axis=0) for end in (names[:3], names[3:]))
    return low + (high - low) * shares


def write_compressed_ply(path: str | Path, splats: SplatSource, info: CaptureInfo | None = None) -> int:
    """Returns the file's size. Splats are reordered, so that each chunk's bounds are tight."""
    path, info, count = Path(path), described(splats, info), 0
    with atomic_write(path) as file, spool_in(path.parent) as spool:
        for run in in_runs(splats, info, _SORTED_AT_ONCE):
            order = _chunk_order(run)
            for start in range(0, len(run), 256 * _CHUNK):
                for name, array in _encode(run[order[start : start + 256 * _CHUNK]]).items():
                    spool.add(name, array)
            count += len(run)
        elements, comments = compressed_layout(replace(info, splats=count))
        file.write(header_bytes(elements, comments))
        for element in elements:
            file.writelines(array.data for array in spool.read(element.name))
        return file.tell()


def compressed_layout(info: CaptureInfo) -> tuple[list[Element], list[str]]:
    bounds = dict.fromkeys([*_POSITION_BOUNDS, *_SCALE_BOUNDS, *_COLOUR_BOUNDS], np.dtype("<f4"))
    elements = [
        Element("chunk", -(-info.splats // _CHUNK), bounds),
        Element("vertex", info.splats, dict.fromkeys(_WORDS, np.dtype("<u4"))),
        Element("sh", info.splats, dict.fromkeys(rest_names(info.sh_degree), np.dtype("u1"))),
    ]
    return [element for element in elements if element.types], mark_comments(info)


def _chunk_order(splats: Splats) -> np.ndarray:
    """A far splat ruins the precision of its whole chunk, so far ones share theirs only with the faintest splats."""
    distance = np.abs(splats.positions - np.median(splats.positions, axis=0)).max(axis=1)
    is_far = distance > 4 * np.quantile(distance, 0.9)
    weight = np.where(is_far, -1, splats.opacities * splats.scales.max(axis=1).astype(np.float64) ** 2)
    apart = min(len(splats), -(-int(is_far.sum()) // _CHUNK) * _CHUNK)
    groups = np.split(np.argpartition(weight, max(apart - 1, 0)), [apart])
    return np.concatenate([group[spatial_order(splats.positions[group], _CHUNK)] for group in groups])


def _encode(splats: Splats) -> dict[str, np.ndarray]:
    values = np.hstack([splats.positions, packing.log_scales(splats.scales), splats.colours])
    starts = np.arange(0, len(splats), _CHUNK)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    chunk = np.arange(len(splats)) // _CHUNK
    shares = (values - low[chunk]) / np.maximum(high - low, 1e-30)[chunk]
    steps = np.rint(shares * packing.field_tops((*_VECTOR, *_VECTOR, *_RGBA[:3])))
    largest, three = packing.smallest_three(splats.wxyz)
    words = [
        packing.pack_fields(steps[:, :3], _VECTOR),
        packing.pack_fields(np.column_stack([largest, np.rint((three + 1) * 511.5)]), _ROTATION),
        packing.pack_fields(steps[:, 3:6], _VECTOR),
        packing.pack_fields(np.column_stack([steps[:, 6:], packing.to_bytes(splats.opacities * 255)]), _RGBA),
    ]
    return {
        "chunk": np.concatenate([low.reshape(-1, 3, 3), high.reshape(-1, 3, 3)], axis=2),
        "vertex": np.column_stack(words),
        "sh": packing.to_bytes(channel_major(splats.sh) * 32 + 127.5),
    }
