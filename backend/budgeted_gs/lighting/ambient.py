"""Light from all around as a fixed set of rays, so that shadows have no noise and change smoothly."""

from functools import cache

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.formats.turning import sphere_points
from budgeted_gs.lighting.geometry import points_of, unit
from budgeted_gs.lighting.looks import all_around
from budgeted_gs.lighting.terms import Lamp
from budgeted_gs.scene import Region

BLOCK = 4  # the pixels of a square this wide share the directions out between them
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_COUNT = 512
_WIDTH = 128  # of a panorama that is coarse enough to sum
_SUN_CONTRAST = 30  # times the mean radiance of a world
_SUN_COSINE = 0.97  # what is this close to a world's brightest point may be part of its sun


DIRECTIONS = (sphere_points(_COUNT) * (1, -1, 1)).astype(np.float32)


def as_fans(values: np.ndarray) -> np.ndarray:
    """Deals out values by direction: a hand for each pixel of a block, which is spread over the whole sphere."""
    return np.ascontiguousarray(values.reshape(-1, BLOCK * BLOCK, 3).swapaxes(0, 1))


def ambient_of(panorama: np.ndarray) -> np.ndarray:
    """A `Probe`'s `ambient`, from radiance whose width is a multiple of 128."""
    factor = panorama.shape[1] // _WIDTH
    small = panorama.reshape(_WIDTH // 2, factor, _WIDTH, factor, 3).mean(axis=(1, 3))
    light = (small * _texels(_WIDTH)[1][..., None]).reshape(-1, 3)
    return np.column_stack([np.bincount(_nearest(), channel, _COUNT) for channel in light.T]).astype(np.float32)


def split_sun(world: np.ndarray) -> tuple[np.ndarray, list[Lamp]]:
    """A world's panorama without its sun, and that as a lamp, whose shadow can then be as sharp as it should."""
    (directions, angles), brightness = _texels(world.shape[1]), world @ LUMINANCE
    limit = _SUN_CONTRAST * min(np.average(brightness, weights=angles), 4 * np.percentile(brightness, 90))
    is_sun = (brightness > limit) & (directions @ directions.reshape(-1, 3)[brightness.argmax()] > _SUN_COSINE)
    if not is_sun.any():
        return world, []
    excess = world * (is_sun * (1 - limit / np.maximum(brightness, 1e-20)))[..., None].astype(np.float32)
    power = (excess @ LUMINANCE) * angles
    mean = np.average(directions.reshape(-1, 3), axis=0, weights=power.ravel())
    slope = 2 * float(np.sqrt(max(1 - np.linalg.norm(mean), 0)))  # of a disc with the same spread
    pose = Camera.look_at((0, 0, 0), mean).camera_to_world
    colour = (excess * angles[..., None]).sum(axis=(0, 1)).tolist()
    sun = Lamp(kind="SUN", to_world=pose.tolist(), colour=colour, half_size=[slope] * 2, cone=[], casts_shadows=True)
    return world - excess, [sun]


@cache
def _texels(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Their directions and their solid angles."""
    ones = np.ones((width // 2, width), np.float32)
    directions = unit(points_of(all_around((0, 0, 0), width, 0), Region(0, 0, width, width // 2), ones))
    return directions, np.hypot(directions[..., 0], directions[..., 1]) * (2 * np.pi / width) ** 2


@cache
def _nearest() -> np.ndarray:
    return (_texels(_WIDTH)[0].reshape(-1, 3) @ DIRECTIONS.T).argmax(axis=1)
