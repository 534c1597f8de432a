"""The lamps and meshes of a scene, as lighting takes them."""

import math
from collections.abc import Iterator

import numpy as np
from bpy.types import Depsgraph, Object, Scene

from budgeted_gs.camera import Camera
from budgeted_gs.lighting.terms import Caster, Lamp, Shading
from budgeted_gs.scene import Region
from budgeted_gs.transforms import moved

from .. import captures, meshes
from ..render import occluders
from ..triangles import triangles_of
from .materials import clarity_of

_GEOMETRY = {"MESH", "CURVES", "POINTCLOUD", "VOLUME"}
_GLASS_MARGIN = 0.15  # of its size on screen, since refraction brings in what lies beside it


def shading(scene: Scene, depsgraph: Depsgraph, with_meshes: bool) -> Shading:
    settings = scene.budgeted_gs
    return Shading(
        lamps=list(_lamps(depsgraph)),
        original_light=list(settings.original_light) if settings.use_lamps else None,
        casters=casters(depsgraph) if with_meshes and settings.shadow_strength else [],
        shadow_strength=settings.shadow_strength,
        surroundings=None,
    )


def casters(depsgraph: Depsgraph) -> list[Caster]:
    def describe(obj: Object) -> dict[str, np.ndarray]:
        slots = np.empty(len(obj.data.loop_triangles), np.int32)
        obj.data.loop_triangles.foreach_get("material_index", slots)
        opacities = np.array([clarity_of(slot.material).opacity for slot in obj.material_slots] or [1], np.float32)
        return {**triangles_of(obj.data), "opacities": opacities[slots.clip(0, len(opacities) - 1)]}

    return occluders.by_mesh(depsgraph, _casts_shadows, describe)


def caster_transforms(depsgraph: Depsgraph) -> list[np.ndarray]:
    return [caster["transforms"] for caster in occluders.by_mesh(depsgraph, _casts_shadows, lambda obj: {})]


def lit_corners(depsgraph: Depsgraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(n, 8, 3) in the world, of all that is lit or casts a shadow; which have glass; and a number for each family."""
    own: dict[int, tuple[np.ndarray, bool] | None] = {}
    rows = []
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type not in _GEOMETRY or not instance.show_self or not (obj.visible_camera or obj.visible_shadow):
            continue
        if (obj.type == "MESH" and not obj.data.polygons) or _is_stand_in(obj):
            continue
        if (key := obj.data.as_pointer()) not in own:
            clarities = [clarity_of(slot.material) for slot in obj.material_slots]
            is_unseen = bool(clarities) and not any(one.opacity for one in clarities)  # as a box of fog is
            own[key] = None if is_unseen else (np.array(obj.bound_box), any(one.refracts for one in clarities))
        if shape := own[key]:
            *_, root = meshes.lineage((instance.parent if instance.is_instance else obj).original)
            rows.append((*shape, instance.matrix_world.copy(), root.name_full))
    if not rows:
        return np.empty((0, 8, 3)), np.empty(0, bool), np.empty(0, np.int64)
    corners, has_glass, matrices, roots = map(np.array, zip(*rows, strict=True))
    return (
        corners @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3],
        has_glass,
        np.unique(roots, return_inverse=True)[1],
    )


def region_around(corners: np.ndarray, camera: Camera) -> Region | None:
    """The part of the camera's picture that holds these points, with a margin."""
    if camera.model == "equirectangular" or not len(corners):
        return None
    x, y, w, _ = moved(corners.reshape(-1, 3), camera.projection()).T
    if w.min() <= 0:
        return Region(0, 0, camera.width, camera.height) if w.max() > 0 else None
    pixels, size = np.column_stack([x / w, y / w]), np.array([camera.width, camera.height])
    margin = _GLASS_MARGIN * np.ptp(pixels.clip(0, size), axis=0).max() + 2
    low, high = (edge.clip(0, size).astype(int) for edge in (pixels.min(axis=0) - margin, pixels.max(axis=0) + margin))
    return Region(*low.tolist(), *(high - low).tolist()) if (high > low).all() else None


def _is_stand_in(obj: Object) -> bool:
    """For a capture, or for something in one."""
    settings = obj.original.budgeted_gs
    is_ours = settings.is_surface or settings.is_proxy or settings.is_native or captures.is_capture(obj)
    return is_ours or obj.is_shadow_catcher or obj.is_holdout


def _casts_shadows(obj: Object) -> bool:
    return obj.visible_shadow and not _is_stand_in(obj)


def _lamps(depsgraph: Depsgraph) -> Iterator[Lamp]:
    for instance in depsgraph.object_instances:
        if instance.object.type != "LIGHT" or not instance.object.visible_diffuse:
            continue
        light, matrix = instance.object.data, instance.matrix_world
        colour = np.array(light.color) * light.energy * 2 ** getattr(light, "exposure", 0)
        if getattr(light, "use_temperature", False):
            colour *= light.temperature_color
        if not getattr(light, "normalize", True):
            colour *= light.area(matrix_world=matrix)
        if light.type == "SUN":
            half_size = [math.tan(min(light.angle, 3) / 2)] * 2
        elif light.type == "AREA":
            sides = light.size, light.size_y if light.shape in {"RECTANGLE", "ELLIPSE"} else light.size
            colour, half_size = colour / math.pi, (np.array(sides) * matrix.to_scale()[:2] / 2).tolist()
        else:
            colour, half_size = colour / (4 * math.pi), [light.shadow_soft_size] * 2
        if colour.max() > 0:
            yield Lamp(
                kind=light.type,
                to_world=[list(row) for row in matrix],
                colour=colour.tolist(),
                half_size=half_size,
                cone=[math.cos(light.spot_size / 2), light.spot_blend] if light.type == "SPOT" else [],
                casts_shadows=light.use_shadow,
            )
