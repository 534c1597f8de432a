"""One tile of a tileset: a binary glTF whose only buffer is an SPZ."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats.capture import FileCapture, Rows
from budgeted_gs.formats.glb import SPLATTING, glb_opening
from budgeted_gs.formats.glb_capture import EXTENSION, FLOAT, read_description, sh_degree_of
from budgeted_gs.formats.reading import interpreting
from budgeted_gs.formats.spz import spz_bytes
from budgeted_gs.formats.spz_capture import SpzCapture
from budgeted_gs.splats import CaptureInfo, Splats

_COMPRESSION = f"{EXTENSION}_compression_spz_2"
EXTENSIONS = {"extensionsUsed": [EXTENSION, _COMPRESSION], "extensionsRequired": [EXTENSION, _COMPRESSION]}
_BYTE = 5121
# Viewers turn a tile from Y up to Z up. Its node undoes that, so splats and their SH stay in the capture's axes.
_TO_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def write_tile(path: Path, splats: Splats, antialiased: bool) -> int:
    """Positions are stored from the tile's own centre, so their 24 bits span only the tile. Returns the file's size."""
    low, high = splats.positions.min(axis=0).astype(np.float64), splats.positions.max(axis=0).astype(np.float64)
    centre = (low + high) / 2
    spz = spz_bytes(Splats(splats.positions - centre, *splats.columns[1:]), CaptureInfo(0, 0, antialiased))
    data = spz + bytes(-len(spz) % 4)
    with atomic_write(path) as file:
        return file.write(glb_opening(_description(splats, centre, (high - low) / 2, len(spz)), len(data)) + data)


def _description(splats: Splats, centre: np.ndarray, reach: np.ndarray, size: int) -> dict[str, Any]:
    bands = [(band, term) for band in range(1, splats.sh_degree + 1) for term in range(2 * band + 1)]
    attributes: dict[str, dict[str, Any]] = {
        "POSITION": {"type": "VEC3", "min": (-reach).tolist(), "max": reach.tolist()},
        "COLOR_0": {"type": "VEC4", "componentType": _BYTE, "normalized": True},  # where CesiumJS looks for opacity too
        f"{EXTENSION}:SCALE": {"type": "VEC3"},
        f"{EXTENSION}:ROTATION": {"type": "VEC4"},
        **{f"{EXTENSION}:SH_DEGREE_{band}_COEF_{term}": {"type": "VEC3"} for band, term in bands},
    }
    primitive = {
        "mode": 0,
        "attributes": {name: index for index, name in enumerate(attributes)},
        "extensions": {EXTENSION: {**SPLATTING, "extensions": {_COMPRESSION: {"bufferView": 0}}}},
    }
    matrix = np.eye(4)
    matrix[:3] = _TO_Y_UP @ np.column_stack([np.eye(3), centre])
    return {
        "asset": {"version": "2.0"},
        **EXTENSIONS,
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "matrix": matrix.T.ravel().tolist()}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": [{"componentType": FLOAT, "count": len(splats), **own} for own in attributes.values()],
        "bufferViews": [{"buffer": 0, "byteLength": size}],
        "buffers": [{"byteLength": size}],
    }


class TileCapture(FileCapture):
    """A tile that `write_tile` wrote, in its tileset's coordinates."""

    def __init__(self, path: Path) -> None:
        gltf, self._spz_start, _ = read_description(path)
        with interpreting(path, "its description"):
            self._centre = np.array(gltf["nodes"][0]["matrix"][12:15], np.float64) @ _TO_Y_UP
            degree = sh_degree_of(gltf["meshes"][0]["primitives"][0]["attributes"])
            super().__init__(path, CaptureInfo(int(gltf["accessors"][0]["count"]), degree))

    def typical_positions(self) -> np.ndarray:
        return self._centre[None]

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        spz = SpzCapture(self.path, self._spz_start)
        if (spz.declared.splats, spz.declared.sh_degree) != (self.declared.splats, self.declared.sh_degree):
            raise FileError(self.path, "holds other splats than it describes")
        for rows in spz.valid_rows(selections):
            yield rows._replace(positions=rows.positions + self._centre)
