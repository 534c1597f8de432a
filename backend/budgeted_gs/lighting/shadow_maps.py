"""Where the captures themselves stand between a lamp and a point, found by drawing their depth from the lamp."""

from collections.abc import Iterator, Sequence

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.lighting.geometry import dots, pixels_of, splat_reach, unit
from budgeted_gs.lighting.lamps import axes_of, position_of, smoothstep
from budgeted_gs.lighting.looks import Looks, all_around
from budgeted_gs.lighting.terms import Lamp
from budgeted_gs.transforms import affine

Ball = tuple[np.ndarray, float]  # a centre and a radius

_SIDE = 512
_SPLATS = 300_000
_STEPS = 8  # across a sun's map. It moves only by these, so that it is drawn seldom and its pixels never slide
_FADE = 0.08  # of a sun's map, over which it gives way to a wider one
_ROUGH_PIXELS = 3  # by which a map's depth may be off, since it is that of splats' centres
_SLANTED_REACH = 0.08
_LEAST_COSINE = 0.15


def lit_share(
    looks: Looks, lamp: Lamp, points: np.ndarray, normals: np.ndarray, slack: np.ndarray, balls: Sequence[Ball]
) -> np.ndarray:
    """`slack` is how far each point may be from the true surface. A sun's shadows are found within `balls`."""
    if lamp["kind"] != "SUN":
        camera = all_around(position_of(lamp), 2 * _SIDE, max(2 * max(lamp["half_size"]), 0.011))
        offsets = position_of(lamp) - points
        pixel = np.sqrt(dots(offsets, offsets)) / np.float32(camera.fx)
        # All round a lamp, some surface is seen at a slant, where large splats stand well before it.
        cosines, slack = dots(normals, unit(offsets)), slack + np.float32(_SLANTED_REACH * splat_reach(looks.instances))
        return _compare(looks, camera, points, normals, cosines, pixel, slack)
    back = axes_of(lamp)[2]
    lit, left = np.zeros(len(points), np.float32), np.ones(len(points), np.float32)
    for camera in _from_the_sun(back, balls, looks.corners()):
        x, y, _ = pixels_of(camera, points)
        inward = np.minimum(np.minimum(x, y), _SIDE - np.maximum(x, y)) / _SIDE
        weights = left * smoothstep(0, _FADE, inward)
        if len(at := np.flatnonzero(weights)):
            seen = _compare(looks, camera, points[at], normals[at], normals[at] @ back, 1 / camera.fx, slack[at])
            lit[at] += weights[at] * seen
            left -= weights
    return lit + left


def _from_the_sun(back: np.ndarray, balls: Sequence[Ball], corners: np.ndarray) -> Iterator[Camera]:
    """The finest first."""
    axes = Camera.look_at(back, (0, 0, 0)).camera_to_world[:3, :3]
    depths, reach = corners @ axes[:, 2], np.linalg.norm(np.ptp(corners, axis=0))
    for centre, radius in sorted(balls, key=lambda ball: ball[1]):
        half = 2.0 ** np.ceil(np.log2(radius))
        step = 2 * half / _STEPS
        pose = affine(axes, axes @ [*np.round(centre @ axes[:, :2] / step) * step, depths.min() - 0.1 * reach])
        focal = float(_SIDE / (2 * half))
        yield Camera(_SIDE, _SIDE, focal, focal, _SIDE / 2, _SIDE / 2, pose, "orthographic", near=0.0)


def _compare(
    looks: Looks,
    camera: Camera,
    points: np.ndarray,
    normals: np.ndarray,
    cosines: np.ndarray,
    pixel: float | np.ndarray,
    slack: np.ndarray,
) -> np.ndarray:
    """Blends four of the map's pixels, each of which is `pixel` wide at the points."""
    depth, error = looks.take(camera, _SPLATS)[1], _ROUGH_PIXELS * pixel + slack
    x, y, z = pixels_of(camera, points + normals * error[:, None])
    tolerance = error / np.maximum(cosines, _LEAST_COSINE)
    (left, across), (top, down) = np.divmod(x - 0.5, 1), np.divmod(y - 0.5, 1)
    shaded = np.zeros(len(points), np.float32)
    for row, row_share in (top, 1 - down), (top + 1, down):
        for column, share in (left, 1 - across), (left + 1, across):
            stop = depth[row.clip(0, camera.height - 1).astype(np.int32), column.astype(np.int32) % camera.width]
            shaded += row_share * share * smoothstep(tolerance, 2 * tolerance, z - stop)
    return 1 - shaded
