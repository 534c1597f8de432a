"""Depth of field."""

import math
from dataclasses import replace

from budgeted_gs.camera import Camera

SAMPLES = 16
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def lens_samples(camera: Camera) -> list[Camera]:
    """Views from points spread over the aperture, each blurred just enough to fill the gaps between them.

    Blurring each splat by the whole aperture is what a preview does, but it cannot look around a near edge.
    """
    samples = []
    for index in range(SAMPLES):
        radius = camera.aperture_radius * math.sqrt(index / SAMPLES)
        x, y = radius * math.cos(index * _GOLDEN_ANGLE), radius * math.sin(index * _GOLDEN_ANGLE)
        samples.append(
            replace(
                camera.moved(camera.camera_to_world[:3, :2] @ [x, y]),
                cx=camera.cx + camera.fx * x / camera.focus_distance,
                cy=camera.cy + camera.fy * y / camera.focus_distance,
                aperture_radius=camera.aperture_radius / math.sqrt(SAMPLES),
            )
        )
    return samples
