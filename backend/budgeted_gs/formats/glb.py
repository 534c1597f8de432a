"""Writing binary glTF with KHR_gaussian_splatting: one primitive of points, in floats, standing +Y up."""

from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats.glb_capture import CHUNK_HEADER, EXTENSION, FLOAT, GLB_HEADER, GLB_MAGIC, attributes_of
from budgeted_gs.formats.marks import mark_comments
from budgeted_gs.formats.packing import json_bytes
from budgeted_gs.formats.turning import Y_UP, righting, transformed
from budgeted_gs.formats.writing import SplatSource, columns_in, described, in_runs
from budgeted_gs.splats import BATCH_ROWS, CaptureInfo, row_width

SPLATTING = {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}
_MOST_DATA_BYTES = 2**32 - 2**16  # the file's length has 32 bits, and the JSON takes a little


def write_glb(path: str | Path, splats: SplatSource, info: CaptureInfo | None = None) -> int:
    """Returns the file's size. The turn to +Y up is baked in, since some readers refuse a node with a transform."""
    path, info, count, corners = Path(path), described(splats, info), 0, []
    turn, names, row_bytes = righting(info.up, Y_UP), attributes_of(info.sh_degree), 4 * row_width(info.sh_degree)
    with atomic_write(path) as file, columns_in(path.parent) as spool:
        for run in in_runs(splats, info, BATCH_ROWS):
            if (count := count + len(run)) > (most := _MOST_DATA_BYTES // row_bytes):
                raise FileError(path, f"would pass glTF's limit of 4 GB, which is {most:,} of these splats")
            rows = transformed(run, turn)
            positions, xyzw = rows.positions.astype(np.float32), np.roll(rows.wxyz, -1, axis=1)
            columns = positions, rows.scales, xyzw, rows.opacities.clip(0, 1), *rows.sh.transpose(1, 0, 2)
            for name, column in zip(names, columns, strict=True):
                spool.add(name, column)
            corners += [positions.min(axis=0), positions.max(axis=0)]
        file.write(glb_opening(_description(info, count, np.array(corners)), count * row_bytes))
        file.writelines(array.data for name in names for array in spool.read(name))
        return file.tell()


def glb_opening(description: dict[str, Any], data_bytes: int) -> bytes:
    """All that comes before the binary data, whose length is a multiple of 4."""
    text = json_bytes(description)
    text += b" " * (-len(text) % 4)
    size = GLB_HEADER.size + len(text) + CHUNK_HEADER.size + data_bytes
    return GLB_HEADER.pack(GLB_MAGIC, 2, size, len(text), b"JSON") + text + CHUNK_HEADER.pack(data_bytes, b"BIN\0")


def _description(info: CaptureInfo, count: int, corners: np.ndarray) -> dict[str, Any]:
    attributes, offset = attributes_of(info.sh_degree), 0
    views: list[dict[str, Any]] = []
    accessors: list[dict[str, Any]] = []
    for index, width in enumerate(attributes.values()):
        kind = f"VEC{width}" if width > 1 else "SCALAR"
        views.append({"buffer": 0, "byteOffset": offset, "byteLength": 4 * width * count, "target": 34962})
        accessors.append({"bufferView": index, "componentType": FLOAT, "count": count, "type": kind})
        offset += 4 * width * count
    accessors[0] |= {"min": corners.min(axis=0).tolist(), "max": corners.max(axis=0).tolist()}
    primitive = {
        "mode": 0,
        "attributes": {name: index for index, name in enumerate(attributes)},
        "extensions": {EXTENSION: SPLATTING},
    }
    extras = {"comments": mark_comments(info)}
    return {
        "asset": {"version": "2.0", "generator": f"Budgeted GS {__version__}", "extras": extras},
        "extensionsUsed": [EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": "Splats"}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": offset}],
    }
