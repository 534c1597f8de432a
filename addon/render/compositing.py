"""Rendering captures with EEVEE or Cycles meshes.

Blender gives a scene one engine, so the captures are drawn by a helper scene that has the artist's as its background
set. A node group joins them, spliced in straight after the artist's Render Layers nodes.
"""

from typing import Any

import bpy
from bpy.types import Node, NodeTree, Scene

from ..lighting import rig
from ..nodes import assign
from . import compositor_trees, passes
from .compositor_trees import new_render_layers
from .mix_nodes import JOINED, OUTPUTS, mix_group

ENGINE = "BUDGETED_GS"
_MARK, _VERSION = "budgeted_gs_mix", 2  # 0.1.0 marked its nodes with True
_SWITCHED_ON = "budgeted_gs_switched_on"  # places in `_switches`, to put back


def is_set_up(scene: Scene) -> bool:
    return bool(_mix_nodes(scene))


def is_joining(scene: Scene) -> bool:
    """Whether a render would put the captures among another engine's meshes."""
    composites = scene.render.use_compositing and (bpy.app.version >= (5, 0) or scene.use_nodes)
    return composites and scene.render.engine != ENGINE and not scene.budgeted_gs.use_native and is_set_up(scene)


def layer_of(scene: Scene) -> bpy.types.ViewLayer:
    """The view layer that the captures join."""
    sources = (link.from_node for mix in _mix_nodes(scene) for link in mix.inputs["Meshes"].links)
    name = next((node.layer for node in sources if node.type == "R_LAYERS"), "")
    return scene.view_layers.get(name) or scene.view_layers[0]


def set_up(scene: Scene, view_layer: bpy.types.ViewLayer) -> None:
    """Also brings an earlier set-up up to date."""
    take_down(scene)
    scene.budgeted_gs.show_world = not scene.render.film_transparent
    switched_on = [
        index for index, (owner, name) in enumerate(_switches(scene, view_layer)) if not getattr(owner, name)
    ]
    for owner, name in _switches(scene, view_layer):
        setattr(owner, name, True)
    sources = compositor_trees.sources(scene, view_layer)
    tree = sources[0].id_data
    corner = min(node.location.x for node in sources), min(node.location.y for node in tree.nodes)
    layer = new_render_layers(tree, _helper(scene), (corner[0], corner[1] - 450))
    for source in sources:
        _splice(tree, source, layer)[_SWITCHED_ON] = switched_on
    keep_in_step(scene)


def take_down(scene: Scene) -> None:
    mixes = _mix_nodes(scene)
    if not mixes:
        return
    tree, groups = mixes[0].id_data, {mix.node_tree for mix in mixes}
    switches, switched_on = _switches(scene, layer_of(scene)), list(mixes[0].get(_SWITCHED_ON, ()))
    for mix in mixes:
        for feed in mix.inputs["Meshes"].links:
            _reroute(tree, mix, feed.from_node)
        tree.nodes.remove(mix)
    for node, helper in _helpers(scene):
        node.id_data.nodes.remove(node)
        if not any(helper == used for other in bpy.data.scenes for _, used in _helpers(other)):  # a copy shares it
            bpy.data.batch_remove([*helper.collection.objects, helper])
    for owner, name in (switches[index] for index in switched_on):
        setattr(owner, name, False)
    scene.render.film_transparent = not scene.budgeted_gs.show_world
    compositor_trees.remove_if_unused(scene, tree)
    bpy.data.batch_remove([group for group in groups if group and not group.users])
    rig.take_out(scene)


def keep_in_step(scene: Scene, *_: Any) -> None:
    """Hands the artist's settings on to the helper scene."""
    if is_joining(scene) and scene.is_editable and scene.budgeted_gs.use_capture_light:
        rig.put_in(scene)
    for mix in _mix_nodes(scene):
        assign(mix, mute=scene.render.engine == ENGINE or scene.budgeted_gs.use_native)
        assign(mix.inputs["Show World"], default_value=float(scene.budgeted_gs.show_world))
        for node, helper in _helpers(scene):
            assign(node, mute=mix.mute)
            assign(helper, background_set=scene, camera=scene.camera, world=scene.world)
            _copy(scene.render, helper.render, "fps", "fps_base", "frame_map_old", "frame_map_new", "use_motion_blur")
            _copy(scene.render, helper.render, "motion_blur_shutter", "motion_blur_position")
            _copy(scene.render, helper.render, "resolution_x", "resolution_y", "resolution_percentage")
            _copy(scene.render, helper.render, "pixel_aspect_x", "pixel_aspect_y")
            _copy_passes(layer_of(scene), helper.view_layers[0], scene.budgeted_gs.use_masks)
            for link in mix.inputs["Meshes"].links:
                _link_passes(mix, {"Mesh": link.from_node, "Capture": node})


def _copy_passes(source: bpy.types.ViewLayer, target: bpy.types.ViewLayer, has_masks: bool) -> None:
    if has_masks or any(getattr(source, name) != getattr(target, name) for name in passes.SWITCHES.values()):
        _copy(source, target, *passes.SWITCHES.values())
        target.update_render_passes()


def _link_passes(mix: Node, layers: dict[str, Node]) -> None:
    """The artist may turn one on at any time."""
    for name in JOINED:
        for owner, layer in layers.items():
            socket, target = _output(layer, name), mix.inputs.get(f"{owner} {name}")
            if socket and socket.enabled and target and not target.is_linked:
                mix.id_data.links.new(socket, target)


def _output(node: Node, name: str) -> Any:
    return next((socket for socket in node.outputs if socket.name in {name, passes.blenders_name(name)}), None)


def _copy(source: Any, target: Any, *names: str) -> None:
    assign(target, **{name: getattr(source, name) for name in names})


def _mix_nodes(scene: Scene) -> list[Node]:
    return [node for tree in compositor_trees.trees(scene.original) for node in tree.nodes if node.get(_MARK)]


def _helpers(scene: Scene) -> list[tuple[Node, Scene]]:
    nodes = [node for tree in compositor_trees.trees(scene) for node in compositor_trees.render_layers(tree)]
    return [(node, node.scene) for node in nodes if node.scene and node.scene.budgeted_gs.role != "NONE"]


def _switches(scene: Scene, view_layer: bpy.types.ViewLayer) -> list[tuple[Any, str]]:
    """Those that a set-up needs on. The interface is locked since light is filled in from the render's own thread."""
    on_render = [(scene.render, name) for name in ("film_transparent", "use_compositing", "use_lock_interface")]
    return [*on_render, (view_layer, "use_pass_z"), (view_layer, "use_pass_environment")]


def _helper(scene: Scene) -> Scene:
    helper = bpy.data.scenes.new(f"{scene.name} Captures")
    helper.budgeted_gs.role = "CAPTURES"
    helper.render.engine, helper.render.film_transparent, helper.background_set = ENGINE, True, scene
    helper.view_layers[0].use_pass_z = True
    return helper


def _splice(tree: NodeTree, source: Node, layer: Node) -> Node:
    mix = tree.nodes.new("CompositorNodeGroup")
    mix.node_tree, mix[_MARK], mix.width = mix_group(), _VERSION, 170
    mix.location = source.location.x + 320, layer.location.y
    _reroute(tree, source, mix)
    world = next(socket for socket in source.outputs if socket.name in {"Env", "Environment"})
    feeds = {"Meshes": source.outputs["Image"], "World": world, "Captures": layer.outputs["Image"]}
    feeds |= {name: layer.outputs[name] for name in ("Front", "Free Depth", "Shadow")}
    for name, socket in feeds.items():
        tree.links.new(socket, mix.inputs[name])
    return mix


def _reroute(tree: NodeTree, old: Node, new: Node) -> None:
    for name in OUTPUTS:
        if (socket := _output(old, name)) and (replacement := _output(new, name)):
            for target in [link.to_socket for link in socket.links]:
                tree.links.new(replacement, target)


def _upgrade(*_: Any) -> None:
    """Of a set-up from 0.1.0. Its meshes stay lit as they were, and cast shadows only if they did."""
    for scene in [scene for scene in bpy.data.scenes if scene.is_editable and scene.budgeted_gs.role == "NONE"]:
        if any(mix[_MARK] != _VERSION and mix.id_data.is_editable for mix in _mix_nodes(scene)):
            had_shadows = any(helper.budgeted_gs.role == "SHADOWS" for _, helper in _helpers(scene))
            scene.budgeted_gs.use_capture_light, scene.budgeted_gs.shadow_strength = False, float(had_shadows)
            set_up(scene, layer_of(scene))


def _after_frame_change(scene: Scene, *_: Any) -> None:
    """Markers switch cameras."""
    if is_set_up(scene):
        for _node, helper in _helpers(scene):
            assign(helper, camera=scene.camera)


HANDLERS = (("render_init", keep_in_step), ("frame_change_post", _after_frame_change), ("load_post", _upgrade))
