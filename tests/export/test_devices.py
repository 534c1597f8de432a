"""Each step of an export, on the emulated GPU against the CPU."""

import numpy as np

from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.device import cpu_device
from budgeted_gs.export.merging import Merger
from budgeted_gs.export.region_jobs import REFINEMENT
from budgeted_gs.export.survey import survey
from budgeted_gs.export.views import WeightedView
from budgeted_gs.fit.losses import SquaredError
from budgeted_gs.fit.optimiser import FitState, Optimiser, Shot, mean_psnr
from budgeted_gs.fit.painter import Painter, Window
from budgeted_gs.fit.rows import splats_of
from budgeted_gs.formats.turning import rotation_matrices, sh_transform
from budgeted_gs.progress import silent
from budgeted_gs.scene import Region
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.fit import tiers
from budgeted_kernels.fit.shading import shade
from budgeted_kernels.moments import SplatRow


def covariances(rows):
    splats = splats_of(rows)
    axes = rotation_matrices(splats.wxyz) * splats.scales[:, None]
    return axes @ axes.transpose(0, 2, 1)


def test_survey_merge_and_refinement_agree(gpu, cameras):
    rows, results = splat_rows(random_splats(500, 1)), []
    windows = None, Window(Region(20, 8, 72, 52), 0.5)
    views = [
        WeightedView(camera.resized(48 * (1 + index), 32 * (1 + index)), 1 / (1 + index), windows[index])
        for index, camera in enumerate(cameras[:2])
    ]
    for device in cpu_device(), gpu:
        painter, pictures = Painter(device), {}
        seen = survey(painter, rows, 400, views, [], pictures.__setitem__, silent)
        shots = [Shot(camera, pictures[index], *rest) for index, (camera, *rest) in enumerate(views)]
        tier = Merger(rows[:400], seen, False, device).take(100)
        optimiser = Optimiser(painter, SquaredError(device), REFINEMENT, FitState.fresh(tier, rows[400:]))
        before = mean_psnr(painter, optimiser.state.rows, shots)
        list(optimiser.run(shots, 6))
        assert np.array_equal(optimiser.state.rows[100:], rows[400:])
        results.append((seen, shots[0].image, before, mean_psnr(painter, optimiser.state.rows, shots)))
    cpu, emulated = results
    np.testing.assert_allclose(emulated[0], cpu[0], rtol=5e-3, atol=1e-3)
    assert np.abs(emulated[1].astype(int) - cpu[1]).max() <= 1
    np.testing.assert_allclose(emulated[2:], cpu[2:], atol=0.1)
    assert cpu[3] > cpu[2] + 0.3


def test_shapes_follow_any_linear_map_and_opacity_ends_at_one(device):
    rows, matrix = splat_rows(random_splats(50, 0)), np.array([[0, 2, 0.5], [1, 0, 0], [0.2, 0, 3]], np.float32)
    moved = device.upload(rows.copy())
    device.launch(tiers.transform_shapes, len(rows), moved, device.upload(matrix))
    np.testing.assert_allclose(covariances(device.download(moved)), matrix @ covariances(rows) @ matrix.T, atol=2e-4)

    rows[0, 10] = 2
    capped = device.upload(rows.copy())
    device.launch(tiers.cap_opacities, len(rows), capped)
    capped = device.download(capped)
    assert capped[0, 10] == 1 and (capped[0, 3:6] > rows[0, 3:6]).all() and np.array_equal(capped[1:], rows[1:])


def test_sh_turns_and_mirrors_exactly():
    splats = random_splats(4, 3)
    linear = -2 * rotation_matrices(splats.wxyz)[0].astype(np.float64)
    before, after = splat_rows(splats), splat_rows(splats)
    after[:, 11:] = (sh_transform(linear, 3) @ splats.sh).reshape(4, -1)
    for direction in rotation_matrices(splats.wxyz)[1]:
        for splat, channel in np.ndindex(4, 3):
            turned = shade(SplatRow(after[splat]).sh, channel, linear @ direction / 2)
            assert abs(turned - shade(SplatRow(before[splat]).sh, channel, direction)) < 1e-5
