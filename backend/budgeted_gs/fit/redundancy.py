"""The paper's theta: how far a region is from being over-covered.

The paper leaves the definition open. Here a region is `REGION` splats in a row on the tree's curve. Its theta is the
area of their moment-matched aggregate over the sum of their own areas, each weighted by its opacity, and is at most 1.
So 1 / theta is the number of opaque layers that the region's splats would make.
"""

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.fit.rows import OPACITY, POSITION, curve_keys_of, with_degree
from budgeted_kernels import moments
from budgeted_kernels.moments import Moments

REGION = 32
FLAGGED = 0.1  # the share of regions, those with the lowest theta, that training counts as over-covered
PRUNE_RATE = 0.25  # the paper's: the share of a flagged region's splats that one pruning removes


def theta_map(rows: np.ndarray) -> np.ndarray:
    """Each splat's region's theta."""
    order, _, theta = _regions(rows)
    result = np.empty(len(rows), np.float32)
    result[order] = np.repeat(theta, REGION)[: len(rows)]
    return result


def flagged_faintest(rows: np.ndarray) -> np.ndarray:
    """Which splats one step of theta-guided pruning removes."""
    order, _, theta = _regions(rows)
    whole = len(rows) // REGION
    flagged = order[: whole * REGION].reshape(whole, REGION)[theta[:whole] < np.quantile(theta, FLAGGED)]
    faintest = np.argsort(rows[OPACITY][flagged], axis=1, kind="stable")[:, : round(PRUNE_RATE * REGION)]
    return np.isin(np.arange(len(rows)), np.take_along_axis(flagged, faintest, axis=1))


def theta_pruning_order(rows: np.ndarray) -> np.ndarray:
    """A score for each splat; the lowest goes first.

    It is the splat's opacity, times the theta that its region has once all fainter splats there are gone.
    """
    order, cover, theta = _regions(rows, capped=False)
    opacities = np.pad(rows[OPACITY][order], (0, cover.size - len(rows)), constant_values=-1).reshape(cover.shape)
    turns = np.argsort(opacities, axis=1, kind="stable")
    left = np.cumsum(np.take_along_axis(cover, turns, 1)[:, ::-1], axis=1)[:, ::-1]
    layers = np.empty_like(left)
    np.put_along_axis(layers, turns, left / (left[:, :1] * theta[:, None]), 1)
    scores = np.empty(len(rows), np.float32)
    scores[order] = (opacities / layers).ravel()[: len(rows)]
    return scores


def _regions(rows: np.ndarray, capped: bool = True) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order along the curve, the cover of each splat as (regions, REGION), and each region's theta."""
    order = curve_keys_of(rows[POSITION], rows[POSITION]).argsort(kind="stable")
    table = np.zeros((-(-len(rows) // REGION), REGION, Moments.WIDTH + 3), np.float32)
    cpu_device().launch(
        moments.splat_moments, len(rows), with_degree(rows, 0)[order], table.reshape(-1, table.shape[2])
    )
    covariances = table[..., Moments.covariance].astype(np.float64)
    opacities = np.pad(rows[OPACITY][order], (0, table[..., 0].size - len(rows))).reshape(-1, REGION)
    cover = opacities * _mean_area(covariances) + 1e-60
    shares = (cover / cover.sum(axis=1, keepdims=True))[..., None]
    offsets = table[..., Moments.position] - (shares * table[..., Moments.position]).sum(axis=1, keepdims=True)
    first, second = np.triu_indices(3)
    aggregate = (shares * (covariances + offsets[..., first] * offsets[..., second])).sum(axis=1)
    theta = _mean_area(aggregate) / cover.sum(axis=1) + 1e-9
    return order, cover, np.minimum(theta, 1) if capped else theta


def _mean_area(covariances: np.ndarray) -> np.ndarray:
    """Of a Gaussian's shadow, up to a constant."""
    xx, xy, xz, yy, yz, zz = np.moveaxis(covariances, -1, 0)
    return np.sqrt(np.maximum(xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz, 0))
