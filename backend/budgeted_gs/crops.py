"""Shapes that keep or cut splats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from budgeted_kernels.culling import CropRow


@dataclass(frozen=True, eq=False)
class Crop:
    """A splat stays if its centre is in some keeping shape (or there is none) and in no cutting shape."""

    shape: Literal["box", "sphere"]  # the cube from -1 to 1, or the unit sphere
    capture_to_shape: np.ndarray  # (4, 4)
    keep_inside: bool = True


def crop_rows(crops: Sequence[Crop]) -> np.ndarray:
    rows = np.empty((len(crops), CropRow.WIDTH), np.float32)
    for row, crop in zip(rows, crops, strict=True):
        row[CropRow.matrix] = np.ravel(crop.capture_to_shape[:3])
        row[CropRow.is_sphere], row[CropRow.keeps] = crop.shape == "sphere", crop.keep_inside
    return rows
