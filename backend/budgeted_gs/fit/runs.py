"""Skipping whole runs of rows that lie outside a frame. Rows that follow a space-filling curve make small runs."""

import numpy as np

from budgeted_gs.fit.rows import POSITION, SCALES
from budgeted_kernels.fit.projection import REACH, RUN_SHIFT, frame_slopes
from budgeted_kernels.views import ViewRow


class Runs:
    """Of rows that do not change."""

    def __init__(self, rows: np.ndarray) -> None:
        starts = np.arange(0, len(rows), 1 << RUN_SHIFT)
        low, high = (extreme.reduceat(rows[POSITION], starts).astype(float) for extreme in (np.minimum, np.maximum))
        self._centres, self._halves = (low + high) / 2, (high - low) / 2 + 1e-6 * np.abs(low + high)
        self._reaches = REACH * np.maximum.reduceat(rows[SCALES], starts).max(axis=1)

    def near(self, row: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Zero for each run that `mark_visible` would leave wholly unmarked, with this `ViewRow`."""
        view, axes = ViewRow(row), row[ViewRow.axes].reshape(3, 3)
        offsets, is_near = self._centres - row[ViewRow.eye], np.ones(len(self._centres), bool)
        for axis, pixels in enumerate(size):
            middle, half, stretch = frame_slopes(view, axis, pixels)
            for side in 1, -1:
                edge = half + side * middle
                outward = side * axes[axis] - view.perspective * edge * axes[2]
                least = np.einsum("ij,j", offsets, outward) - np.einsum("ij,j", self._halves, np.abs(outward))
                is_near &= least < stretch * self._reaches + (1 - view.perspective) * edge
        return is_near.astype(np.int32)
