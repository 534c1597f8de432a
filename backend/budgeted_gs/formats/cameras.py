"""Camera files: cameras.json, transforms.json, nerfstudio camera paths and COLMAP models."""

import json
from collections.abc import Sequence
from pathlib import Path

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats import colmap
from budgeted_gs.formats.camera_json import inria_entry, read_json_photos
from budgeted_gs.formats.photo import Photo
from budgeted_gs.formats.reading import reading

_NAMES_IN_A_FOLDER = ("transforms.json", "transforms_train.json", "cameras.json")


def read_cameras(path: str | Path) -> list[Camera]:
    """In the file's coordinates and, for JSON, in its order. A COLMAP model's are sorted by name."""
    return [photo.camera for photo in read_photos(path)]


def read_photos(path: str | Path) -> list[Photo]:
    """`path` is a JSON file, any file of a COLMAP model, or a folder that holds either."""
    path = Path(path)
    with reading(path):
        model = colmap.find_model(path)
    if model:
        photos = colmap.read_photos(model)
    elif path.is_dir():
        file = next((path / name for name in _NAMES_IN_A_FOLDER if (path / name).is_file()), None)
        if file is None:
            raise FileError(path, "holds no COLMAP model, transforms.json or cameras.json")
        photos = read_json_photos(file)
    else:
        photos = read_json_photos(path)
    if not photos:
        raise FileError(path, "holds no cameras")
    return photos


def write_cameras(path: str | Path, cameras: Sequence[Camera]) -> None:
    """As cameras.json, one camera to a line."""
    lines = ",\n".join(json.dumps(inria_entry(index, camera)) for index, camera in enumerate(cameras))
    with atomic_write(Path(path)) as file:
        file.write(f"[\n{lines}\n]\n".encode())
