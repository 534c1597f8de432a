"""Telling whether a node tree has changed."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import bpy
from bpy.types import Node, NodeTree

_NOT_SETTINGS = frozenset(bpy.types.ShaderNode.bl_rna.properties.keys()) - {"mute", "name"}


def fingerprint(tree: NodeTree, left_out: Sequence[Node] = ()) -> str:
    """Of all that its look depends on."""
    return hashlib.sha256(repr(list(_facts(tree, left_out))).encode()).hexdigest()[:20]


def _facts(tree: NodeTree, left_out: Sequence[Node] = ()) -> Iterator[Any]:
    yield sorted((link.from_socket.path_from_id(), link.to_socket.path_from_id()) for link in tree.links)
    for node in sorted((node for node in tree.nodes if node not in left_out), key=lambda node: node.name):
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
