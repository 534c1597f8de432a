"""The layout of a .factree file: a header, chunks of nodes, and an index. docs/factree.md specifies it."""

import struct
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from budgeted_kernels.nodes import CHUNK, SECTION_FIELDS, SECTIONS

Method = Literal["merge", "paper"]
METHODS: tuple[Method, ...] = get_args(Method)

SUFFIX = ".factree"
VERSION = 2
MAGIC = b"FACTREE\n"
HEADER = struct.Struct("<8sIIQQQI20x")  # magic, version, index CRC, index offset, pages, chunks, JSON bytes
PAGE_RECORD_1 = np.dtype(
    [
        ("first_chunk", "<i8"),
        ("nodes", "<i4"),
        ("upper", "<i4"),
        ("centre", "<f4", 3),
        ("half", "<f4", 3),
        ("reach", "<f4"),
    ]
)
PAGE_RECORD = np.dtype([*PAGE_RECORD_1.descr, ("sections", "<f4", (SECTION_FIELDS, SECTIONS))])
CHUNK_RECORD = np.dtype([("crc", "<u4"), ("ceiling", "<u2")])


def chunks_for(nodes: Any) -> Any:
    return (nodes + CHUNK - 1) // CHUNK


def fill_sections(pages: np.ndarray) -> None:
    """For pages that have only their own box. Its samples are spread through the middle of it."""
    centres, halves = pages["centre"][..., None], pages["half"][..., None]
    offsets = np.arange(0.5, SECTIONS) * np.array([[1], [5], [7]]) / SECTIONS % 1 - 0.5
    pages["sections"] = np.concatenate(np.broadcast_arrays(centres, halves, centres + halves * offsets), axis=1)


class Body(NamedTuple):
    """What a sample tells of a capture's bulk."""

    bounds: np.ndarray  # (2, 3)
    grain: float
