"""Building node trees from code."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.types import NodeSocket, NodeTree

_COLUMN, _ROW = 200, 190


class Builder:
    """An input is a socket to link, a value to set, or None to leave alone. Nodes are laid out by what feeds them."""

    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree
        self._rows: dict[int, int] = {}

    def node(self, kind: str, *inputs: Any, **settings: Any) -> Any:
        node, column = self.tree.nodes.new(self._known_as(kind)), 0
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, value in zip([one for one in node.inputs if one.enabled], inputs, strict=False):
            if isinstance(value, NodeSocket):
                self.tree.links.new(value, socket)
                column = max(column, round(value.node.location.x / _COLUMN) + 1)
            elif value is not None:
                socket.default_value = value
        self._rows[column] = self._rows.get(column, 0) + 1
        node.location = _COLUMN * column, -_ROW * self._rows[column]
        return node

    def output(self, kind: str, *inputs: Any, **settings: Any) -> Any:
        return next(one for one in self.node(kind, *inputs, **settings).outputs if one.enabled)

    def maths(self, operation: str, *inputs: Any) -> Any:
        return self.output("ShaderNodeMath", *inputs, operation=operation)

    def vectors(self, operation: str, *inputs: Any) -> Any:
        return self.output("ShaderNodeVectorMath", *inputs, operation=operation)

    def _known_as(self, kind: str) -> str:
        """Until 4.5, the compositor had nodes of its own for these."""
        is_older = self.tree.type == "COMPOSITING" and bpy.app.version < (4, 5)
        return kind.replace("ShaderNode", "CompositorNode") if is_older else kind


def new_group(name: str, kind: str, inputs: Mapping[str, tuple[str, Any]], outputs: Mapping[str, str]) -> NodeTree:
    """Each input has a type, such as `Float`, and a default or None."""
    tree = bpy.data.node_groups.new(name, kind)
    for label, (socket_type, default) in inputs.items():
        socket = tree.interface.new_socket(label, in_out="INPUT", socket_type=f"NodeSocket{socket_type}")
        if default is not None:
            socket.default_value = default
    for label, socket_type in outputs.items():
        tree.interface.new_socket(label, in_out="OUTPUT", socket_type=f"NodeSocket{socket_type}")
    return tree


def tree_of(owner: Any) -> NodeTree | None:
    """A material's or a world's, if it is in use. From Blender 5.0 it always is."""
    return owner.node_tree if bpy.app.version >= (5, 0) or owner.use_nodes else None


def new_tree(owner: Any) -> NodeTree:
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def assign(target: Any, **values: Any) -> None:
    """Writes only what differs, since every write makes Blender evaluate and draw again."""
    for name, value in values.items():
        if getattr(target, name) != value:
            setattr(target, name, value)
