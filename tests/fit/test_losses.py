import numpy as np
import pytest
import torch

from budgeted_gs.fit.losses import ALPHA_WEIGHT, SSIM_SHARE, PhotoLoss, SquaredError


def images(height=45, width=37):
    random = np.random.default_rng(1)
    reference = np.cumsum(random.normal(0, 9, (height, width, 4)), axis=1) + 128
    image = reference / 255 + random.normal(0, 0.05, reference.shape)
    return image.astype(np.float32), reference.clip(0, 254).astype(np.uint8)


def ssim_map(x, y):
    taps = torch.exp(-0.5 * ((torch.arange(11.0, dtype=torch.float64) - 5) / 1.5) ** 2)
    window = torch.outer(taps, taps) / taps.sum() ** 2

    def mean(image):
        return torch.nn.functional.conv2d(image.permute(2, 0, 1)[:, None], window[None, None])

    mx, my = mean(x), mean(y)
    variances, covariance = mean(x * x) - mx**2 + mean(y * y) - my**2, mean(x * y) - mx * my
    return (2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx**2 + my**2 + 1e-4) * (variances + 9e-4))


def test_photo_loss_and_ssim_match_autograd(device):
    image, reference = images()
    x, y = torch.tensor(image, dtype=torch.float64, requires_grad=True), torch.tensor(reference / 255)
    similarity = ssim_map(x[..., :3], y[..., :3])
    ((1 - SSIM_SHARE) * (x - y)[..., :3].abs().sum() - SSIM_SHARE * similarity.sum()).backward()

    loss, pair = PhotoLoss(device), (device.upload(image), device.upload(reference))
    assert loss.ssim(*pair) == pytest.approx(similarity.mean().item(), abs=1e-4)
    np.testing.assert_allclose(device.download(loss(*pair)), x.grad.numpy(), atol=2e-3)


def test_squared_error_forgives_what_is_brighter_than_white(device):
    image, reference = images()
    expected = (image - reference / 255) * [1, 1, 1, ALPHA_WEIGHT]
    image[0, :2, 0], reference[0, :2, 0], expected[0, :2, 0] = (1.5, 0.75), 255, (0, -0.25)
    gradient = SquaredError(device)(device.upload(image), device.upload(reference))
    np.testing.assert_allclose(device.download(gradient), expected, atol=1e-6)
