"""Putting the captures' passes into a multilayer EXR that Cycles or EEVEE wrote, which holds only the meshes'."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from budgeted_gs.errors import BudgetedError
from budgeted_gs.files import partial_path
from budgeted_gs.progress import Progress
from budgeted_gs.service import calls

_JOINED = {"Position": "XYZ", "Normal": "XYZ", "Vector": "XYZW", "Object Index": "X", "Mist": "Z", "Depth": "Z"}
_OLDER_NAMES = {"Object Index": "IndexOB"}  # before Blender 5.0


@calls.JoinPasses.operation
def join_passes(call: calls.JoinPasses, progress: Progress) -> None:
    try:
        file = OpenEXR.File(call.path, separate_channels=True)
    except RuntimeError as error:
        raise BudgetedError(f"{call.path} cannot be read to add the captures' passes: {error}") from error
    channels = {name: channel.pixels for part in file.parts for name, channel in part.channels.items()}
    if (mesh_depth := channels.get(f"{call.layer}.Depth.Z")) is None:
        raise BudgetedError(f"Turn on the Z pass of {call.layer}, which joins the captures' passes to the meshes'")
    own = {name: np.load(path, mmap_mode="r")[::-1] for name, path in call.passes.items()}
    x, y = call.corner if own["Depth"].shape[:2] != mesh_depth.shape else (0, 0)
    window = np.s_[y : y + len(own["Depth"]), x : x + own["Depth"].shape[1]]
    is_nearer = own["Depth"][..., 0] < mesh_depth[window]

    layers = _own_layers(
        own, channels.get(f"{call.layer}.Combined.A", np.zeros_like(mesh_depth))[window], mesh_depth[window]
    )
    for name in _JOINED.keys() & own.keys():
        for index, letter in enumerate(_JOINED[name]):
            for key in {
                f"{call.layer}.{each}.{letter}" for each in (name, _OLDER_NAMES.get(name, name))
            } & channels.keys():
                meshes, captures = channels[key][window], own[name][..., index]
                with np.errstate(over="ignore"):
                    meshes[...] = (
                        np.minimum(meshes, captures) if name == "Mist" else np.where(is_nearer, captures, meshes)
                    )

    def padded(pixels: np.ndarray) -> np.ndarray:
        whole = np.zeros(mesh_depth.shape, channels.get(f"{call.layer}.Combined.A", mesh_depth).dtype)
        whole[window] = pixels
        return whole

    parts = [(dict(part.header), {name: channels[name] for name in part.channels}) for part in file.parts]
    for name, planes in layers.items():
        added = {f"Captures.{name}.{letter}": padded(pixels) for letter, pixels in planes.items()}
        if len(file.parts) == 1:
            parts[0][1].update(added)
        else:
            parts.append(({**parts[0][0], "name": f"Captures.{name}"}, added))
    partial = partial_path(Path(call.path))
    try:
        OpenEXR.File([_part(header, planes) for header, planes in parts]).write(str(partial))
        partial.replace(call.path)
    except (OSError, RuntimeError) as error:
        raise BudgetedError(f"The captures' passes cannot be added to {call.path}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def _own_layers(
    own: Mapping[str, np.ndarray], mesh_alpha: np.ndarray, mesh_depth: np.ndarray
) -> dict[str, dict[str, np.ndarray]]:
    """The matte and the masks leave out what meshes hide, by the rule of the compositor's nodes."""
    whole = own["Combined"][..., 3]
    front = own["Front"][..., 3] * (mesh_depth >= own["Free Depth"][..., 0])
    matte = whole + (front - whole) * mesh_alpha
    layers = {"Matte": {"X": matte}}
    for name, letters in ("Combined", "RGBA"), ("Shadow", "RGB"):
        layers[name] = dict(zip(letters, np.moveaxis(own[name], 2, 0), strict=True))
    masks = (name for name in own if name.startswith("Mask "))
    return layers | {name: {"X": own[name][..., 0] * matte / np.maximum(whole, 1e-6)} for name in masks}


def _part(header: dict[str, Any], planes: dict[str, np.ndarray]) -> Any:
    return OpenEXR.Part(
        {name: value for name, value in header.items() if name not in ("channels", "chunkCount")}, planes
    )
