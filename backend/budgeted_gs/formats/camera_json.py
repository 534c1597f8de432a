"""The three JSON layouts for cameras, told apart by their contents."""

import math
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import numpy as np

from budgeted_gs.camera import Camera, CameraModel
from budgeted_gs.errors import FileError
from budgeted_gs.formats.camera_fields import (
    OPENGL_TO_OPENCV,
    Entry,
    matrix,
    number,
    numbers,
    panorama,
    pixels,
    rigid,
)
from budgeted_gs.formats.camera_images import image_size
from budgeted_gs.formats.camera_text import MOST_BYTES
from budgeted_gs.formats.photo import Lens, Photo, check_camera_count
from budgeted_gs.formats.reading import interpreting, open_regular, read_json, reading
from budgeted_gs.transforms import affine

_POSE_KEYS = (b'"position"', b'"transform_matrix"', b'"camera_to_world"')
_IMAGE_SUFFIXES = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG")


def read_json_photos(path: Path) -> list[Photo]:
    check_camera_count(path, _count_poses(path))
    entries, convert = _layout(path, read_json(path, MOST_BYTES))
    check_camera_count(path, len(entries))
    photos = []
    for index, entry in enumerate(entries, 1):
        with interpreting(path, f"camera {index}"), np.errstate(all="ignore"):
            if not isinstance(entry, dict):
                raise ValueError("it is not a JSON object")
            photos.append(convert(entry))
    return photos


def inria_entry(index: int, camera: Camera) -> Entry:
    return {
        "id": index,
        "img_name": camera.name or f"{index:04}",
        "width": int(camera.width),
        "height": int(camera.height),
        "position": camera.position.tolist(),
        "rotation": camera.camera_to_world[:3, :3].tolist(),
        **{key: float(getattr(camera, key)) for key in ("fx", "fy", "cx", "cy")},
        **({} if camera.model == "perspective" else {"projection": camera.model}),
    }


def _count_poses(path: Path) -> int:
    """A count that needs no parsing, which for a million cameras takes gigabytes."""
    with reading(path), open_regular(path) as file:
        blocks = islice(iter(lambda: file.read(1_000_000), b""), MOST_BYTES // 1_000_000)
        return sum(max(map(block.count, _POSE_KEYS)) for block in blocks)


def _layout(path: Path, data: Any) -> tuple[list[Any], Callable[[Entry], Photo]]:
    match data:
        case list():
            return data, _inria
        case {"camera_path": list(entries)}:
            return entries, lambda entry: _path_frame(data | entry)
        case {"frames": list(entries)}:
            with interpreting(path, "its list of frames"):
                shared = _size_from_images(path, data) | data
            return entries, lambda entry: _transforms_frame(path.parent, shared | entry)
        case {"cameras": list(entries)}:
            return entries, _inria
        case {"position": _, "rotation": _}:
            return [data], _inria
    raise FileError(path, "is not a cameras.json, a transforms.json or a nerfstudio camera path")


def _inria(entry: Entry) -> Photo:
    pose = affine(numbers(entry, "rotation", 9), numbers(entry, "position", 3))
    width, height, fx = pixels(entry, "width"), pixels(entry, "height"), number(entry, "fx")
    lens = fx, number(entry, "fy", fx), number(entry, "cx", width / 2), number(entry, "cy", height / 2)
    model = entry.get("projection", "perspective")
    if model not in get_args(CameraModel):
        raise ValueError(f"its projection {model!r} is unknown")
    return Photo(Camera(width, height, *lens, rigid(pose), model, name=str(entry.get("img_name") or "")))


def _transforms_frame(folder: Path, entry: Entry) -> Photo:
    width, height, pose = pixels(entry, "w"), pixels(entry, "h"), _opengl_pose(entry, "transform_matrix")
    image = _image_path(folder, entry)
    name, model = image.name if image else "", str(entry.get("camera_model", "")).upper()
    if model == "EQUIRECTANGULAR":
        return Photo(panorama(width, height, pose, name), image)
    fx, fy = _focal(entry, "x", width), _focal(entry, "y", height)
    if fx is None and fy is None:
        raise ValueError("it has neither fl_x nor camera_angle_x")
    centre = number(entry, "cx", width / 2), number(entry, "cy", height / 2)
    pinhole = (fy or 0.0) if fx is None else fx, (fx or 0.0) if fy is None else fy, *centre
    k1, k2, k3, k4, p1, p2 = (number(entry, key, 0.0) for key in ("k1", "k2", "k3", "k4", "p1", "p2"))
    lens = None
    if "FISHEYE" in model or entry.get("is_fisheye"):
        lens = Lens("OPENCV_FISHEYE", (*pinhole, k1, k2, k3, k4))
    elif any((k1, k2, k3, p1, p2)):
        lens = Lens("FULL_OPENCV", (*pinhole, k1, k2, p1, p2, k3, 0.0, 0.0, 0.0))
    return Photo(Camera(width, height, *pinhole, pose, name=name), image, lens)


def _path_frame(entry: Entry) -> Photo:
    width, height = pixels(entry, "render_width"), pixels(entry, "render_height")
    pose = _opengl_pose(entry, "camera_to_world")
    if entry.get("camera_type") == "equirectangular":
        return Photo(panorama(width, height, pose, ""))
    focal = height / 2 / math.tan(math.radians(number(entry, "fov")) / 2)
    return Photo(Camera(width, height, focal, focal, width / 2, height / 2, pose))


def _focal(entry: Entry, axis: str, side: int) -> float | None:
    if entry.get(f"fl_{axis}") is not None:
        return number(entry, f"fl_{axis}")
    if entry.get(key := f"camera_angle_{axis}") is None:
        return None
    if not 0 < (angle := number(entry, key)) < math.pi:
        raise ValueError(f"{key} must be in radians, between 0 and pi, not {angle}")
    return side / 2 / math.tan(angle / 2)


def _image_path(folder: Path, entry: Entry) -> Path | None:
    """Files from Windows use backslashes, and NeRF's own leave out the suffix."""
    if not entry.get("file_path"):
        return None
    stem = folder / str(entry["file_path"]).replace("\\", "/")
    return next(filter(Path.is_file, (Path(f"{stem}{suffix}") for suffix in _IMAGE_SUFFIXES)), stem)


def _size_from_images(path: Path, data: Entry) -> Entry:
    """NeRF's own files leave the frame size to their images."""
    if "w" in data or all("w" in entry for entry in data["frames"]):
        return {}
    for entry in data["frames"]:
        if (image := _image_path(path.parent, entry)) and image.is_file():
            return dict(zip("wh", image_size(image), strict=True))
    raise FileError(path, "gives no frame size (w and h), and none of its images is there to measure")


def _opengl_pose(entry: Entry, key: str) -> np.ndarray:
    return rigid(matrix(entry, key) * OPENGL_TO_OPENCV)
