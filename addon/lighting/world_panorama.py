"""A textured world as a panorama, which tells shadows where its light comes from.

Only Cycles can evaluate every world, and one render cannot start another, so a second Blender draws it.
"""

import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Depsgraph, NodeTree, Scene

from budgeted_gs.errors import BudgetedError

from . import world

_SCRIPT = Path(__file__).with_name("draw_world.py")
_NOT_SETTINGS = frozenset(bpy.types.ShaderNode.bl_rna.properties.keys()) - {"mute", "name"}

WorldLight = Callable[[], str | tuple[float, ...]]
"""Gives one colour, or a panorama's file. It may take seconds, and does not touch Blender's data."""


def light_of(scene: Scene, depsgraph: Depsgraph, folder: Path) -> WorldLight:
    evaluated: Any = scene.world.evaluated_get(depsgraph) if scene.world else None
    if (colour := world.plain_colour(evaluated)) is not None:
        return lambda: colour
    name = hashlib.sha256(repr(list(_facts(evaluated.node_tree))).encode()).hexdigest()[:20]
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


def _facts(tree: NodeTree) -> Iterator[Any]:
    """All that the world's look depends on."""
    ours = world.our_nodes(tree)
    yield [
        (link.from_node.name, link.from_socket.identifier, link.to_node.name, link.to_socket.identifier)
        for link in tree.links
    ]
    for node in (node for node in tree.nodes if node not in ours):
        yield [_plain(getattr(socket, "default_value", None)) for socket in (*node.inputs, *node.outputs)]
        yield list(_settings(node, _NOT_SETTINGS))


def _settings(struct: Any, skipped: frozenset[str] = frozenset({"rna_type"})) -> Iterator[Any]:
    for name in (name for name in struct.bl_rna.properties.keys() if name not in skipped):  # noqa: SIM118
        match value := getattr(struct, name):
            case NodeTree():
                yield list(_facts(value))
            case bpy.types.Image():
                yield value.name, value.filepath, value.colorspace_settings.name, tuple(value.generated_color)
            case bpy.types.ID():
                yield value.name
            case bpy.types.bpy_struct():
                yield list(_settings(value))
            case bpy.types.bpy_prop_collection():
                yield [list(_settings(item)) for item in value]
            case _:
                yield _plain(value)


def _plain(value: Any) -> Any:
    return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else value
