"""Putting the captures' light into a world: one node before each output, which leaves the artist's own nodes alone."""

from typing import Any

import bpy
from bpy.types import Node, NodeSocket, NodeTree, Scene, World

from ..nodes import Builder, assign, new_tree, tree_of
from . import shaders
from .fingerprint import fingerprint

_MARK, _OWN_RESOLUTION = "budgeted_gs_light", "budgeted_gs_sampling"
_RESOLUTION = 1024


def splice(scene: Scene) -> None:
    """It does nothing if that has been done."""
    if not (scene.world and scene.world.is_editable and tree_of(scene.world)):
        scene.budgeted_gs.replaced_world, scene.world = scene.world, _editable_copy(scene.world)
    tree = scene.world.node_tree
    for output in [node for node in tree.nodes if node.type == "OUTPUT_WORLD"]:
        surface = output.inputs["Surface"]
        if surface.links and surface.links[0].from_node.get(_MARK):
            assign(surface.links[0].from_node, node_tree=shaders.world_group())  # an appended world brings its own
            continue
        node = tree.nodes.new("ShaderNodeGroup")
        node.node_tree, node[_MARK] = shaders.world_group(), True
        node.location = output.location.x, output.location.y - 150
        for link in surface.links:
            tree.links.new(link.from_socket, node.inputs[0])
        tree.links.new(node.outputs[0], surface)


def take_out(scene: Scene, keep: set[World]) -> None:
    """Of every world but those to `keep`, since the artist may have changed worlds."""
    for world in bpy.data.worlds:
        if world not in keep and world.is_editable and world.node_tree:
            for node in our_nodes(world.node_tree):
                _bypass(world.node_tree, node)
    # A copy that the artist has worked on is theirs now.
    copy = scene.world
    as_made = copy.pop(_MARK, None) if copy and copy.is_editable else None
    if as_made and as_made == fingerprint(copy.node_tree):
        scene.world = scene.budgeted_gs.replaced_world
        if not copy.users:
            bpy.data.worlds.remove(copy)
    scene.budgeted_gs.replaced_world = None


def limit_sampling(world: World) -> None:
    """Left to itself, Cycles evaluates any world with a texture in eight million directions before each frame. It then
    also aims rays at it, which a world of one colour is better off without."""
    if not hasattr(world, "cycles") or not (world.cycles.sampling_method == "AUTOMATIC" or _OWN_RESOLUTION in world):
        return
    if world.cycles.sampling_method != (method := "MANUAL" if plain_colour(world) is None else "NONE"):
        world[_OWN_RESOLUTION] = world.get(_OWN_RESOLUTION, world.cycles.sample_map_resolution)
        world.cycles.sampling_method, world.cycles.sample_map_resolution = method, _RESOLUTION
        world.update_tag()


def restore_sampling() -> None:
    for world in bpy.data.worlds:
        if world.is_editable and (resolution := world.pop(_OWN_RESOLUTION, None)):
            world.cycles.sampling_method, world.cycles.sample_map_resolution = "AUTOMATIC", resolution
            world.update_tag()


def our_nodes(tree: NodeTree) -> list[Node]:
    return [node for node in tree.nodes if node.get(_MARK)]


def own_shader(world: World) -> NodeSocket | None:
    """What the artist's nodes give to the world's output."""
    output = tree.get_output_node("CYCLES") if (tree := tree_of(world)) else None
    links = output.inputs["Surface"].links if output else ()
    while links and links[0].from_node.get(_MARK):
        links = links[0].from_node.inputs[0].links
    return links[0].from_socket if links else None


def plain_colour(world: World | None) -> tuple[float, ...] | None:
    """Its linear light, or None if it has textures."""
    if world is None or not tree_of(world):
        return tuple(world.color) if world else (0.0, 0.0, 0.0)
    if not (shader := own_shader(world)):
        return 0.0, 0.0, 0.0
    if shader.node.type != "BACKGROUND" or any(socket.is_linked for socket in shader.node.inputs):
        return None
    colour, strength = shader.node.inputs[:2]
    return tuple(channel * strength.default_value for channel in colour.default_value[:3])


def _editable_copy(world: World | None) -> World:
    """For a world that is linked from another file, has no nodes or is missing."""
    if world and tree_of(world):
        copy = world.copy()
    else:
        build = Builder(new_tree(copy := bpy.data.worlds.new("World")))
        colour: Any = plain_colour(world)
        build.node("ShaderNodeOutputWorld", build.output("ShaderNodeBackground", (*colour, 1)))
    for node in our_nodes(copy.node_tree):  # those of the file that it came from
        _bypass(copy.node_tree, node)
    copy[_MARK] = fingerprint(copy.node_tree)
    return copy


def _bypass(tree: NodeTree, node: Node) -> None:
    for source in [link.from_socket for socket in node.inputs for link in socket.links]:
        for target in [link.to_socket for link in node.outputs[0].links]:
            tree.links.new(source, target)
    tree.nodes.remove(node)
