"""A camera as a camera file describes it."""

from pathlib import Path
from typing import NamedTuple

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.limits import MAX_CAMERAS


class Lens(NamedTuple):
    """In COLMAP's terms: `pycolmap.Camera(model=model, params=params, width=..., height=...)` projects through it."""

    model: str
    params: tuple[float, ...]


class Photo(NamedTuple):
    camera: Camera  # without the lens distortion
    path: Path | None = None  # where its image should be
    lens: Lens | None = None  # None if it has no distortion


def check_camera_count(path: Path, count: int) -> None:
    if count > MAX_CAMERAS:
        raise FileError(path, f"holds {count:,} cameras or more, past the limit of {MAX_CAMERAS:,}")
