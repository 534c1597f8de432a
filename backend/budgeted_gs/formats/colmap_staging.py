"""Checked, slimmed copies of COLMAP files.

pycolmap believes every count in a binary file, so one cut short can exhaust memory, and it silently skips images
when an editor has removed the blank lines of a text one. It is given these copies, which also leave out the
feature tracks that make up most of a model.
"""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from budgeted_gs.errors import FileError
from budgeted_gs.formats.photo import check_camera_count
from budgeted_gs.formats.reading import reading

_CAMERA_BYTES, _IMAGE_BYTES, _POINT_BYTES = 24, 64, 43  # before each record's parts of varying length
_OBSERVATION_BYTES, _TRACK_STEP_BYTES = 24, 8
_NUMBER = re.compile(r"[-+]?\d+\.?\d*(e[-+]?\d+)?")
_NO_RECORDS = bytes(8)


def stage(source: Path, suffix: str, target: Path, *, points: bool) -> dict[int, str]:
    """Fills `target` with the model in `source`, and returns the images' names by id."""
    names: dict[int, str] = {}
    for part in ("cameras", "images", "points3D"):
        path = source / f"{part}{suffix}"
        with reading(path), (target / path.name).open("wb") as copy:
            if part == "points3D" and not (points and path.is_file()):
                copy.write(_NO_RECORDS if suffix == ".bin" else b"")
            elif not path.is_file():
                raise FileError(path, "is missing from this COLMAP model")
            elif suffix == ".bin":
                copy.writelines(_binary_records(path, part, names))
            else:
                copy.writelines(f"{line}\n".encode() for line in _text_records(path, part, names))
    return names


def _text_records(path: Path, part: str, names: dict[int, str]) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            words = line.split(maxsplit=9)
            if not words or words[0].startswith("#"):
                continue
            if part != "images":
                yield " ".join(words[:8]) if part == "points3D" else line.strip()
            elif not _is_observations(line):
                if len(words) < 10 or not words[0].isdecimal() or len(words[0]) > 9:
                    raise FileError(path, f"line {number} is cut short, or is not an image's id, pose, camera and name")
                names[int(words[0])] = words[9].strip()
                check_camera_count(path, len(names))
                yield f"{' '.join(words[:9])} {words[0]}\n"


def _is_observations(line: str) -> bool:
    """Triples of numbers, where an image's line has a name in tenth place."""
    words = line.split()
    return len(words) % 3 == 0 and all(map(_NUMBER.fullmatch, words[:12])) and words[2].lstrip("-").isdecimal()


def _binary_records(path: Path, part: str, names: dict[int, str]) -> Iterator[bytes]:
    if (size := path.stat().st_size) < 8:
        raise EOFError
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        count, place = int.from_bytes(data[:8], "little"), 8
        if count * _CAMERA_BYTES > size:
            raise FileError(path, f"is cut short: it claims {count:,} records")
        if part != "points3D":
            check_camera_count(path, count)
        if part == "cameras":
            yield data[:]
            return
        yield data[:8]
        fixed, each = (_IMAGE_BYTES, _OBSERVATION_BYTES) if part == "images" else (_POINT_BYTES, _TRACK_STEP_BYTES)
        for _ in range(count):
            record, place = data[place : place + fixed], place + fixed
            if part == "images":
                if (end := data.find(b"\0", place)) < 0:
                    raise EOFError
                image_id = int.from_bytes(record[:4], "little")
                names[image_id], place = data[place:end].decode(errors="replace"), end + 1
                record += b"%d\0" % image_id
            place += 8 + each * int.from_bytes(data[place : place + 8], "little")
            if place > size:
                raise EOFError
            yield record + _NO_RECORDS


def camera_file_size(parameter_counts: list[int]) -> int:
    return 8 + sum(_CAMERA_BYTES + 8 * count for count in parameter_counts)
