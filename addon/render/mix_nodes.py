"""The compositor group that puts meshes among captures.

With premultiplied colour, `mesh` the meshes' picture, `front` the part of the captures before them and `whole` all
of the captures:

    image = mix(whole * shadow, front, mesh.alpha) + (1 - front.alpha) * mesh + (1 - whole.alpha) * world

That is exact along soft edges and through gaps in foliage, where comparing two depth passes leaves a halo. The other
passes come from whichever is nearer. The group is built from single-channel maths, the only nodes that are the same
in every supported Blender.
"""

from typing import Any

import bpy

from ..nodes import Builder, new_group

GROUP = "Budgeted GS Join"
JOINED = {
    "Depth": ("Float", 1e10),
    "Mist": ("Float", 1.0),
    "Position": ("Vector", None),
    "Normal": ("Vector", None),
    "Object Index": ("Float", 0.0),
}
_CLEAR = "Color", (0, 0, 0, 0)
_INPUTS = {
    "Meshes": _CLEAR,
    "World": ("Color", (0, 0, 0, 1)),
    "Show World": ("Float", 1.0),
    "Captures": _CLEAR,
    "Front": _CLEAR,
    "Free Depth": ("Float", 0.0),
    "Shadow": ("Color", (1, 1, 1, 1)),
    **{f"{owner} {name}": socket for name, socket in JOINED.items() for owner in ("Mesh", "Capture")},
}
OUTPUTS = {"Image": "Color", "Alpha": "Float", **{name: kind for name, (kind, _) in JOINED.items()}}


def mix_group() -> bpy.types.NodeTree:
    if existing := bpy.data.node_groups.get((GROUP, None)):
        return existing
    build = Builder(new_group(GROUP, "CompositorNodeTree", _INPUTS, {**OUTPUTS, "Capture Matte": "Float"}))
    given = build.node("NodeGroupInput").outputs
    image, alpha, matte = _picture(build, given)
    build.node("NodeGroupOutput", image, alpha, *(_joined(build, given, name) for name in JOINED), matte)
    return build.tree


def _picture(build: Builder, given: Any) -> tuple[Any, Any, Any]:
    maths, names = build.maths, ("Meshes", "World", "Captures", "Front", "Shadow")
    mesh, world, whole, front, shadow = (build.node("CompositorNodeSeparateColor", given[n]).outputs for n in names)
    # Where the renderer found hair or a volume nearer than the captures, none of them is in front.
    in_front = maths("SUBTRACT", 1.0, maths("LESS_THAN", given["Mesh Depth"], given["Free Depth"]))
    front_share = maths("MULTIPLY", in_front, mesh[3])
    whole_share = maths("SUBTRACT", 1.0, mesh[3])
    mesh_share = maths("SUBTRACT", 1.0, maths("MULTIPLY", in_front, front[3]))
    world_share = maths("MULTIPLY", maths("SUBTRACT", 1.0, whole[3]), given["Show World"])
    colour = []
    for k in range(3):
        captures = maths("MULTIPLY", maths("MULTIPLY", whole[k], whole_share), shadow[k])
        captures = maths("MULTIPLY_ADD", front[k], front_share, captures)
        colour.append(
            maths("MULTIPLY_ADD", mesh[k], mesh_share, maths("MULTIPLY_ADD", world[k], world_share, captures))
        )
    matte = maths("MULTIPLY_ADD", front[3], front_share, maths("MULTIPLY", whole[3], whole_share))
    alpha = maths("MAXIMUM", maths("MULTIPLY_ADD", whole[3], whole_share, mesh[3]), given["Show World"])
    return build.output("CompositorNodeCombineColor", *colour, alpha), alpha, matte


def _joined(build: Builder, given: Any, name: str) -> Any:
    maths, pair = build.maths, (given[f"Mesh {name}"], given[f"Capture {name}"])
    if name in ("Depth", "Mist"):
        return maths("MINIMUM", *pair)
    is_capture = maths("LESS_THAN", given["Capture Depth"], given["Mesh Depth"])
    is_mesh = maths("SUBTRACT", 1.0, is_capture)

    def nearer(mesh: Any, capture: Any) -> Any:
        return maths("MULTIPLY_ADD", mesh, is_mesh, maths("MULTIPLY", capture, is_capture))

    if JOINED[name][0] == "Float":
        return nearer(*pair)
    meshes, captures = (build.node("ShaderNodeSeparateXYZ", socket).outputs for socket in pair)
    return build.output("ShaderNodeCombineXYZ", *map(nearer, meshes, captures))
