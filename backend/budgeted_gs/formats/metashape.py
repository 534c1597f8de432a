"""The XML that Metashape's Export Cameras writes. Its cameras have OpenCV's axes."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import FileError
from budgeted_gs.formats.camera_fields import (
    brown_lens,
    matrix,
    number,
    numbers,
    panorama,
    pixels,
    rigid,
    surveyed_pose,
)
from budgeted_gs.formats.camera_images import ImageFinder
from budgeted_gs.formats.camera_text import fields, read_xml
from budgeted_gs.formats.photo import Lens, Photo, check_camera_count
from budgeted_gs.formats.reading import interpreting
from budgeted_gs.transforms import affine

_Poser = Callable[[Element], np.ndarray | None]


def read_photos(path: Path) -> list[Photo]:
    chunk = read_xml(path).find("chunk")
    if chunk is None:
        raise FileError(path, "is XML, but not what Metashape's File > Export > Export Cameras writes")
    listed = [each for each in chunk.iterfind("cameras//camera") if each.get("enabled") not in ("false", "0")]
    check_camera_count(path, len(listed))
    sensors = {sensor.get("id"): sensor for sensor in chunk.iterfind("sensors/sensor")}
    groups = {camera: group.get("label", "") for group in chunk.iterfind("cameras/group") for camera in group}
    is_aligned = any(camera.find("transform") is not None for camera in listed)
    with interpreting(path, "its chunk's transform"), np.errstate(all="ignore"):
        pose_of = _aligned_poser(chunk) if is_aligned else _reference_poser(chunk)
    images, photos = ImageFinder(path.parent), []
    for camera in listed:
        label = camera.get("label", "")
        with interpreting(path, f"camera {label[:60]!r}"), np.errstate(all="ignore"):
            if (pose := pose_of(camera)) is None:
                continue
            if (sensor := sensors.get(camera.get("sensor_id"))) is None:
                raise ValueError("its sensor is not in the file")
            photos.append(_photo(sensor, pose, label, images.find(label, groups.get(camera, ""))))
    if listed and not photos:
        raise FileError(path, "holds no aligned cameras; run Align Photos in Metashape, and export them again")
    return photos


def _aligned_poser(chunk: Element) -> _Poser:
    """The chunk's transform repeats its active component's. Another component with none lies nowhere in particular."""
    components = chunk.findall("components/component")
    placings = {each.get("id"): _placing(each) for each in components if each.find("transform") is not None}
    active = next((each.get("active_id") for each in chunk.iterfind("components")), None)
    usual = placings.get(active, _placing(chunk))

    def pose_of(camera: Element) -> np.ndarray | None:
        component = camera.get("component_id", active)
        placing = placings.get(component, usual if active in (component, None) else None)
        if placing is None or camera.find("transform") is None:
            return None
        return rigid(placing @ matrix(fields(camera), "transform"))

    return pose_of


def _placing(owner: Element) -> np.ndarray:
    given = {"rotation": "1 0 0 0 1 0 0 0 1", "translation": "0 0 0"} | _part(owner, "transform")
    return affine(number(given, "scale", 1.0) * numbers(given, "rotation", 9), numbers(given, "translation", 3))


def _reference_poser(chunk: Element) -> _Poser:
    """Poses that were imported and never aligned. Only local ones are lengths: a drone's are degrees of its GPS."""
    is_local = chunk.findtext("reference", "").startswith("LOCAL_CS")

    def pose_of(camera: Element) -> np.ndarray | None:
        given = _part(camera, "reference")
        return surveyed_pose(given) if is_local and {"x", "yaw"} <= given.keys() else None

    return pose_of


def _photo(sensor: Element, pose: np.ndarray, label: str, image: Path) -> Photo:
    size, kind = _part(sensor, "resolution"), sensor.get("type", "frame")
    width, height = pixels(size, "width"), pixels(size, "height")
    if kind == "spherical":
        return Photo(panorama(width, height, pose, label), image)
    if kind not in ("frame", "fisheye", "equidistant_fisheye"):
        raise ValueError(f"a {kind} sensor is not supported")
    given = _part(sensor, "calibration[@class='adjusted']") or _part(sensor, "calibration")
    if "fx" in given:  # PhotoScan's older layout, with the principal point from the corner
        fx, fy, cx, cy = (number(given, key) for key in ("fx", "fy", "cx", "cy"))
    else:
        fy = number(given, "f") if "f" in given else _nominal_focal(sensor)
        fx = fy + number(given, "b1", 0.0)
        cx, cy = width / 2 + number(given, "cx", 0.0), height / 2 + number(given, "cy", 0.0)
    camera = Camera(width, height, fx, fy, cx, cy, pose, name=label)
    k1, k2, k3, k4, p1, p2 = (number(given, key, 0.0) for key in ("k1", "k2", "k3", "k4", "p1", "p2"))
    if kind == "frame":
        return Photo(camera, image, brown_lens(camera, (k1, k2, k3, k4, p1, p2)))
    return Photo(camera, image, Lens("THIN_PRISM_FISHEYE", (fx, fy, cx, cy, k1, k2, p2, p1, k3, k4, 0.0, 0.0)))


def _nominal_focal(sensor: Element) -> float:
    given = {each.get("name", ""): each.get("value") for each in sensor.iterfind("property")}
    if not {"focal_length", "pixel_width"} <= given.keys():
        raise ValueError("its sensor has no calibration")
    return number(given, "focal_length") / number(given, "pixel_width")


def _part(owner: Element, name: str) -> dict[str, str]:
    return next(map(fields, owner.iterfind(name)), {})
