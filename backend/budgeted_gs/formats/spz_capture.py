"""Reading Niantic's SPZ: each attribute of every splat in turn, in one gzip stream (v2, v3) or zstd streams (v4)."""

import gzip
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from io import SEEK_CUR, BufferedIOBase
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats import packing
from budgeted_gs.formats.capture import FileCapture, Rows, kept_degree
from budgeted_gs.formats.marks import with_marks
from budgeted_gs.formats.reading import check_unpacking, reading
from budgeted_gs.formats.table import picked, require_bytes
from budgeted_gs.splats import BATCH_ROWS, COLMAP_UP, CaptureInfo

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SPZ_MAGIC, GZIP_MAGIC = b"NGSP", b"\x1f\x8b"
SPZ_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, splats, SH degree, fractional bits, flags, zstd streams
ANTIALIASED = 1
COLOUR_SCALE = 0.15
ROTATION_BITS = (2, 10, 10, 10)
_MOST_TRAILING_BYTES = 1 << 24
# SPZ has no place for an origin or an up direction, but gzip has a comment, which every reader skips.
GZIP_WITH_COMMENT = GZIP_MAGIC + b"\x08\x10\0\0\0\0\0\xff"


class SpzCapture(FileCapture):
    usual_ups = (0.0, 1.0, 0.0), COLMAP_UP  # as specified, and as converters that turn nothing leave it

    def __init__(self, path: Path, offset: int = 0) -> None:
        """With an `offset`, it is the rest of a file of another kind."""
        self._start = offset
        with reading(path), path.open("rb") as file:
            file.seek(offset)
            start = file.read(4096)
            self._is_gzip = start.startswith(GZIP_MAGIC)
            file.seek(offset)
            header = gzip.GzipFile(fileobj=file).read(SPZ_HEADER.size) if self._is_gzip else start[: SPZ_HEADER.size]
        if not header.startswith(SPZ_MAGIC):
            raise FileError(path, "is a gzip archive, but not SPZ; unpack it first")
        if len(header) < SPZ_HEADER.size:
            raise FileError(path, "is cut short")
        _, self._version, count, stored, self._fraction_bits, flags, _ = SPZ_HEADER.unpack(header)
        if self._version not in (2, 3, 4):
            raise FileError(path, f"is SPZ version {self._version}, and only 2 to 4 are read")
        if stored > 4 or self._fraction_bits > 31 or (self._is_gzip and self._version == 4):
            raise FileError(path, "has a damaged SPZ header")
        degree, remarks = kept_degree(stored)
        comment = start[10:].partition(b"\0")[0] if start.startswith(GZIP_WITH_COMMENT) else b""
        info = CaptureInfo(count, degree, bool(flags & ANTIALIASED))
        super().__init__(path, with_marks(info, comment.decode("latin-1").splitlines()), remarks)
        self.format = f"SPZ v{self._version}"
        self._widths = [w for w in (9, 1, 3, 3, 3 if self._version == 2 else 4, 3 * (stored + 1) ** 2 - 3) if w]
        check_unpacking(path, count * sum(self._widths), path.stat().st_size)
        self._offsets = self._stream_offsets() if self._version == 4 else self._section_offsets()

    def typical_positions(self) -> np.ndarray:
        return np.empty((0, 3))  # 24 bits cannot hold a place that is far from zero for its size

    def _section_offsets(self) -> list[int]:
        return [
            SPZ_HEADER.size + self.declared.splats * sum(self._widths[:index]) for index in range(len(self._widths))
        ]

    def _stream_offsets(self) -> list[int]:
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self._start)
            table = self._start + int.from_bytes(file.read(20)[16:], "little")
            end = table + 16 * len(self._widths)
            require_bytes(self.path, end)
            file.seek(table)
            packed, unpacked = np.frombuffer(file.read(end - table), "<u8").reshape(-1, 2).T.tolist()
        if unpacked != [self.declared.splats * width for width in self._widths]:
            raise FileError(self.path, f"claims {self.declared.splats:,} splats, which its streams do not hold")
        require_bytes(self.path, end + sum(packed))
        return [end - self._start + sum(packed[:index]) for index in range(len(packed))]

    def _read(self, selections: Iterator[np.ndarray]) -> Iterator[Rows]:
        try:
            yield from map(self._decode, picked(self._packed_rows(), selections))
        except (zstd.ZstdError, gzip.BadGzipFile) as error:
            raise FileError(self.path, f"is damaged: {error}") from error

    def _packed_rows(self) -> Iterator[np.ndarray]:
        """Every attribute has a reader of its own, so memory stays bounded however large the file."""
        total = self.declared.splats
        with ExitStack() as stack:
            streams = [self._open_at(offset, stack) for offset in self._offsets]
            for first in range(0, total, BATCH_ROWS):
                count = min(BATCH_ROWS, total - first)
                parts = [stream.read(count * width) for stream, width in zip(streams, self._widths, strict=True)]
                if sum(map(len, parts)) < count * sum(self._widths):
                    raise FileError(self.path, f"is cut short: it holds fewer than the {total:,} splats that it claims")
                # Reading to the end is what checks gzip's checksum.
                is_last = first + count == total and self._is_gzip
                if is_last and len(streams[-1].read(_MOST_TRAILING_BYTES)) == _MOST_TRAILING_BYTES:
                    raise FileError(self.path, f"unpacks past the limit for the {total:,} splats that it claims")
                yield np.hstack([np.frombuffer(part, np.uint8).reshape(count, -1) for part in parts])

    def _open_at(self, offset: int, stack: ExitStack) -> BufferedIOBase:
        file = stack.enter_context(self.path.open("rb"))
        file.seek(self._start)
        stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if self._is_gzip else file
        stream.seek(offset, SEEK_CUR)
        return zstd.ZstdFile(stream) if self._version == 4 else stream

    def _decode(self, rows: np.ndarray) -> Rows:
        fixed, alpha, colour, scale, rotation, higher = np.split(rows, np.cumsum(self._widths[:5]), axis=1)
        words = np.zeros((len(rows), 3, 4), np.uint8)
        words[..., 1:] = fixed.reshape(-1, 3, 3)
        positions = (words.view("<i4")[..., 0] >> 8).astype(np.float32) * 2.0**-self._fraction_bits
        if self._version == 2:
            xyz = rotation / np.float32(127.5) - 1
            wxyz = np.column_stack([packing.missing_component(xyz), xyz])
        else:
            fields = packing.unpack_fields(rotation.copy().view("<u4")[:, 0], ROTATION_BITS)
            three = (fields[:, 1:] & 511) / np.where(fields[:, 1:] & 512, np.float32(-511), np.float32(511))
            wxyz = np.roll(packing.from_smallest_three(fields[:, 0], three), 1, axis=1)
        kept = higher[:, : 3 * (self.declared.sh_degree + 1) ** 2 - 3]
        sh = np.hstack([(colour / np.float32(255) - 0.5) / COLOUR_SCALE, kept / np.float32(128) - 1])
        scales, opacities = np.exp(scale / np.float32(16) - 10), alpha[:, 0] / np.float32(255)
        return Rows(positions, scales, wxyz, opacities, sh.reshape(len(rows), -1, 3))
