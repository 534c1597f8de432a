"""The rows of one PLY element, whether binary or ASCII, and whatever lists lie in or before it."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from budgeted_gs.errors import FileError
from budgeted_gs.formats.ply_header import Element, PlyHeader
from budgeted_gs.formats.reading import reading
from budgeted_gs.formats.table import BinaryTable, picked, require_bytes

ElementReader = Callable[[Iterator[np.ndarray]], Iterator[np.ndarray]]
"""Gives a structured array of the scalar properties for each selection of rising row numbers."""

_SCAN_ROWS = 8192
_LONGEST_LINE = 16_384


def element_reader(path: Path, header: PlyHeader, name: str) -> ElementReader:
    if (element := header.element(name)) is None:
        raise FileError(path, f"has no {name} element")
    before = header.elements[: header.elements.index(element)]
    require_bytes(path, header.least_file_size)
    if header.is_ascii:
        return partial(_read_ascii, path, header.size, sum(e.count for e in before if e.types), element)
    with reading(path), path.open("rb") as file:
        file.seek(header.size)
        for earlier in before:
            if earlier.list_lengths:
                for _ in _scan_binary(file, earlier):
                    pass
            else:
                file.seek(earlier.count * earlier.dtype.itemsize, 1)
        offset = file.tell()
    if element.list_lengths:
        return partial(_read_with_lists, path, offset, element)
    return BinaryTable(path, offset, element.count, element.dtype).read


def _read_with_lists(
    path: Path, offset: int, element: Element, selections: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        file.seek(offset)
        yield from picked((np.frombuffer(data, element.dtype) for data in _scan_binary(file, element)), selections)


def _scan_binary(file: BinaryIO, element: Element) -> Iterator[bytes]:
    """The scalars of rows that differ in length, and so have to be walked one by one."""
    steps, scalars = [], 0
    for name, kind in element.types.items():
        if (length := element.list_lengths.get(name)) is None:
            scalars += kind.itemsize
        else:
            code = {1: "B", 2: "H", 4: "I", 8: "Q"}[length.itemsize]
            steps.append((scalars, struct.Struct(length.str[0].replace("|", "<") + code), kind.itemsize))
            scalars = 0
    start = file.tell()
    end = file.seek(0, 2)
    file.seek(start)
    for first in range(0, element.count, _SCAN_ROWS):
        pieces = []
        for _ in range(min(_SCAN_ROWS, element.count - first)):
            for leading, counter, item in steps:
                data = file.read(leading + counter.size)
                if len(data) < leading + counter.size:
                    raise EOFError
                pieces.append(data[:leading])
                file.seek(min(counter.unpack_from(data, leading)[0] * item, end), 1)
            pieces.append(file.read(scalars))
            if len(pieces[-1]) < scalars:
                raise EOFError
        yield b"".join(pieces)


def _read_ascii(
    path: Path, offset: int, skip: int, element: Element, selections: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    # Text is read as doubles whatever the header says, since georeferenced files often call theirs floats.
    dtype = np.dtype([(name, np.float64) for name in element.dtype.names or ()])
    with path.open("rb") as file:
        file.seek(offset)
        lines = islice(
            filter(bytes.strip, iter(partial(file.readline, _LONGEST_LINE), b"")), skip, skip + element.count
        )
        runs = (np.array(run, object) for run in iter(lambda: list(islice(lines, _SCAN_ROWS)), []))
        for chosen in picked(runs, selections):
            try:
                yield _parse_lines(chosen, element, dtype)
            except (ValueError, IndexError) as error:
                if not file.read(1) and not chosen[-1].endswith(b"\n"):
                    raise EOFError from error
                cause = str(error).partition(" at row")[0]
                raise FileError(path, f"has a line of {element.name} values that cannot be read: {cause}") from error


def _parse_lines(lines: np.ndarray, element: Element, dtype: np.dtype) -> np.ndarray:
    if element.list_lengths:
        lines = np.array([_without_lists(line.split(), element) for line in lines], object)
    # Some exporters follow the locale's decimal comma, and Microsoft's C library has its own spelling of NaN.
    text = b"\n".join(lines).replace(b",", b".").replace(b"nan(ind)", b"nan").decode("ascii", "replace")
    return np.loadtxt(text.split("\n"), dtype, comments=None, ndmin=1)


def _without_lists(words: list[bytes], element: Element) -> bytes:
    kept, place = [], 0
    for name in element.types:
        if name in element.list_lengths:
            place += int(words[place])
        else:
            kept.append(words[place])
        place += 1
    return b" ".join(kept)
