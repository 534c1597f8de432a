"""RealityScan's and RealityCapture's cameras: XMP sidecars, and the CSV of internal and external parameters.

Neither holds a frame size. The focal length is that of 36 mm film along an image's longer side, and the principal
point is an offset from the centre, as a share of that side.
"""

import csv
import io
import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.formats.camera_fields import brown_lens, number, numbers, rigid, surveyed_pose
from budgeted_gs.formats.camera_images import ImageFinder, image_size
from budgeted_gs.formats.camera_text import fields, read_text, read_xml
from budgeted_gs.formats.photo import Photo, check_camera_count
from budgeted_gs.formats.reading import interpreting, natural_order, reading
from budgeted_gs.transforms import affine

_FILM_WIDTH = 36
_DESCRIPTION = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}Description"
_COLUMNS = ("name", "x", "y", "z", "yaw", "pitch", "roll", "f")
_SYNONYMS = {"alt": "z", "heading": "yaw", "f_35mm": "f", "px_norm": "px", "py_norm": "py"}


class _Shot(NamedTuple):
    name: str
    pose: np.ndarray
    focal: float  # in millimetres
    offset: tuple[float, float]
    distortion: list[float]  # k1 to k4, t1, t2
    aspect: float = 1.0


def sidecars(folder: Path) -> list[Path]:
    """Names that start with a dot are macOS's notes on the real files."""
    with reading(folder):
        files = [file for file in folder.glob("*.[xX][mM][pP]") if not file.name.startswith(".")]
    return sorted(files, key=lambda file: natural_order(file.name))


def read_sidecar_photos(path: Path) -> list[Photo]:
    """Of every sidecar in the folder of `path`. One with no pose is of an unaligned photo, or is a photo editor's."""
    files, shots = sidecars(path.parent) or [path], []
    check_camera_count(path, len(files))
    for file in files:
        given = {key: text for each in read_xml(file).iter(_DESCRIPTION) for key, text in fields(each).items()}
        if {"Rotation", "Position"} <= given.keys():
            with interpreting(file, "its camera"), np.errstate(all="ignore"):
                shots.append(_sidecar_shot(file.stem, given))
    if not shots:
        raise FileError(path, "has no pose from RealityScan, nor has any XMP file beside it")
    return _photos(path, shots)


def _sidecar_shot(name: str, given: dict[str, str]) -> _Shot:
    pose = rigid(affine(numbers(given, "Rotation", 9).reshape(3, 3).T, numbers(given, "Position", 3)))
    offset = number(given, "PrincipalPointU", 0.0), number(given, "PrincipalPointV", 0.0)
    distortion = numbers({"DistortionCoeficients": "0 " * 6} | given, "DistortionCoeficients", 6).tolist()  # sic
    if any(distortion) and not (model := given.get("DistortionModel", "brown")).startswith("brown"):
        raise ValueError(f"the {model} lens model is not supported; align with a Brown model")
    return _Shot(name, pose, number(given, "FocalLength35mm"), offset, distortion, number(given, "AspectRatio", 1.0))


def read_table_photos(path: Path) -> list[Photo]:
    (_, header), *rows = _rows(path)
    check_camera_count(path, len(rows))
    columns = [_SYNONYMS.get(name, name) for name in (cell.strip("# ").lower() for cell in header)]
    if missing := [name for name in _COLUMNS if name not in columns]:
        cause = "is not RealityScan's CSV of internal and external camera parameters"
        raise FileError(path, f"{cause}: it has no column for {', '.join(missing)}")
    shots = []
    for line, cells in rows:
        with interpreting(path, f"row {line}"):
            if len(cells) != len(columns):
                raise ValueError(f"it has {len(cells)} values for {len(columns)} columns")
            shots.append(_table_shot(dict(zip(columns, cells, strict=True))))
    if shots and _are_degrees(np.array([shot.pose[:3, 3] for shot in shots])):
        raise FileError(path, "holds longitudes and latitudes; export it in a local or projected coordinate system")
    return _photos(path, shots) if shots else []


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Numbered as in a spreadsheet. One may have saved it with semicolons or tabs, under a line that says which."""
    text = re.sub(r"\Asep=.\s+", "", read_text(path))
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(line, cells) for line, cells in enumerate(table, 1) if any(map(str.strip, cells))]
    except csv.Error as error:
        raise FileError(path, f"is not valid CSV: {error}") from error
    if not rows:
        raise FileError(path, "is empty")
    return rows


def _table_shot(cells: dict[str, str]) -> _Shot:
    given = {column: cell.replace(",", ".") for column, cell in cells.items()}
    offset = number(given, "px", 0.0), number(given, "py", 0.0)
    distortion = [number(given, key, 0.0) for key in ("k1", "k2", "k3", "k4", "t1", "t2")]
    return _Shot(PureWindowsPath(cells["name"]).name, surveyed_pose(given), number(given, "f"), offset, distortion)


def _are_degrees(positions: np.ndarray) -> bool:
    """Degrees barely change over a survey, beside its heights in metres."""
    across, up = np.ptp(positions[:, :2], axis=0).max(), np.ptp(positions[:, 2])
    return bool(0 < across < min(0.1, up / 10) and 1 < np.abs(positions[:, :2]).max() <= 180)


def _photos(path: Path, shots: list[_Shot]) -> list[Photo]:
    """A camera whose image is missing takes the size of the first that is there."""
    finder, photos = ImageFinder(path.parent), []
    images = [finder.find(shot.name) for shot in shots]
    with reading(path):
        sizes = {image: image_size(image) for image in images if image.is_file()}
    if not sizes:
        cause = "gives no frame size, and none of its images is beside it or in a folder named images"
        raise FileError(path, f"{cause}; the first is {shots[0].name[:60]!r}")
    for shot, image in zip(shots, images, strict=True):
        width, height = sizes.get(image) or next(iter(sizes.values()))
        side = max(width, height)
        focal = shot.focal * side / _FILM_WIDTH
        cx, cy = width / 2 + shot.offset[0] * side, height / 2 + shot.offset[1] * side
        with interpreting(path, f"camera {shot.name[:60]!r}"), np.errstate(all="ignore"):
            camera = Camera(width, height, focal, focal * shot.aspect, cx, cy, shot.pose, name=shot.name)
            photos.append(Photo(camera, image, brown_lens(camera, shot.distortion)))
    return photos
