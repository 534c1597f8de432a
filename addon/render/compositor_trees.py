"""Where a scene keeps its compositor nodes: in itself before 5.0, then in a node group, and from 5.3 in a stack."""

import bpy
from bpy.types import Node, NodeTree, Scene

_HAS_STACK = "compositor_effects" in Scene.bl_rna.properties
_OWN = "budgeted_gs_tree"


def trees(scene: Scene) -> list[NodeTree]:
    if _HAS_STACK:
        return [effect.node_group for effect in scene.compositor_effects if effect.node_group]
    tree = scene.compositing_node_group if bpy.app.version >= (5, 0) else scene.node_tree
    return [tree] if tree else []


def render_layers(tree: NodeTree) -> list[Node]:
    return [node for node in tree.nodes if node.type == "R_LAYERS"]


def new_render_layers(tree: NodeTree, scene: Scene, location: tuple[float, float] = (0, 0)) -> Node:
    node = tree.nodes.new("CompositorNodeRLayers")
    node.scene, node.location = scene, location
    return node


def sources(scene: Scene, view_layer: bpy.types.ViewLayer) -> list[Node]:
    """The Render Layers nodes through which the view layer enters the compositor. One is added if there is none."""
    if bpy.app.version < (5, 0):
        scene.use_nodes = True
    for tree in trees(scene):
        found = [node for node in render_layers(tree) if node.scene in {scene, None} and node.layer == view_layer.name]
        if found and tree.library is None:
            return found
    is_new = _HAS_STACK or not trees(scene)
    tree = _add_tree(scene) if is_new else trees(scene)[0]
    source = new_render_layers(tree, scene)
    source.layer = view_layer.name
    if is_new:
        tree.links.new(source.outputs["Image"], next(node for node in tree.nodes if node != source).inputs[0])
    return [source]


def remove_if_unused(scene: Scene, tree: NodeTree) -> None:
    """Undoes `_add_tree`, unless the artist has since built on it."""
    if tree.get(_OWN) and len(tree.nodes) == 2:
        if _HAS_STACK:
            scene.compositor_effects.remove(next(one for one in scene.compositor_effects if one.node_group == tree))
        if tree.users <= int(not _HAS_STACK):  # a copy of the scene may share it
            bpy.data.node_groups.remove(tree)


def _add_tree(scene: Scene) -> NodeTree:
    tree = bpy.data.node_groups.new("Captures", "CompositorNodeTree")
    tree[_OWN] = True
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    tree.nodes.new("NodeGroupOutput").location = 700, 0
    if _HAS_STACK:  # first, so that the artist's effects receive the captures as part of their input
        effect = scene.compositor_effects.new("Captures")
        effect.node_group, effect.enable_for_preview = tree, False
        if len(scene.compositor_effects) > 1:
            with bpy.context.temp_override(scene=scene):
                bpy.ops.scene.move_compositor_effect_to_index(name=effect.name, index=0)
    else:
        scene.compositing_node_group = tree
    return tree
