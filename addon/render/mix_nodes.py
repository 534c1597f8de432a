"""The compositor group that puts meshes among captures.

With premultiplied colour, `mesh` the meshes' picture, `front` the part of the captures before them and `whole` all
of the captures:

    image = mix(whole, front, mesh.alpha) + (1 - front.alpha) * mesh + (1 - whole.alpha) * world

That is exact along soft edges and through gaps in foliage, where comparing two depth passes leaves a halo. Shadows
spare the part of the captures that stands before the proxy which caught them. The group is built from single-channel
maths, the only nodes that are the same in every supported Blender.
"""

from typing import Any

import bpy

GROUP = "Budgeted GS Mix"
_INPUTS = {
    "Meshes": (0, 0, 0, 0),
    "Mesh Depth": 1e10,
    "World": (0, 0, 0, 1),
    "Show World": 1.0,
    "Captures": (0, 0, 0, 0),
    "Capture Depth": 1e10,
    "Front": (0, 0, 0, 0),
    "Free Depth": 0.0,
    "Shadow": (1, 1, 1, 1),
    "Unshadowed": (0, 0, 0, 0),
}
OUTPUTS = {"Image": "NodeSocketColor", "Alpha": "NodeSocketFloat", "Depth": "NodeSocketFloat"}


def mix_group() -> bpy.types.NodeTree:
    if existing := bpy.data.node_groups.get((GROUP, None)):
        return existing
    tree = bpy.data.node_groups.new(GROUP, "CompositorNodeTree")
    for name, default in _INPUTS.items():
        kind = "NodeSocketColor" if isinstance(default, tuple) else "NodeSocketFloat"
        tree.interface.new_socket(name, in_out="INPUT", socket_type=kind).default_value = default
    for name, kind in OUTPUTS.items():
        tree.interface.new_socket(name, in_out="OUTPUT", socket_type=kind)
    _wire(_Builder(tree))
    return tree


class _Builder:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self._tree = tree
        self._rows: dict[int, int] = {}

    def node(self, kind: str, *inputs: Any) -> Any:
        node = self._tree.nodes.new(kind)
        column = 0
        for socket, value in zip(node.inputs, inputs, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                self._tree.links.new(value, socket)
                column = max(column, round(value.node.location.x / 200) + 1)
            else:
                socket.default_value = value
        self._rows[column] = self._rows.get(column, 0) + 1
        node.location = 200 * column, -190 * self._rows[column]
        return node

    def maths(self, operation: str, *inputs: Any) -> Any:
        node = self.node("ShaderNodeMath" if bpy.app.version >= (4, 5) else "CompositorNodeMath", *inputs)
        node.operation = operation
        return node.outputs[0]

    def channels(self, colour: Any) -> Any:
        return self.node("CompositorNodeSeparateColor", colour).outputs


def _wire(build: _Builder) -> None:
    given, maths = build.node("NodeGroupInput").outputs, build.maths
    mesh, world, whole, front, shadow, unshadowed = (
        build.channels(given[name]) for name in ("Meshes", "World", "Captures", "Front", "Shadow", "Unshadowed")
    )
    # Where the renderer found hair or a volume nearer than the captures, none of them is in front.
    in_front = maths("SUBTRACT", 1.0, maths("LESS_THAN", given["Mesh Depth"], given["Free Depth"]))
    front_share = maths("MULTIPLY", in_front, mesh[3])
    whole_share = maths("SUBTRACT", 1.0, mesh[3])
    mesh_share = maths("SUBTRACT", 1.0, maths("MULTIPLY", in_front, front[3]))
    world_share = maths("MULTIPLY", maths("SUBTRACT", 1.0, whole[3]), given["Show World"])
    colour = []
    for k in range(3):
        captures = maths("MULTIPLY_ADD", front[k], front_share, maths("MULTIPLY", whole[k], whole_share))
        rest = maths("MULTIPLY_ADD", mesh[k], mesh_share, maths("MULTIPLY", world[k], world_share))
        shadowable = maths("MAXIMUM", maths("SUBTRACT", captures, unshadowed[k]), 0.0)
        darkening = maths("MINIMUM", maths("SUBTRACT", shadow[k], 1.0), 0.0)
        colour.append(maths("MULTIPLY_ADD", shadowable, darkening, maths("ADD", captures, rest)))
    alpha = maths("MAXIMUM", maths("MULTIPLY_ADD", whole[3], whole_share, mesh[3]), given["Show World"])
    image = build.node("CompositorNodeCombineColor", *colour, alpha).outputs[0]
    build.node("NodeGroupOutput", image, alpha, maths("MINIMUM", given["Mesh Depth"], given["Capture Depth"]))
