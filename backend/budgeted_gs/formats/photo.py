"""A camera as a camera file describes it."""

from pathlib import Path
from typing import NamedTuple

from budgeted_gs.camera import Camera


class Lens(NamedTuple):
    """In COLMAP's terms: `pycolmap.Camera(model=model, params=params, width=..., height=...)` projects through it."""

    model: str
    params: tuple[float, ...]


class Photo(NamedTuple):
    camera: Camera  # without the lens distortion
    path: Path | None = None  # where its image should be
    lens: Lens | None = None  # None if it has no distortion
