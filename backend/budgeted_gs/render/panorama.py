"""Equirectangular frames, drawn as the faces of a cube. A splat's linearised projection would fail at the poles."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.limits import MAX_FRAME_SIDE
from budgeted_gs.render.canvas import Canvas
from budgeted_gs.scene import Region
from budgeted_kernels import cpu_panorama
from budgeted_kernels.cpu_panorama import Face, PanoramaLens

_TILE = 512
_SAMPLES = 33  # directions along each side of a tile that find its extent on a face
_TANGENT = 1.03 + cpu_panorama.FEATHER

_AXES = np.eye(3)
_TURNS = [  # from a face's axes to the camera's
    np.column_stack([np.cross(down, forward), down, forward])
    for forward, down in [
        *((s * _AXES[a], _AXES[1]) for a in (2, 0) for s in (1, -1)),
        (_AXES[1], _AXES[2]),
        (-_AXES[1], _AXES[2]),
    ]
]


def cube_faces(camera: Camera) -> list[Camera]:
    focal = min(max(camera.fx, camera.fy), (MAX_FRAME_SIDE // 2 - 1) / _TANGENT)
    size = 2 * math.ceil(focal * _TANGENT)
    face = replace(camera, width=size, height=size, fx=focal, fy=focal, cx=size / 2, cy=size / 2, model="perspective")
    poses = np.tile(camera.camera_to_world, (len(_TURNS), 1, 1))
    poses[:, :3, :3] = poses[:, :3, :3] @ _TURNS
    return [replace(face, camera_to_world=pose, aperture_radius=0.0) for pose in poses]


def scratch_bytes(camera: Camera) -> int:
    """For a tile, and the most of a face that it can span."""
    return 24 * (_TILE**2 + min(3 * _TILE, cube_faces(camera)[0].width) ** 2)


def draw_panorama(camera: Camera, canvas: Canvas, draw_face: Callable[[int, Canvas], object]) -> None:
    x, y, width, height = canvas.area
    face, device = cube_faces(camera)[0], cpu_device()
    lens = np.empty(PanoramaLens.WIDTH, np.float32)
    lens[PanoramaLens.focal], lens[PanoramaLens.centre] = (camera.fx, camera.fy), (camera.cx - x, camera.cy - y)
    for top in range(y, y + height, _TILE):
        for left in range(x, x + width, _TILE):
            tile = Canvas.blank(
                Region(left, top, min(_TILE, x + width - left), min(_TILE, y + height - top)), np.float32
            )
            longitudes = _sines_and_cosines(left, tile.area.width, camera.cx, camera.fx)
            latitudes = _sines_and_cosines(top, tile.area.height, camera.cy, camera.fy)
            for index, turn in enumerate(_TURNS):
                if not (area := _extent_on_face(longitudes, latitudes, turn, face)):
                    continue
                table = _face_row(turn, face, area)
                part = Canvas.blank(area, np.float32)
                if canvas.stop_depth is not None:
                    part = replace(part, stop_depth=np.empty_like(part.depth))
                    device.launch(
                        cpu_panorama.face_stop_depth, part.depth.size, table, lens, canvas.stop_depth, part.stop_depth
                    )
                draw_face(index, part)
                images = part.rgba, part.depth, tile.rgba, tile.depth
                device.launch(cpu_panorama.add_face, tile.depth.size, longitudes, latitudes, table, *images)
            canvas.paste(tile)


def _face_row(turn: np.ndarray, face: Camera, area: Region) -> np.ndarray:
    row = np.empty(Face.WIDTH, np.float32)
    row[Face.rotation], row[Face.focal] = turn.T.ravel(), face.fx
    row[Face.centre] = face.cx - area.x, face.cy - area.y
    return row


def _sines_and_cosines(first: int, count: int, centre: float, focal: float) -> np.ndarray:
    angles = (first + 0.5 + np.arange(count) - centre) / focal
    return np.column_stack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def _extent_on_face(longitudes: np.ndarray, latitudes: np.ndarray, turn: np.ndarray, face: Camera) -> Region | None:
    across, down = (a[np.linspace(0, len(a) - 1, _SAMPLES).astype(int)] for a in (longitudes, latitudes))
    directions = np.stack(np.broadcast_arrays(across[:, :1] * down[:, 1], down[:, 0], across[:, 1:] * down[:, 1]), -1)
    x, y, z = (directions.reshape(-1, 3) @ turn).T
    margin = 4 * max(len(longitudes), len(latitudes)) / _SAMPLES + 2  # a step between samples, at a face's corner
    near = np.maximum(np.abs(x), np.abs(y)) < (_TANGENT + margin / face.fx) * z
    if not near.any():
        return None
    pixels = face.fx * np.stack([x[near], y[near]]) / z[near] + face.cx
    low, high = (
        np.clip(p, 0, face.width).astype(int).tolist() for p in (pixels.min(1) - margin, pixels.max(1) + margin)
    )
    return Region(low[0], low[1], high[0] - low[0], high[1] - low[1]) if high[0] > low[0] and high[1] > low[1] else None
