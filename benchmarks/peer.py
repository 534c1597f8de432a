"""PlayCanvas splat-transform, doing the same work as Budgeted GS."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import Run, timed

from budgeted_gs import Camera

_FLIP = np.array([-1, -1, 1])  # it turns a PLY over as it reads it


@dataclass(frozen=True)
class Peer:
    """Each method raises `RunError` if the peer fails, or needs more than `most_seconds` or the machine's memory."""

    program: str
    most_seconds: float

    def tier(self, ply: Path, folder: Path) -> Run:
        """A quarter of the splats. Any fewer take it longer."""
        return self._run("-g", "cpu", ply, "--decimate", "25%", folder / "peer.ply")

    def sog(self, ply: Path, folder: Path) -> Path:
        """Of that tier."""
        self.tier(ply, folder)
        self._run(folder / "peer.ply", folder / "peer.sog")
        return folder / "peer.sog"

    def frames(self, ply: Path, cameras: Sequence[Camera], folder: Path) -> Run:
        """It draws at 1280x720."""
        fov, track = math.degrees(2 * math.atan(cameras[0].height / 2 / cameras[0].fy)), []
        for camera in cameras:
            _, down, forward, eye = camera.camera_to_world[:3].T * _FLIP
            track.append({"fov": fov, "position": [*eye], "target": [*eye + forward], "up": [*-down]})
        (folder / "track.json").write_text(json.dumps({"frameRate": 24, "frames": track}))
        return self._run(ply, "--camera-track", folder / "track.json", folder / "peer.webp")

    def loading(self, ply: Path, folder: Path) -> Run:
        """With one frame that faces away."""
        return self.frames(ply, [Camera.look_at((1e5, 0, 0), (2e5, 0, 0))], folder)

    def _run(self, *arguments: object) -> Run:
        return timed(self.program, "-w", "-q", *arguments, most_seconds=self.most_seconds)
