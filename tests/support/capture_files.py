"""Capture files as other tools write them, made with none of the project's writers."""

import gzip
import struct

import numpy as np

from budgeted_gs.formats import open_capture
from budgeted_gs.splats import Splats

PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "i2": "short", "u4": "uint", "i4": "int32", "i1": "char"}


def load(path):
    return Splats.concatenate(list(open_capture(path).batches()))


def properties(splats):
    """The INRIA columns by name."""
    rest = splats.sh[:, 1:].transpose(2, 1, 0).reshape(-1, len(splats))
    with np.errstate(divide="ignore"):
        logits, log_scales = np.log(splats.opacities / (1 - splats.opacities)), np.log(splats.scales)
    groups = {"f_dc": splats.sh[:, 0].T, "f_rest": rest, "scale": log_scales.T, "rot": splats.wxyz.T}
    named = {f"{group}_{i}": column.copy() for group, columns in groups.items() for i, column in enumerate(columns)}
    return dict(zip("xyz", splats.positions.T.copy(), strict=True)) | {"opacity": logits} | named


def ply_bytes(elements, encoding="binary_little_endian", comments=(), newline="\n"):
    """`elements` maps names to columns by name. A column that is a Python list holds a list for each row."""
    order = ">" if "big" in encoding else "<"
    lines, body = ["ply", f"format {encoding} 1.0", *comments], b""
    for element, columns in elements.items():
        count = len(next(iter(columns.values())))
        lines += [f"element {element} {count}", *comments[:1]]
        for name, column in columns.items():
            kind = "list uchar int" if isinstance(column, list) else PLY_TYPES[column.dtype.str[1:]]
            lines.append(f"property {kind} {name}")
        rows = zip(*columns.values(), strict=True)
        if encoding == "ascii":
            body += "".join(" ".join(map(_text, row)) + newline for row in rows).encode()
        elif any(isinstance(column, list) for column in columns.values()):
            body += b"".join(_binary(value, order) for row in rows for value in row)
        else:
            types = [(name, order + column.dtype.str[1:]) for name, column in columns.items()]
            body += np.rec.fromarrays(list(columns.values()), dtype=types).tobytes()
    return newline.join([*lines, "end_header", ""]).encode() + body


def _text(value):
    return " ".join(map(str, [len(value), *value])) if isinstance(value, list) else repr(value.item())


def _binary(value, order):
    if isinstance(value, list):
        return struct.pack(f"{order}B{len(value)}i", len(value), *value)
    return np.array(value, order + value.dtype.str[1:]).tobytes()


def save_ply(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(ply_bytes({"vertex": columns}, **options))
    return path


def spz_bytes(sections, count, version=3, sh_degree=0, flags=0):
    from budgeted_gs.formats.spz_capture import zstd

    header = struct.pack("<4sIIBBB", b"NGSP", version, count, sh_degree, 12, flags)
    if version < 4:
        return gzip.compress(header + b"\0" + b"".join(sections), 1, mtime=0)
    streams = [zstd.compress(section) for section in sections]
    table = b"".join(struct.pack("<QQ", len(a), len(b)) for a, b in zip(streams, sections, strict=True))
    return header + struct.pack("<BI12x", len(streams), 32) + table + b"".join(streams)


def assert_same_splats(actual, expected, tolerance=1e-5):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual.columns, expected.columns, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
