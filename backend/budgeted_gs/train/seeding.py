"""The splats that training starts from."""

import numpy as np

from budgeted_gs.fit.rows import curve_keys_of, with_degree
from budgeted_gs.splats import Splats
from budgeted_gs.train.dataset import Dataset
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.harmonics import SH_DC

_OPACITY = 0.3
_NEIGHBOURS = 6  # along the curve, to each side
_FEW_POINTS = 0.1  # of those wanted: with fewer, random ones make up the rest


def first_splats(dataset: Dataset, count: int, sh_degree: int, random: np.random.Generator) -> np.ndarray:
    """At most `count` rows: round, faint, and about as large as the gaps between them."""
    points = random.permutation(dataset.points)[:count]
    if len(points) < max(_FEW_POINTS * count, 1):
        points = np.concatenate([points, _along_rays(dataset, count - len(points), random)])
    points = points[curve_keys_of(points[:, :3], points[:, :3]).argsort(kind="stable")]
    positions, steps = points[:, :3], [*range(-_NEIGHBOURS, 0), *range(1, _NEIGHBOURS + 1)]
    gaps = np.sort([np.linalg.norm(np.roll(positions, step, axis=0) - positions, axis=1) for step in steps], axis=0)
    near = dataset.cameras[0].near
    scales = np.clip(0.5 * gaps[:3].mean(axis=0), near / 50, near * 10)[:, None].repeat(3, axis=1)
    wxyz, sh = np.tile([1, 0, 0, 0], (len(points), 1)), (points[:, None, 3:].clip(0.02, 1) - 0.5) / SH_DC
    return with_degree(splat_rows(Splats(positions, scales, wxyz, np.full(len(points), _OPACITY), sh)), sh_degree)


def _along_rays(dataset: Dataset, count: int, random: np.random.Generator) -> np.ndarray:
    """Points behind random pixels and of their colour, at depths around that of the place where the cameras look."""
    poses = np.array([camera.camera_to_world for camera in dataset.cameras])
    eyes, forwards = poses[:, :3, 3], poses[:, :3, 2]
    across = np.eye(3) - forwards[:, :, None] * forwards[:, None, :]
    focus = np.linalg.lstsq(across.reshape(-1, 3), (across @ eyes[..., None]).ravel())[0]
    spread = 50 * dataset.cameras[0].near
    distance = float(np.median(np.sum((focus - eyes) * forwards, axis=1)))
    distance = distance if 0.3 * spread < distance < 30 * spread else 2 * spread  # they look outwards, or all one way
    parts = []
    for index, total in enumerate(np.bincount(random.integers(len(poses), size=count))):
        camera, image, *_ = dataset.training[index]
        alpha = image[..., 3].ravel() + 1e-3
        y, x = np.divmod(random.choice(alpha.size, total, p=alpha / alpha.sum()), camera.width)
        rays = np.column_stack([(x + 0.5 - camera.cx) / camera.fx, (y + 0.5 - camera.cy) / camera.fy, np.ones(total)])
        offsets = rays * distance * np.exp(random.normal(0.05, 0.35, (total, 1)))
        parts.append(np.hstack([camera.position + offsets @ poses[index, :3, :3].T, image[y, x, :3] / 255]))
    return np.concatenate(parts)
