"""Which passes a render of the captures has, and what the backend must know to fill them."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene, ViewLayer

from budgeted_gs.service.payloads import CameraFields, CaptureGroup, DataPasses

from .. import captures
from ..placements import Placed

SWITCHES = {
    "Mist": "use_pass_mist",
    "Position": "use_pass_position",
    "Normal": "use_pass_normal",
    "Vector": "use_pass_vector",
    "Object Index": "use_pass_object_index",
}
_CHANNELS = {"Combined": "RGBA", "Front": "RGBA", "Shadow": "RGB", "Depth": "Z", "Free Depth": "Z", "Mist": "Z"}
_CHANNELS |= {"Position": "XYZ", "Normal": "XYZ", "Vector": "XYZW"}
_MIST_POWERS = {"QUADRATIC": 2.0, "LINEAR": 1.0, "INVERSE_QUADRATIC": 0.5}
_LONGEST_MASK_NAME = 48  # bytes: Blender cuts a pass's name short after 63


def blenders_name(name: str) -> str:
    return "IndexOB" if name == "Object Index" and bpy.app.version < (5, 0) else name


def register(engine: bpy.types.RenderEngine, scene: Scene, view_layer: ViewLayer) -> None:
    is_layer = scene.budgeted_gs.role == "CAPTURES"
    host = scene.background_set if is_layer and scene.background_set else scene
    for name in "Combined", "Depth", *("Front", "Free Depth", "Shadow") * is_layer, *_chosen(view_layer), *_masks(host):
        channels = _CHANNELS.get(name, "X")
        kind = "VALUE" if len(channels) == 1 else "COLOR" if channels[0] == "R" else "VECTOR"
        engine.register_pass(scene, view_layer, blenders_name(name), len(channels), channels, kind)


def wanted(
    host: Scene,
    view_layer: ViewLayer,
    placed: Sequence[Placed],
    around: Sequence[tuple[CameraFields, Sequence[Placed]]],
) -> DataPasses | None:
    """`around` is the scene a frame before and a frame after, if the Vector pass needs it."""
    names, masks = _chosen(view_layer), _masks(host)
    if not (names or masks):
        return None
    groups: dict[Any, CaptureGroup] = {}
    for number, one in enumerate(placed):
        index = bpy.data.objects[one.owner].pass_index if "Object Index" in names else 0
        mask = _mask_name(one.owner[0]) if masks else ""
        moves = [_move(placed, number, others).round(9).tolist() for _, others in around]
        group = CaptureGroup(instances=[], index=index, mask=mask, moves=moves)
        groups.setdefault(repr(group), group)["instances"].append(number)
    mist = host.world.mist_settings if host.world else None
    return DataPasses(
        names=names,
        masks=masks,
        groups=list(groups.values()),
        mist=(mist.start, mist.depth, _MIST_POWERS[mist.falloff]) if mist else (0, 0, 1),
        cameras=[camera for camera, _ in around],
    )


def _chosen(view_layer: ViewLayer) -> list[str]:
    return [name for name, switch in SWITCHES.items() if getattr(view_layer, switch)]


def _masks(scene: Scene) -> list[str]:
    """One for each capture, and for each object that instances a collection with one."""
    if not scene.budgeted_gs.use_masks:
        return []
    owners = (obj for obj in scene.objects if any(map(captures.is_capture, [obj, *captures.instanced_by(obj)])))
    return sorted({_mask_name(obj.name) for obj in owners})


def _mask_name(owner: str) -> str:
    """In an EXR, a full stop parts a layer from a pass."""
    return "Mask " + owner.replace(".", "_").encode()[-_LONGEST_MASK_NAME:].decode(errors="ignore")


def _move(placed: Sequence[Placed], number: int, others: Sequence[Placed]) -> np.ndarray:
    """To the nearest of the same owner's instances in the other frame."""
    here = np.array(placed[number].placement.transform)
    same = [np.array(one.placement.transform) for one in others if one.owner == placed[number].owner]
    return min(same, key=lambda there: np.abs(there - here).sum(), default=here) @ np.linalg.pinv(here)
