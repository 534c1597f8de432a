"""Placing a capture on the globe: the map from its local coordinates to Earth-centred ones (WGS 84, in metres)."""

import math
import re
from dataclasses import astuple, dataclass

import numpy as np

from budgeted_gs.errors import BudgetedError
from budgeted_gs.placement.subject import level_axes
from budgeted_gs.splats import CaptureInfo
from budgeted_gs.transforms import affine

_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
_EARTH_CENTRED = 4978  # its EPSG code
_ANGLE = re.compile(r"([-+]?\d+(?:[.,]\d+)?)([NSEW]?)")
_STEP = 100.0  # in a map's units, over which its directions and scale are measured


@dataclass(frozen=True)
class Place:
    """Where a capture's local zero lies. Angles are in degrees."""

    latitude: float = 0.0
    longitude: float = 0.0
    height: float = 0.0  # in metres above the ellipsoid
    heading: float = 0.0  # clockwise, seen from above. At 0 the capture's +X points east
    metres_per_unit: float = 1.0

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, astuple(self))) or self.metres_per_unit <= 0:
            raise BudgetedError("A place on the globe needs finite numbers, and a scale above 0")
        if abs(self.latitude) > 90 or abs(self.longitude) > 180:
            raise BudgetedError(f"Latitude {self.latitude:g} and longitude {self.longitude:g} are not on the globe")


def parse_place(text: str) -> Place:
    """Latitude and longitude as a map gives them, and then perhaps height, heading and metres in a unit."""
    plain = re.sub(r"\s*°?\s*(?=[NSEW])|°", "", text.strip().upper().replace("\N{MINUS SIGN}", "-"))
    words = re.split(r"\s*;\s*|\s*,\s+|\s+", plain)
    found = [_ANGLE.fullmatch(word) for word in (words if len(words) > 1 else plain.split(","))]
    numbers = [float(one[1].replace(",", ".")) * (-1 if one[2] in ("S", "W") else 1) for one in found if one]
    if not 2 <= len(numbers) == len(found) <= 5 or (found[0] and found[0][2] in ("E", "W")):
        raise BudgetedError(f"{text!r} is not a latitude and a longitude in degrees, such as 48.858, 2.294")
    return Place(*numbers)


def to_globe(info: CaptureInfo, place: Place | None, centre: np.ndarray) -> np.ndarray:
    """(4, 4). A given place comes before the capture's map grid, which is matched exactly at the local `centre`."""
    if place is None and info.epsg:
        return _from_grid(info.epsg, np.array(info.origin), centre)
    return _from_place(place or Place(), np.array(info.up or (0.0, 0.0, 1.0)))


def _from_place(place: Place, up: np.ndarray) -> np.ndarray:
    latitude, longitude, heading = np.radians([place.latitude, place.longitude, place.heading])
    east = np.array([-math.sin(longitude), math.cos(longitude), 0])
    zenith = np.array([*math.cos(latitude) * np.array([math.cos(longitude), math.sin(longitude)]), math.sin(latitude)])
    radius = _EQUATOR_RADIUS / math.sqrt(1 - _ECCENTRICITY_SQUARED * zenith[2] ** 2)  # of curvature, east to west
    position = zenith * (radius * np.array([1, 1, 1 - _ECCENTRICITY_SQUARED]) + place.height)
    turned = math.cos(heading) * east - math.sin(heading) * np.cross(zenith, east)
    up = up / np.linalg.norm(up)
    right = np.eye(3)[int(abs(up[0]) > 0.9)]  # +X, or +Y if X is about upright
    return affine(place.metres_per_unit * level_axes(zenith, turned).T @ level_axes(up, right), position)


def _from_grid(epsg: int, origin: np.ndarray, centre: np.ndarray) -> np.ndarray:
    remedy = "give a latitude and longitude instead"
    try:
        from pyproj import CRS, Transformer
        from pyproj.exceptions import ProjError
    except ImportError as error:
        raise BudgetedError(f"Placing a capture by its EPSG code needs pyproj; install it, or {remedy}") from error
    points = origin + centre + _STEP * np.vstack([np.eye(3), -np.eye(3), np.zeros(3)])
    try:
        grid = CRS.from_epsg(epsg)
        if not (grid.is_projected or grid.is_geocentric):
            raise BudgetedError(f"EPSG {epsg} ({grid.name}) is not a map grid in units of length; {remedy}")
        if len(grid.axis_info) == 2:  # heights are then in the grid's unit too, and PROJ takes them in metres
            points[:, 2] *= grid.axis_info[0].unit_conversion_factor
        transformer = Transformer.from_crs(grid.to_3d(), _EARTH_CENTRED, always_xy=True)
        mapped = np.column_stack(transformer.transform(points[:, 0], points[:, 1], points[:, 2], errcheck=True))
    except ProjError as error:
        raise BudgetedError(f"The capture cannot be placed by EPSG {epsg}; {remedy} ({error})") from error
    linear = (mapped[:3] - mapped[3:6]).T / (2 * _STEP)
    return affine(linear, mapped[6] - linear @ centre)
