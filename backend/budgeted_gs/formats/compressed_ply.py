"""Writing PlayCanvas's compressed PLY."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.formats import packing
from budgeted_gs.formats.compressed_ply_capture import (
    CHUNK_SPLATS,
    COLOUR_BOUNDS,
    POSITION_BOUNDS,
    RGBA_BITS,
    ROTATION_BITS,
    SCALE_BOUNDS,
    VECTOR_BITS,
    WORDS,
)
from budgeted_gs.formats.marks import mark_comments
from budgeted_gs.formats.ply import channel_major
from budgeted_gs.formats.ply_capture import rest_names
from budgeted_gs.formats.ply_header import Element, header_bytes
from budgeted_gs.formats.writing import SplatSource, columns_in, described, in_runs, spatial_order
from budgeted_gs.splats import CaptureInfo, Splats

_SORTED_AT_ONCE = 4096 * CHUNK_SPLATS


def write_compressed_ply(path: str | Path, splats: SplatSource, info: CaptureInfo | None = None) -> int:
    """Returns the file's size. Splats are reordered, so that each chunk's bounds are tight."""
    path, info, count = Path(path), described(splats, info), 0
    with atomic_write(path) as file, columns_in(path.parent) as spool:
        for run in in_runs(splats, info, _SORTED_AT_ONCE):
            order = _chunk_order(run)
            for start in range(0, len(run), 256 * CHUNK_SPLATS):
                for name, array in _encode(run[order[start : start + 256 * CHUNK_SPLATS]]).items():
                    spool.add(name, array)
            count += len(run)
        elements, comments = compressed_layout(replace(info, splats=count))
        file.write(header_bytes(elements, comments))
        for element in elements:
            file.writelines(array.data for array in spool.read(element.name))
        return file.tell()


def compressed_layout(info: CaptureInfo) -> tuple[list[Element], list[str]]:
    bounds = dict.fromkeys([*POSITION_BOUNDS, *SCALE_BOUNDS, *COLOUR_BOUNDS], np.dtype("<f4"))
    elements = [
        Element("chunk", -(-info.splats // CHUNK_SPLATS), bounds),
        Element("vertex", info.splats, dict.fromkeys(WORDS, np.dtype("<u4"))),
        Element("sh", info.splats, dict.fromkeys(rest_names(info.sh_degree), np.dtype("u1"))),
    ]
    return [element for element in elements if element.types], mark_comments(info)


def _chunk_order(splats: Splats) -> np.ndarray:
    """A far splat ruins the precision of its whole chunk, so far ones share theirs only with the faintest splats."""
    distance = np.abs(splats.positions - np.median(splats.positions, axis=0)).max(axis=1)
    is_far = distance > 4 * np.quantile(distance, 0.9)
    weight = np.where(is_far, -1, splats.opacities * splats.scales.max(axis=1).astype(np.float64) ** 2)
    apart = min(len(splats), -(-int(is_far.sum()) // CHUNK_SPLATS) * CHUNK_SPLATS)
    groups = np.split(np.argpartition(weight, max(apart - 1, 0)), [apart])
    return np.concatenate([group[spatial_order(splats.positions[group], CHUNK_SPLATS)] for group in groups])


def _encode(splats: Splats) -> dict[str, np.ndarray]:
    values = np.hstack([splats.positions, packing.log_scales(splats.scales), splats.colours])
    starts = np.arange(0, len(splats), CHUNK_SPLATS)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    chunk = np.arange(len(splats)) // CHUNK_SPLATS
    shares = (values - low[chunk]) / np.maximum(high - low, 1e-30)[chunk]
    steps = np.rint(shares * packing.field_tops((*VECTOR_BITS, *VECTOR_BITS, *RGBA_BITS[:3])))
    largest, three = packing.smallest_three(splats.wxyz)
    words = [
        packing.pack_fields(steps[:, :3], VECTOR_BITS),
        packing.pack_fields(np.column_stack([largest, np.rint((three + 1) * 511.5)]), ROTATION_BITS),
        packing.pack_fields(steps[:, 3:6], VECTOR_BITS),
        packing.pack_fields(np.column_stack([steps[:, 6:], packing.to_bytes(splats.opacities * 255)]), RGBA_BITS),
    ]
    return {
        "chunk": np.concatenate([low.reshape(-1, 3, 3), high.reshape(-1, 3, 3)], axis=2),
        "vertex": np.column_stack(words),
        "sh": packing.to_bytes(channel_major(splats.sh) * 32 + 127.5),
    }
