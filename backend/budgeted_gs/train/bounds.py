"""The paper's two lower bounds. Both are on the transport cost, which is the error plus the variance within pixels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from budgeted_gs.fit.optimiser import Shot
from budgeted_gs.fit.painter import Painter
from budgeted_kernels.fit.blending import WeightSums
from budgeted_kernels.projection import Projected

_SPHERE_BOUND = 0.0770  # no cell of a 3-D quantiser has a smaller normalised second moment than a ball
_CELLS = 64


class Certificate(NamedTuple):
    """For one view, as means over pixels and channels. Duality says that error + variance = cost >= dual."""

    error: float
    variance: float
    dual: float

    @property
    def cost(self) -> float:
        return self.error + self.variance


def colour_floor_constant(images: Iterable[np.ndarray]) -> float:
    """By Zador's law, no N colours match these pictures to a mean squared error under this times N^(-2/3)."""
    counts = np.zeros(_CELLS**3)
    for image in images:
        cells = image[..., :3].reshape(-1, 3).astype(np.int32) * _CELLS // 256
        counts += np.bincount(np.ravel_multi_index(tuple(cells.T), (_CELLS,) * 3), minlength=len(counts))
    return _SPHERE_BOUND * float(np.sum((counts / counts.sum()) ** 0.6) ** (5 / 3)) / _CELLS**2


def certificate(painter: Painter, rows: np.ndarray, shot: Shot) -> Certificate:
    """The sources are the splats' colours, each with its blending weight, and the black behind them.

    The cost is a sum over any three axes of colour, so the best potentials for each axis alone are feasible together.
    """
    device = painter.device
    rgba, weights = map(device.download, painter.weigh(device.upload(rows), shot.camera))
    drawn, wanted = rgba[..., :3].reshape(-1, 3).astype(np.float64), shot.image[..., :3].reshape(-1, 3) / 255
    colours = np.vstack([device.download(painter.projection.projected)[:, Projected.rgb], np.zeros(3)])
    masses = np.append(weights[:, WeightSums.weight], np.sum(1 - rgba[..., 3], dtype=np.float64)) / len(drawn)
    variance = masses @ np.square(colours).mean(axis=1) - np.square(drawn).mean()
    axes = np.linalg.eigh(np.atleast_2d(np.cov(wanted.T, bias=True)))[1].T
    dual = np.mean([_transport_on_a_line(colours @ axis, masses, wanted @ axis) for axis in axes])
    return Certificate(float(np.square(drawn - wanted).mean()), float(variance), float(dual))


def _transport_on_a_line(sources: np.ndarray, masses: np.ndarray, targets: np.ndarray) -> float:
    """The least cost, which matches quantiles and equals its dual. The targets have equal masses."""
    order = np.argsort(sources)
    source_ends, target_ends = np.cumsum(masses[order]), np.arange(1, len(targets) + 1) / len(targets)
    source_ends /= source_ends[-1]
    ends = np.union1d(source_ends, target_ends)
    gaps = sources[order][np.searchsorted(source_ends, ends)] - np.sort(targets)[np.searchsorted(target_ends, ends)]
    return float(np.diff(ends, prepend=0) @ np.square(gaps))
