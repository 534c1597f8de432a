"""Meshes, lamps and light as plain data, which Blender's side can fill in without loading a renderer."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np

MOST_PROBES = 4


class Triangles(TypedDict):
    positions: np.ndarray  # (vertices, 3)
    triangles: np.ndarray  # (triangles, 3)


class PlacedMesh(Triangles):
    transforms: np.ndarray  # (places, 4, 4)


class Caster(PlacedMesh):
    opacities: np.ndarray  # (triangles,): the share of light that each stops


class Lamp(TypedDict):
    """It shines along its own -z."""

    kind: Literal["SUN", "POINT", "SPOT", "AREA"]
    to_world: Sequence[Sequence[float]]
    colour: Sequence[float]  # irradiance along its axis: anywhere for a sun, and else at a distance of 1
    half_size: Sequence[float]  # in x and y; for a sun, as a slope
    cone: Sequence[float]  # of a spot: the cosine at its edge, and the share of the way in over which it fades
    casts_shadows: bool


class Probe(TypedDict):
    """A place among some meshes, and the light that arrives there."""

    centre: Sequence[float]
    radius: float  # of those meshes
    ambient: np.ndarray  # (directions, 3): radiance times solid angle, from each of `ambient.DIRECTIONS`


class Surroundings(TypedDict):
    """What was found around the meshes of one frame."""

    probes: list[Probe]
    suns: list[Lamp]  # in the world's texture
    surface: Triangles


class Shading(TypedDict):
    """What darkens or lights the captures."""

    lamps: list[Lamp]
    original_light: Sequence[float] | None  # if the lamps light the captures, this much is left of their own light
    casters: list[Caster]
    shadow_strength: float
    surroundings: Surroundings | None


LIGHT_STOPS = -9.0, 6.0


def light_at(steps: np.ndarray) -> np.ndarray:
    """A scale from 0 to 1 on which a view transform is tabulated: even in stops, but starting from black."""
    darkest, brightest = LIGHT_STOPS
    return np.exp2(darkest + steps * (brightest - darkest)) - 2**darkest
