"""The captures in a multilayer EXR of a render with meshes.

Blender writes only the scene's own passes there, and lets nothing change them first. So the captures' passes wait in
temporary files, and the backend adds them to the EXR once it has been written.
"""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from budgeted_gs.errors import BudgetedError
from budgeted_gs.scene import Region
from budgeted_gs.service import calls

from .. import session
from . import compositing, failing

_CLOCK_SLACK = 60  # seconds by which a file server's clock may be behind


@dataclass
class WaitingPasses:
    """Passes by strip, bottom row first."""

    border: Region
    started: float = field(default_factory=time.time)
    files: dict[str, str] = field(default_factory=dict)

    def add(self, strip: Region, passes: dict[str, np.ndarray]) -> None:
        first = self.border.y + self.border.height - strip.y - strip.height
        for name, pixels in passes.items():
            pixels, mode = np.atleast_3d(pixels), "r+" if name in self.files else "w+"
            path = self.files.setdefault(name, str(Path(bpy.app.tempdir, f"budgeted-gs-pass-{len(self.files)}.npy")))
            shape = self.border.height, *pixels.shape[1:]
            np.lib.format.open_memmap(path, mode, np.float32, shape)[first : first + strip.height] = pixels


_waiting: dict[str, WaitingPasses] = {}  # by scene


def start(scene: Scene, border: Region) -> WaitingPasses | None:
    _waiting.pop(scene.name, None)
    if scene.render.image_settings.file_format == "OPEN_EXR_MULTILAYER":
        _waiting[scene.name] = WaitingPasses(border)
    return _waiting.get(scene.name)


def _join(scene: Scene, *_: Any) -> None:
    if not (waiting := _waiting.pop(scene.name, None)):
        return
    try:
        call = calls.JoinPasses(
            str(_written(scene, waiting)), compositing.layer_of(scene).name, waiting.files, waiting.border[:2]
        )
        session.backend().drawing.call(call)
    except BudgetedError as error:
        failing.fail_in_mid_render(str(error))
    finally:
        for path in waiting.files.values():
            Path(path).unlink(missing_ok=True)


def _written(scene: Scene, waiting: WaitingPasses) -> Path:
    """Blender does not say whether it wrote an animation's frame or a still, whose name has no number."""
    numbered = Path(scene.render.frame_path(frame=scene.frame_current))
    stem = re.sub(rf"{scene.frame_current:04}(\.exr)?$", "", numbered.name)
    stems = filter(None, {stem, Path(bpy.path.abspath(scene.render.filepath)).name})  # a still keeps any ####
    paths = [numbered, *(numbered.with_name(f"{each}{ending}") for each in stems for ending in ("", ".exr"))]
    times = {path: path.stat().st_mtime for path in paths if path.is_file()}
    if not times or times[newest := max(times, key=times.__getitem__)] < waiting.started - _CLOCK_SLACK:
        raise BudgetedError(f"The captures' passes cannot be added to {numbered}, which was not written")
    return newest


def _forget(*_: Any) -> None:
    """The passes of a render that was not saved."""
    _waiting.clear()


HANDLERS = ("render_init", _forget), ("render_write", _join)
