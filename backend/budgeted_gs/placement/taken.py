"""The cameras that a trainer left beside a capture, if they belong to it."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera, localised
from budgeted_gs.errors import FileError
from budgeted_gs.formats import colmap
from budgeted_gs.formats.cameras import read_cameras, saved_transform
from budgeted_gs.splats import Vector
from budgeted_gs.transforms import moved

_LEAST, _MOST = 12, 300
_LOOKED_AT = 2000  # splats
_FARTHEST = 5  # in the capture's widths


def camera_files(capture: Path) -> list[Path]:
    """The INRIA trainer's cameras.json is two folders above `point_cloud/iteration_N/point_cloud.ply`."""
    folder = capture if capture.is_dir() else capture.parent
    files = [folder / "cameras.json", folder / "transforms.json"]
    if folder.name.startswith("iteration_"):
        files.append(folder.parent.parent / "cameras.json")
    return [*filter(Path.is_file, files), *filter(None, [colmap.find_model(folder)])]


def camera_stamps(capture: Path) -> str:
    """It changes with any file that the cameras are read from."""
    sources = [each for file in camera_files(capture) for each in (file, saved_transform(file)) if each]
    files = [each for source in sources for each in (sorted(source.glob("*.*")) if source.is_dir() else [source])]
    return str([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()])


def poses_beside(capture: Path, origin: Vector, subject: np.ndarray) -> np.ndarray:
    """(N, 4, 4) camera-to-world matrices, from the first file that is readable and is of this `subject`."""
    subject = subject[:: len(subject) // _LOOKED_AT + 1]
    for file in camera_files(capture) if len(subject) else ():
        with suppress(FileError):  # nobody asked for this file
            cameras = read_cameras(file)
            cameras = localised(cameras[:: len(cameras) // _MOST + 1], origin)
            depths = np.array([framed_depths(camera, subject) for camera in cameras])
            seen = (depths > 0) & (depths < _FARTHEST * np.linalg.norm(np.ptp(subject, axis=0)))
            if len(cameras) >= _LEAST and seen.any(axis=1).mean() > 0.9 and seen.any(axis=0).mean() > 0.7:
                return np.array([camera.camera_to_world for camera in cameras])
    return np.empty((0, 4, 4))


def framed_depths(camera: Camera, positions: np.ndarray) -> np.ndarray:
    """Zero for those that are not in the frame."""
    if camera.model == "equirectangular":
        return np.linalg.norm(positions - camera.position, axis=1)
    return framed(camera, positions)[1]


def framed(camera: Camera, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and depths, for a camera that is no panorama. The depth is zero for those that are not in the frame."""
    x, y, w, z = moved(positions, camera.projection()).T
    x, y = (along / np.maximum(w, 1e-30) for along in (x, y))
    is_in = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
    return np.column_stack([x, y]), np.maximum(z, 0) * is_in


def up_of(poses: np.ndarray) -> np.ndarray:
    """People hold a camera level from side to side, the right way up, and look down more than up."""
    right, down, forward = poses[:, :3, :3].transpose(2, 0, 1)
    rough = -(down + 0.3 * forward).mean(axis=0)
    up = np.linalg.solve(right.T @ right / len(poses) + 0.01 * np.eye(3), rough + 1e-9)
    return up / np.linalg.norm(up)
