"""Writing SPZ version 3, which more tools read than 4."""

import math
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.formats import packing
from budgeted_gs.formats.marks import mark_comments
from budgeted_gs.formats.spz_capture import (
    ANTIALIASED,
    COLOUR_SCALE,
    GZIP_WITH_COMMENT,
    ROTATION_BITS,
    SPZ_HEADER,
    SPZ_MAGIC,
)
from budgeted_gs.formats.writing import Columns, SplatSource, columns_in, described, in_runs
from budgeted_gs.splats import BATCH_ROWS, CaptureInfo, Splats

_LARGEST_FIXED = 2**23 - 1


def write_spz(path: str | Path, splats: SplatSource, info: CaptureInfo | None = None) -> int:
    """Returns the file's size."""
    path, info = Path(path), described(splats, info)
    with atomic_write(path) as file, columns_in(path.parent) as spool:
        _encode(file, spool, splats, info)
        return file.tell()


def spz_bytes(splats: Splats, info: CaptureInfo) -> bytes:
    """What `write_spz` would write."""
    _encode(file := BytesIO(), Columns(BytesIO()), splats, described(splats, info))
    return file.getvalue()


def _encode(file: BinaryIO, spool: Columns, splats: SplatSource, info: CaptureInfo) -> None:
    count, reaches = 0, []
    for run in in_runs(splats, info, BATCH_ROWS):
        largest, three = packing.smallest_three(np.roll(run.wxyz, -1, axis=1))
        fields = np.column_stack([largest, np.rint(np.abs(three) * 511) + 512 * (three < 0)])
        spool.add("shapes", np.hstack([run.positions, run.scales]))
        spool.add("alphas", packing.to_bytes(run.opacities * 255))
        spool.add("colours", packing.to_bytes((run.sh[:, 0] * COLOUR_SCALE + 0.5) * 255))
        spool.add("rotations", packing.pack_fields(fields, ROTATION_BITS))
        spool.add("sh", packing.to_bytes(run.sh[:, 1:] * 128 + 128).ravel())
        reaches.append(np.quantile(np.abs(run.positions).max(axis=1), [0.9, 1]))
        count += len(run)
    # The range covers every splat, unless that would leave the capture's body fewer than 16 bits.
    reach = min(128 * np.median(reaches, axis=0)[0], np.max(reaches))
    bits = int(np.clip(math.floor(math.log2(_LARGEST_FIXED / max(float(reach), 1e-9))), 0, 22))
    header = SPZ_HEADER.pack(SPZ_MAGIC, 3, count, info.sh_degree, bits, ANTIALIASED * info.antialiased, 0)
    file.write(GZIP_WITH_COMMENT + "\n".join(mark_comments(info)).encode() + b"\0")
    deflater, checksum, size = zlib.compressobj(4, wbits=-zlib.MAX_WBITS), 0, 0
    for data in _sections(header, spool, bits):
        file.write(deflater.compress(data))
        checksum, size = zlib.crc32(data, checksum), size + len(data)
    file.write(deflater.flush() + struct.pack("<II", checksum, size % 2**32))


def _sections(header: bytes, spool: Columns, bits: int) -> Iterator[bytes]:
    def shapes() -> Iterator[np.ndarray]:
        """A splat beyond the range is drawn in and shrunk alike, so it looks the same from the capture."""
        for shape in spool.read("shapes"):
            yield shape / np.maximum(np.abs(shape[:, :3]).max(axis=1, keepdims=True) * (2.0**bits / _LARGEST_FIXED), 1)

    yield header
    for shape in shapes():
        fixed = np.clip(np.rint(shape[:, :3] * 2.0**bits), -_LARGEST_FIXED, _LARGEST_FIXED).astype("<i4")
        yield fixed.view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
    yield from (array.tobytes() for name in ("alphas", "colours") for array in spool.read(name))
    yield from (packing.to_bytes((packing.log_scales(shape[:, 3:]) + 10) * 16).tobytes() for shape in shapes())
    yield from (array.tobytes() for name in ("rotations", "sh") for array in spool.read(name))
