"""COLMAP models, text or binary, through pycolmap."""

from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.formats.photo import Lens, Photo
from budgeted_gs.formats.reading import interpreting, natural_order
from budgeted_gs.limits import MAX_CAMERAS

_SUFFIXES = (".bin", ".txt")
_PARTS = ("cameras", "images", "points3D", "rigs", "frames")
_PLACES = (".", "0", "sparse/0", "sparse", "colmap/sparse/0")


def find_model(path: Path) -> Path | None:
    """The model's folder, given one of its files, the folder itself, or the data set around it."""
    if path.suffix.lower() in _SUFFIXES and path.stem in _PARTS and path.is_file():
        return path.parent
    folders = (path / place for place in _PLACES)
    return next((f for f in folders if any((f / f"images{suffix}").is_file() for suffix in _SUFFIXES)), None)


def read_model(folder: Path) -> Any:
    """A `pycolmap.Reconstruction`."""
    try:
        import pycolmap
    except ImportError as error:
        raise FileError(folder, f"is a COLMAP model, and pycolmap cannot be loaded here: {error}") from error
    return pycolmap.Reconstruction(folder)


def read_photos(folder: Path) -> list[Photo]:
    model = read_model(folder)
    if model.num_images() > MAX_CAMERAS:
        raise FileError(folder, f"holds {model.num_images():,} cameras, past the limit of {MAX_CAMERAS:,}")
    roots = [folder, *folder.absolute().parents[:3]]
    images = next((root / "images" for root in roots if (root / "images").is_dir()), folder / "images")
    with interpreting(folder, "one of its cameras"):
        photos = [_photo(image, images) for image in model.images.values() if image.has_pose]
    return sorted(photos, key=lambda photo: natural_order(photo.camera.name))


def _photo(image: Any, images: Path) -> Photo:
    source, pose = image.camera, np.eye(4)
    pose[:3] = image.cam_from_world().inverse().matrix()
    pinhole = source.focal_length_x, source.focal_length_y, source.principal_point_x, source.principal_point_y
    camera = Camera(source.width, source.height, *pinhole, pose, name=image.name)
    is_distorted = "FISHEYE" in source.model.name or source.params[source.extra_params_idxs()].any()
    lens = Lens(source.model.name, tuple(source.params.tolist())) if is_distorted else None
    return Photo(camera, images / image.name.replace("\\", "/"), lens)
