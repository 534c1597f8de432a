"""Reading binary glTF with KHR_gaussian_splatting: every splat primitive of its scene, where its node puts it."""

import struct
from collections.abc import Container, Iterator
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats.blocks import Blocks, check_parts
from budgeted_gs.formats.capture import FileCapture, NotSplatsError, Rows, srgb_from_linear
from budgeted_gs.formats.marks import comments_of, with_marks
from budgeted_gs.formats.reading import check_unpacking, interpreting, parse_json, reading
from budgeted_gs.formats.table import BinaryTable, require_bytes
from budgeted_gs.formats.turning import Y_UP, check_even, righting, rotation_matrix, transformed
from budgeted_gs.splats import COLMAP_UP, CaptureInfo

GLB_MAGIC, EXTENSION, FLOAT = b"glTF", "KHR_gaussian_splatting", 5126
GLB_HEADER = struct.Struct("<4sIII4s")  # magic, version, the file's length, and the first chunk's length and kind
CHUNK_HEADER = struct.Struct("<I4s")  # of the second chunk: its length and kind
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", FLOAT: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_LEAST_SPLAT_BYTES = 32


def attributes_of(sh_degree: int) -> dict[str, int]:
    """How many numbers each attribute has, in the order of `Splats.columns`."""
    sh = {f"SH_DEGREE_{band}_COEF_{index}": 3 for band in range(sh_degree + 1) for index in range(2 * band + 1)}
    own = {"SCALE": 3, "ROTATION": 4, "OPACITY": 1} | sh
    return {"POSITION": 3} | {f"{EXTENSION}:{name}": width for name, width in own.items()}


def sh_degree_of(attributes: Container[str]) -> int:
    return sum(f"{EXTENSION}:SH_DEGREE_{band}_COEF_0" in attributes for band in (1, 2, 3))


def read_description(path: Path) -> tuple[Any, int, int]:
    """Its JSON, where its binary data starts, and the length that it claims."""
    require_bytes(path, GLB_HEADER.size)
    with reading(path), path.open("rb") as file:
        magic, version, size, text_size, _ = GLB_HEADER.unpack(file.read(GLB_HEADER.size))
        if magic != GLB_MAGIC:
            raise FileError(path, "is not a binary glTF")
        if version != 2:
            raise FileError(path, f"is glTF version {version}, and only 2 is read")
        require_bytes(path, size)
        return parse_json(path, file, text_size), GLB_HEADER.size + text_size + CHUNK_HEADER.size, size


def open_glb(path: Path) -> FileCapture:
    gltf, start, size = read_description(path)
    with interpreting(path, "its glTF description"), np.errstate(all="ignore"):
        if EXTENSION not in gltf.get("extensionsUsed", []):
            raise NotSplatsError(path, f"is a mesh or a plain point cloud, not a splat file: it has no {EXTENSION}")
        extras = gltf["asset"].get("extras")
        comments = comments_of(extras) if isinstance(extras, dict) else []
        turn_back = righting(with_marks(CaptureInfo(0, 0), comments).up, Y_UP).T
        parts = []
        for primitive, transform in _placed_primitives(gltf):
            parts.append(_Primitive(path, gltf, start, primitive, turn_back @ transform))
            check_parts(path, len(parts))
    if not parts:
        raise FileError(path, "holds no splats in its scene")
    check_unpacking(path, _LEAST_SPLAT_BYTES * sum(part.declared.splats for part in parts), size)
    return Blocks(path, parts, "glTF", comments=comments)


def _placed_primitives(gltf: Any) -> Iterator[tuple[Any, np.ndarray]]:
    meshes = [[p for p in mesh["primitives"] if EXTENSION in p.get("extensions", {})] for mesh in gltf["meshes"]]
    seen, waiting = set(), [(index, np.eye(4)) for index in gltf["scenes"][gltf.get("scene", 0)]["nodes"]]
    for index, parent in waiting:
        if index in seen:
            raise ValueError("its nodes do not form a tree")
        seen.add(index)
        node, local = gltf["nodes"][index], np.eye(4)
        if "matrix" in node:
            local = np.array(node["matrix"], np.float64).reshape(4, 4).T
        elif node.keys() & {"translation", "rotation", "scale"}:
            turn = rotation_matrix(np.roll(np.array(node.get("rotation", (0, 0, 0, 1)), np.float64), 1))
            local[:3, :3], local[:3, 3] = turn * node.get("scale", 1), node.get("translation", 0)
        waiting += [(child, parent @ local) for child in node.get("children", [])]
        if "mesh" in node:
            yield from ((primitive, parent @ local) for primitive in meshes[node["mesh"]])


class _Primitive(FileCapture):
    usual_ups = Y_UP, COLMAP_UP  # as specified, and as converters that turn nothing leave it

    def __init__(self, path: Path, gltf: Any, start: int, primitive: Any, transform: np.ndarray) -> None:
        attributes, options = primitive["attributes"], primitive["extensions"][EXTENSION]
        if options.get("kernel", "ellipse") != "ellipse":
            raise FileError(
                path, f"has splats of the kernel {str(options['kernel'])[:40]!r}, and only ellipses are read"
            )
        degree = sh_degree_of(attributes)
        self._columns = [
            _Accessor(path, gltf, start, attributes[name], width) for name, width in attributes_of(degree).items()
        ]
        count = self._columns[0].table.count
        if any(column.table.count != count for column in self._columns):
            raise FileError(path, "has splat attributes of different lengths")
        if "indices" in primitive and gltf["accessors"][primitive["indices"]]["count"] != count:
            raise FileError(path, "picks its splats by indices; convert it to PLY with splat-transform")
        check_even(path, transform)
        self._transform, self._is_linear = transform, options.get("colorSpace") == "lin_rec709_display"
        super().__init__(path, CaptureInfo(count, degree))

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        readers = map(_Accessor.read, self._columns, tee(selections, len(self._columns)))
        for positions, scales, xyzw, opacities, *sh in zip(*readers, strict=True):
            if self._is_linear:
                sh[0] = srgb_from_linear(sh[0])
            rows = Rows(positions, np.abs(scales), np.roll(xyzw, 1, 1), opacities[:, 0].clip(0, 1), np.stack(sh, 1))
            yield transformed(rows, self._transform)


class _Accessor:
    def __init__(self, path: Path, gltf: Any, start: int, index: int, width: int) -> None:
        accessor = gltf["accessors"][index]
        view = gltf["bufferViews"][accessor["bufferView"]] if "bufferView" in accessor else None
        if not view or "sparse" in accessor or view.get("extensions") or "uri" in gltf["buffers"][view["buffer"]]:
            raise FileError(path, "holds splats that are compressed, sparse or in another file; export plain ones")
        kind, count = np.dtype(_COMPONENTS[accessor["componentType"]]), int(accessor["count"])
        size, first = width * kind.itemsize, int(accessor.get("byteOffset", 0))
        stride, base = int(view.get("byteStride", size)), int(view.get("byteOffset", 0))
        fits = (
            min(first, base) >= 0
            and size <= stride <= 252
            and first + (count - 1) * stride + size <= view["byteLength"]
        )
        if not fits or _WIDTHS.get(accessor["type"]) != width:
            raise ValueError(f"accessor {index} does not fit its attribute or its buffer view")
        # The gap between values is taken to come before each, since the file may end without the last gap.
        gap = stride - size
        record = np.dtype({"names": ["value"], "formats": [(kind, (width,))], "offsets": [gap], "itemsize": stride})
        self.table = BinaryTable(path, start + base + first - gap, count, record)
        self._full = np.iinfo(kind).max if accessor.get("normalized") and kind.kind != "f" else 0

    def read(self, selections: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for records in self.table.read(selections):
            values = records["value"].astype(np.float32)
            yield np.maximum(values / self._full, -1) if self._full else values
