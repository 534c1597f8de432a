"""The header of a PLY file: its elements, their properties and its comments."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats.reading import reading

MAX_HEADER_BYTES = 1 << 20
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"half": "f2", "float": "f4", "double": "f8"},
    **{f"{kind}{8 * size}": f"{kind[0]}{size}" for kind in ("int", "uint") for size in (1, 2, 4, 8)},
    **{f"float{8 * size}": f"f{size}" for size in (2, 4, 8)},
}


@dataclass
class Element:
    name: str
    count: int
    types: dict[str, np.dtype] = field(default_factory=dict)  # for a list, the type of its items
    list_lengths: dict[str, np.dtype] = field(default_factory=dict)  # the type of each list's length

    @property
    def dtype(self) -> np.dtype:
        """A row's scalar properties."""
        return np.dtype([(name, kind) for name, kind in self.types.items() if name not in self.list_lengths])


@dataclass(frozen=True)
class PlyHeader:
    is_ascii: bool
    elements: list[Element]
    comments: list[str]
    size: int  # in bytes

    def element(self, name: str) -> Element | None:
        return next((element for element in self.elements if element.name == name), None)


def read_header(path: Path) -> PlyHeader:
    with reading(path), path.open("rb") as file:
        lines = file.read(MAX_HEADER_BYTES).split(b"\n")
    encoding, elements, comments, size = "", list[Element](), [], 0
    for raw in lines[:-1]:
        line = raw.decode("utf-8-sig", "replace").strip()
        words, is_first, size = line.split(), size == 0, size + len(raw) + 1
        if is_first and line.lower() != "ply":
            raise FileError(path, "is not a PLY file")
        try:
            match words:
                case [] | ["ply" | "PLY"]:
                    pass
                case ["comment" | "obj_info", *_]:
                    comments.append(line.removeprefix(words[0]).strip())
                case ["format", name, _] if name in _BYTE_ORDERS:
                    encoding = name
                case ["element", name, count] if int(count) >= 0:
                    elements.append(Element(name, int(count)))
                case ["property", *kinds, name]:
                    _add_property(elements[-1], name, kinds, _BYTE_ORDERS[encoding])
                case ["end_header"] if encoding:
                    return PlyHeader(encoding == "ascii", elements, comments, size)
                case _:
                    raise ValueError(line)
        except (ValueError, LookupError) as error:
            raise FileError(path, f"has a PLY header line that cannot be understood: {line[:60]!r}") from error
    if size + len(lines[-1]) == MAX_HEADER_BYTES:
        raise FileError(path, f"has no end to its PLY header within {MAX_HEADER_BYTES:,} bytes")
    raise FileError(path, "is cut short inside its header")


def _add_property(element: Element, name: str, kinds: list[str], byte_order: str) -> None:
    while name in element.types:  # a repeated name still takes its place in a row
        name = f"{name} {len(element.types)}"
    match kinds:
        case [kind]:
            pass
        case ["list", length, kind] if _TYPES[length][0] != "f":
            element.list_lengths[name] = np.dtype(byte_order + _TYPES[length])
        case _:
            raise ValueError(kinds)
    element.types[name] = np.dtype(byte_order + _TYPES[kind])
