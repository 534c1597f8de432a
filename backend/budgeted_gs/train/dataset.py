"""Photos with their cameras, and the points that came with them."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.export.survey import ParkedShots
from budgeted_gs.export.views import WeightedView
from budgeted_gs.formats import colmap
from budgeted_gs.formats.cameras import read_photos
from budgeted_gs.formats.ply_elements import element_reader
from budgeted_gs.formats.ply_header import read_header
from budgeted_gs.formats.reading import interpreting, read_json
from budgeted_gs.progress import Progress
from budgeted_gs.splats import Vector
from budgeted_gs.spool import Spool
from budgeted_gs.train.images import read_pinhole

HOLD_OUT_EVERY = 8
_LEAST_PHOTOS = 3
_COLOURS = "red", "green", "blue"
_GEOREFERENCED = 1000  # spreads of the cameras from zero, beyond which float32 positions would jitter


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cameras and points are relative to `origin`."""

    training: ParkedShots
    held_out: ParkedShots
    points: np.ndarray  # (n, 6): position and colour; n may be 0
    origin: Vector
    has_alpha: bool
    fingerprint: str  # of the pictures and cameras
    sources: list[Path]  # files other than images
    notes: list[str]

    @property
    def cameras(self) -> list[Camera]:
        return [view.camera for view in self.training.views]


def load_dataset(path: Path, longest_side: int, spool: Spool, progress: Progress) -> Dataset:
    """`path` is a COLMAP model, a transforms.json, or the folder around either."""
    listed = read_photos(path)
    photos = [photo for photo in listed if photo.path and photo.path.is_file()]
    missing = len(listed) - len(photos)
    if len(photos) < _LEAST_PHOTOS:
        example = next((f", such as {photo.path}" for photo in listed if photo.path and not photo.path.is_file()), "")
        cause = f"has {len(photos)} photos, and training needs {_LEAST_PHOTOS}"
        raise FileError(path, cause + (f"; {missing} are missing{example}" if missing else ""))
    if any(photo.camera.model != "perspective" for photo in photos):
        raise FileError(path, "holds panoramic or orthographic cameras; training takes only perspective ones")
    eyes = np.array([photo.camera.position for photo in photos])
    spread = float(np.median(np.linalg.norm(eyes - np.median(eyes, axis=0), axis=1))) or 1.0
    origin = np.median(eyes, axis=0).round() * (np.abs(np.median(eyes, axis=0)).max() > _GEOREFERENCED * spread)

    views, images, digest, has_alpha = [], [], hashlib.sha256(), False
    for index, photo in enumerate(photos):
        progress("Reading photos", index / len(photos))
        camera, image = read_pinhole(photo, longest_side)
        views.append(WeightedView(replace(camera.moved(-origin), near=spread / 50)))
        images.append(spool.park(image))
        digest.update(camera.camera_to_world.tobytes() + repr((camera.fx, camera.fy)).encode() + image.tobytes())
        has_alpha |= bool(image[..., 3].min() < 255)
    rest = [index for index in range(len(photos)) if index % HOLD_OUT_EVERY]
    training = ParkedShots([views[index] for index in rest], [images[index] for index in rest])
    held_out = ParkedShots(views[::HOLD_OUT_EVERY], images[::HOLD_OUT_EVERY])

    points, sources = _read_points(path)
    points = points[np.isfinite(points).all(axis=1)] - [*origin, 0, 0, 0]
    notes = [f"{missing} of {len(listed)} frames were skipped, because their images are missing"] * bool(missing)
    notes += ["There are no points, so training starts from random ones"] * (not len(points))
    return Dataset(training, held_out, points, tuple(origin.tolist()), has_alpha, digest.hexdigest(), sources, notes)


def _read_points(path: Path) -> tuple[np.ndarray, list[Path]]:
    if folder := colmap.find_model(path):
        points = [(*point.xyz, *point.color / 255) for point in colmap.read_model(folder).points3D.values()]
        return np.array(points, np.float64).reshape(-1, 6), []
    listing = path / "transforms.json" if path.is_dir() else path
    entries = read_json(listing) if listing.is_file() and listing.suffix.lower() == ".json" else None
    name = entries.get("ply_file_path") if isinstance(entries, dict) else None
    if not name or not (cloud := listing.parent / str(name).replace("\\", "/")).is_file():
        return np.empty((0, 6)), []
    header = read_header(cloud)
    read = element_reader(cloud, header, "vertex")
    with interpreting(cloud, "its points"):
        vertices = next(element for element in header.elements if element.name == "vertex")
        table = next(read(iter([np.arange(0, vertices.count, vertices.count // 1_000_000 + 1)])))
        colours = [np.full(len(table), 0.5)] * 3
        if (kind := vertices.types.get("red")) is not None:
            colours = [table[name] / (np.iinfo(kind).max if kind.kind == "u" else 1) for name in _COLOURS]
        return np.column_stack([table["x"], table["y"], table["z"], *colours]).astype(np.float64), [cloud]
