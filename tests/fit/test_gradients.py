"""The backward kernels of all three rasterizers, against autograd through gsplat's torch reference."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from gsplat.cuda import _torch_impl as reference

from budgeted_gs.camera import Camera
from budgeted_gs.device import cpu_device
from budgeted_gs.fit.painter import Painter
from budgeted_gs.fit.rows import change_width
from budgeted_gs.splats import Splats
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.fit.projection import Change

CAMERA = Camera.look_at((0.4, -2.2, 0.7), (0, 0, 0), width=53, height=38)


@pytest.fixture(params=["cpu", "cupy", "wgpu", "gsplat"])
def new_painter(request):
    gpu = "cupy" if request.param == "gsplat" else request.param
    device = cpu_device() if request.param == "cpu" else request.getfixturevalue(gpu)
    return partial(Painter, device, with_gsplat=request.param == "gsplat")


def scene(count, sh_degree):
    """Some splats end rays, some reach the alpha cap, some have clamped colours, and some lie far outside the frame."""
    random = np.random.default_rng(3)
    wxyz = random.normal(size=(count, 4))
    opacities = np.where(random.random(count) < 0.3, 1, random.uniform(0.05, 1, count))
    scales = np.exp(random.uniform(-4.5, -0.6, (count, 3)))
    sh = random.normal(size=(count, (sh_degree + 1) ** 2, 3))
    positions = random.uniform(-1, 1, (count, 3)) * [2.4, 1, 1]
    return Splats(positions, scales, wxyz / np.linalg.norm(wxyz, axis=1)[:, None], opacities, sh)


def autograd(splats, camera, antialiased, image_gradient):
    """The image, each splat's blending weights, and rows of gradients."""
    positions, scales, wxyz, opacities, sh = (torch.tensor(column, dtype=torch.float64) for column in splats.columns)
    change = torch.zeros((len(splats), change_width(splat_rows(splats))), dtype=torch.float64, requires_grad=True)
    w, vector, turn = wxyz[:, :1], wxyz[:, 1:], change[:, Change.turn] / 2
    turned = torch.cat([w - (vector * turn).sum(1, True), vector + w * turn + torch.linalg.cross(vector, turn)], 1)
    covariances, _ = reference._quat_scale_to_covar_preci(
        turned, scales * change[:, Change.log_scales].exp(), compute_preci=False
    )
    intrinsics = torch.tensor([[[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]], dtype=torch.float64)
    is_ortho, pose = camera.model == "orthographic", torch.tensor(camera.camera_to_world)
    moved = positions + change[:, Change.position]
    _, centres, depths, conics, compensations = reference._fully_fused_projection(
        *(moved, covariances, pose.inverse()[None], intrinsics, camera.width, camera.height),
        eps2d=0.1 if antialiased else 0.3,
        calc_compensations=True,
        camera_model="ortho" if is_ortho else "pinhole",
    )
    directions = pose[:3, 2].expand(len(splats), 3) if is_ortho else positions - pose[:3, 3]
    colours = reference._spherical_harmonics(splats.sh_degree, directions, sh + change[:, Change.sh].reshape(sh.shape))
    colours = torch.cat([(colours + 0.5).clamp(min=0), torch.ones(len(splats), 1)], 1)
    opacities = opacities * change[:, Change.opacity].exp() * (compensations[0] if antialiased else 1)

    order = depths[0].argsort()
    dx = torch.arange(camera.width)[None, :, None] + 0.5 - centres[0, order, 0]
    dy = torch.arange(camera.height)[:, None, None] + 0.5 - centres[0, order, 1]
    a, b, c = conics[0, order].T
    alpha = (opacities[order] * torch.exp(-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy)).clamp(max=0.999)
    alpha = alpha * (alpha >= 1 / 255)
    after = torch.cumprod(1 - alpha, -1)
    weights = (alpha * after / (1 - alpha) * (after > 1e-4))[..., order.argsort()]
    image = weights @ colours
    (image * torch.tensor(image_gradient)).sum().backward()
    return image.detach().numpy(), weights.detach().numpy(), change.grad.numpy()


@pytest.mark.parametrize(
    ("sh_degree", "antialiased", "camera"),
    [(3, False, CAMERA), (1, True, CAMERA), (0, False, replace(CAMERA, model="orthographic", fx=16, fy=19))],
)
def test_gradients_match_autograd(new_painter, sh_degree, antialiased, camera):
    splats, painter = scene(300, sh_degree), new_painter(antialiased)
    device = painter.device
    image_gradient = np.random.default_rng(0).normal(0.3, 1, (camera.height, camera.width, 4)).astype(np.float32)
    image, _, expected = autograd(splats, camera, antialiased, image_gradient)

    drawn = device.download(painter.draw(device.upload(splat_rows(splats)), camera))
    sums, gradients = map(device.download, painter.backward(device.upload(image_gradient)))
    found, touched = np.zeros_like(expected), sums.any(axis=1)
    found[device.download(painter.projection.visible)[touched]] = gradients[touched]

    assert np.abs(drawn - image).max() < 5e-3
    for field in range(expected.shape[1]):
        assert np.linalg.norm(found[:, field] - expected[:, field]) <= 2e-3 * np.linalg.norm(expected[:, field]), field


def test_weights_match_the_reference_and_telescope_to_the_alpha(new_painter):
    splats, painter = scene(300, 0), new_painter()
    device = painter.device
    _, weights, _ = autograd(splats, CAMERA, False, 0.0)
    image, sums = map(device.download, painter.weigh(device.upload(splat_rows(splats)), CAMERA))
    found = np.zeros((len(splats), 2))
    found[device.download(painter.projection.visible)] = sums

    assert found[:, 0].sum() == pytest.approx(image[..., 3].sum(dtype=np.float64), rel=1e-5)
    np.testing.assert_allclose(found[:, 0], weights.sum(axis=(0, 1)), rtol=2e-3, atol=5e-3)
    np.testing.assert_allclose(found[:, 1], np.square(weights).sum(axis=(0, 1)), rtol=2e-3, atol=5e-3)


def test_a_view_of_nothing_is_empty(new_painter):
    painter, away = new_painter(), Camera.look_at((0, -9, 0), (0, -10, 0), width=20, height=20)
    device = painter.device
    image = painter.draw(device.upload(splat_rows(scene(20, 0))), away)
    assert not device.download(image).any()
    assert len(painter.backward(image)[1]) == 0
