"""Reading camera files."""

import json
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera


def read_cameras(path: str | Path) -> list[Camera]:
    cameras = []
    for entry in json.loads(Path(path).read_bytes()):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = entry["rotation"], entry["position"]
        width, height = entry["width"], entry["height"]
        name = entry.get("img_name", "")
        cameras.append(Camera(width, height, entry["fx"], entry["fy"], width / 2, height / 2, pose, name=name))
    return cameras
