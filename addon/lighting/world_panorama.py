"""A textured world as a panorama, which tells shadows where its light comes from.

Only Cycles can evaluate every world, and one render cannot start another, so a second Blender draws it.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from budgeted_gs.errors import BudgetedError

from . import world
from .fingerprint import fingerprint

_SCRIPT = Path(__file__).with_name("draw_world.py")

WorldLight = Callable[[], str | tuple[float, ...]]
"""Gives one colour, or a panorama's file. It may take seconds, and does not touch Blender's data."""


def light_of(scene: Scene, depsgraph: Depsgraph, folder: Path) -> WorldLight:
    evaluated: Any = scene.world.evaluated_get(depsgraph) if scene.world else None
    if (colour := world.plain_colour(evaluated)) is not None:
        return lambda: colour
    name = fingerprint(evaluated.node_tree, world.our_nodes(evaluated.node_tree))
    source, panorama, frame = folder / f"world-{name}.blend", folder / f"world-{name}.exr", scene.frame_current
    if panorama.exists():
        return lambda: str(panorama)
    bpy.data.libraries.write(str(source), {scene.world}, path_remap="ABSOLUTE")
    # As a Python module, Blender has no program of its own.
    blender = [bpy.app.binary_path, "-b", "--factory-startup", "-Y", "--python-exit-code", "1", "--python"]
    command = [*(blender if bpy.app.binary_path else [sys.executable]), str(_SCRIPT), "--"]
    command += [str(source), scene.world.name, str(frame), str(panorama)]

    def draw() -> str:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        source.unlink(missing_ok=True)
        if not panorama.exists():
            raise BudgetedError(f"The world's light cannot be measured: {done.stderr.strip()[-300:]}")
        return str(panorama)

    return draw
