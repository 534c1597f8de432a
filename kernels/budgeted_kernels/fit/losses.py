"""Losses between a drawn RGBA image and a reference, and their gradients.

SSIM works on images laid flat, with margins, so that its 11-tap Gaussian window is two passes of shifted strips.
"""

from budgeted_kernels.blending import to_byte
from budgeted_kernels.datatypes import Array, Array2, Byte, Int, Real, Work, Writable, Writable2
from budgeted_kernels.language import as_element, each, f32, load, store, strips, teams, where

RADIUS = 5
PIECE = 4096  # floats that a team takes
C1 = 0.01**2
C2 = 0.03**2


def to_bytes(work: Work, floats: Array[Real], out: Writable[Byte]) -> None:
    for i in each(work):
        out[i] = as_element(out, to_byte(floats[i]))


def squared_error_gradient(
    work: Work, rgba: Array2[Real], reference: Array2[Byte], alpha_weight: Real, gradient: Writable2[Real]
) -> None:
    """Items are pixels. `reference` is bytes, so where it is white, brighter is as good."""
    for pixel in each(work):
        for channel in range(4):
            wanted = f32(reference[pixel, channel])
            difference = rgba[pixel, channel] - wanted * (1.0 / 255.0)
            difference = where((wanted > 254.5) & (difference > 0.0), 0.0, difference)
            gradient[pixel, channel] = difference * (alpha_weight if channel == 3 else 1.0)


def lay_flat(work: Work, floats: Array[Real], reference: Array[Byte], x: Writable[Real], y: Writable[Real]) -> None:
    for i in each(work):
        x[i], y[i] = floats[i], f32(reference[i]) * (1.0 / 255.0)


def clear_alpha(work: Work, pixels: Writable2[Real]) -> None:
    for pixel in each(work):
        pixels[pixel, 3] = 0.0


def windowed(planes: Array[Real], at: Int, step: Int, window: Array[Real]) -> Real:
    total = window[0] * load(planes, at)
    for tap in range(1, RADIUS + 1):
        total += window[tap] * (load(planes, at - tap * step) + load(planes, at + tap * step))
    return total


def blur_products(
    work: Work, images: Array[Real], margin: Int, plane: Int, window: Array[Real], blurred: Writable[Real]
) -> None:
    """From the planes x and y, the planes x, y, x² + y² and xy, blurred along rows."""
    for piece in teams(work):
        for k in strips(PIECE):
            at = margin + piece * PIECE + k
            x, y = load(images, at), load(images, plane + at)
            squares, product = window[0] * (x * x + y * y), window[0] * x * y
            for tap in range(1, RADIUS + 1):
                x, y = load(images, at - 4 * tap), load(images, plane + at - 4 * tap)
                u, v = load(images, at + 4 * tap), load(images, plane + at + 4 * tap)
                squares += window[tap] * (x * x + y * y + u * u + v * v)
                product += window[tap] * (x * y + u * v)
            store(blurred, at, windowed(images, at, 4, window))
            store(blurred, plane + at, windowed(images, plane + at, 4, window))
            store(blurred, 2 * plane + at, squares)
            store(blurred, 3 * plane + at, product)


def similarity(
    work: Work,
    blurred: Array[Real],
    counted: Array[Real],
    margin: Int,
    plane: Int,
    pitch: Int,
    window: Array[Real],
    parts: Writable[Real],
) -> None:
    """Planes of SSIM's derivatives by the means of x, x² and xy, and of SSIM itself, each times `counted`."""
    for piece in teams(work):
        for k in strips(PIECE):
            at = margin + piece * PIECE + k
            x, y = windowed(blurred, at, pitch, window), windowed(blurred, plane + at, pitch, window)
            brightness, match = x * x + y * y + C1, 2.0 * x * y + C1
            variance = windowed(blurred, 2 * plane + at, pitch, window) - x * x - y * y + C2
            covariance = 2.0 * (windowed(blurred, 3 * plane + at, pitch, window) - x * y) + C2
            unit = load(counted, at) / (brightness * variance)
            value = match * covariance * unit
            by_square, by_product = -value / variance, 2.0 * match * unit
            by_mean = 2.0 * (y * covariance * unit - x * value / brightness - x * by_square) - y * by_product
            store(parts, at, by_mean)
            store(parts, plane + at, by_square)
            store(parts, 2 * plane + at, by_product)
            store(parts, 3 * plane + at, value)


def blur_parts(
    work: Work, parts: Array[Real], margin: Int, plane: Int, window: Array[Real], blurred: Writable[Real]
) -> None:
    for piece in teams(work):
        for k in strips(PIECE):
            for part in range(3):
                at = part * plane + margin + piece * PIECE + k
                store(blurred, at, windowed(parts, at, 4, window))


def photo_gradient(
    work: Work,
    images: Array[Real],
    blurred: Array[Real],
    margin: Int,
    plane: Int,
    pitch: Int,
    window: Array[Real],
    ssim_share: Real,
    gradient: Writable[Real],
) -> None:
    """Of the sum of `(1 - ssim_share) |x - y| + ssim_share (1 - SSIM)`."""
    for piece in teams(work):
        for k in strips(PIECE):
            at = margin + piece * PIECE + k
            x, y = load(images, at), load(images, plane + at)
            gain = windowed(blurred, at, pitch, window) + 2.0 * x * windowed(blurred, plane + at, pitch, window)
            gain += y * windowed(blurred, 2 * plane + at, pitch, window)
            sign = where(x > y, 1.0, where(x < y, -1.0, 0.0))
            store(gradient, at - margin, (1.0 - ssim_share) * sign - ssim_share * gain)
