"""Rendering captures with EEVEE or Cycles meshes.

Blender gives a scene one engine, so the captures are drawn by a helper scene that has the artist's as its background
set. A second helper, in Cycles, catches the meshes' shadows on proxy meshes. A node group joins them, spliced in
straight after the artist's Render Layers nodes.
"""

from typing import Any

import bpy
from bpy.types import Node, NodeTree, Scene

from . import compositor_trees
from .compositor_trees import new_render_layers
from .mix_nodes import OUTPUTS, mix_group
from .occluders import proxies

ENGINE = "BUDGETED_GS"
_MARK = "budgeted_gs_mix"
_SHADOW_SAMPLES = 32


def is_set_up(scene: Scene) -> bool:
    return bool(_mix_nodes(scene))


def set_up(scene: Scene, view_layer: bpy.types.ViewLayer) -> None:
    """Also brings an earlier set-up up to date."""
    take_down(scene)
    scene.budgeted_gs.show_world = not scene.render.film_transparent
    scene.render.film_transparent = scene.render.use_compositing = True
    view_layer.use_pass_z = view_layer.use_pass_environment = True
    sources = compositor_trees.sources(scene, view_layer)
    tree = sources[0].id_data
    corner = min(node.location.x for node in sources), min(node.location.y for node in tree.nodes)
    layer = new_render_layers(tree, _helper(scene, "CAPTURES", ENGINE), (corner[0], corner[1] - 450))
    feeds = {"Captures": layer.outputs["Image"], "Capture Depth": layer.outputs["Depth"]}
    feeds |= {name: layer.outputs[name] for name in ("Front", "Free Depth", "Unshadowed")}
    if proxies(scene) and hasattr(scene, "cycles"):
        catcher = new_render_layers(tree, _shadow_scene(scene), (corner[0], corner[1] - 850))
        feeds["Shadow"] = catcher.outputs["Shadow Catcher"]
    for source in sources:
        _splice(tree, source, feeds)
    keep_in_step(scene)


def take_down(scene: Scene) -> None:
    mixes = _mix_nodes(scene)
    if not mixes:
        return
    tree = mixes[0].id_data
    for mix in mixes:
        for feed in mix.inputs["Meshes"].links:
            _reroute(tree, mix, feed.from_node)
        tree.nodes.remove(mix)
    for node, helper in _helpers(scene):
        node.id_data.nodes.remove(node)
        if helper.background_set in {scene, None}:  # a copy of a scene shares the original's helpers
            bpy.data.batch_remove([*helper.collection.objects, helper])
    scene.render.film_transparent = not scene.budgeted_gs.show_world
    compositor_trees.remove_if_unused(scene, tree)


def keep_in_step(scene: Scene, *_: Any) -> None:
    """Hands the artist's settings on to the helper scenes. Only what differs is written, as a write causes updates."""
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
            if helper.budgeted_gs.role == "SHADOWS" and hasattr(scene, "cycles"):
                _copy(scene.cycles, helper.cycles, "device", "use_denoising")


def assign(target: Any, **values: Any) -> None:
    for name, value in values.items():
        if getattr(target, name) != value:
            setattr(target, name, value)


def _copy(source: Any, target: Any, *names: str) -> None:
    assign(target, **{name: getattr(source, name) for name in names})


def _mix_nodes(scene: Scene) -> list[Node]:
    return [node for tree in compositor_trees.trees(scene.original) for node in tree.nodes if node.get(_MARK)]


def _helpers(scene: Scene) -> list[tuple[Node, Scene]]:
    nodes = [node for tree in compositor_trees.trees(scene) for node in compositor_trees.render_layers(tree)]
    return [(node, node.scene) for node in nodes if node.scene and node.scene.budgeted_gs.role != "NONE"]


def _helper(scene: Scene, role: str, engine: str) -> Scene:
    helper = bpy.data.scenes.new(f"{scene.name} {role.title()}")
    helper.budgeted_gs.role = role
    helper.render.engine, helper.render.film_transparent, helper.background_set = engine, True, scene
    helper.view_layers[0].use_pass_z = True
    return helper


def _shadow_scene(scene: Scene) -> Scene:
    helper = _helper(scene, "SHADOWS", "CYCLES")
    helper.cycles.samples, helper.cycles.max_bounces = min(scene.cycles.samples, _SHADOW_SAMPLES), 1
    helper.view_layers[0].cycles.use_pass_shadow_catcher = True
    helper.view_layers[0].update_render_passes()
    for proxy in proxies(scene):
        catcher = bpy.data.objects.new(f"{proxy.name} Shadows", proxy.data)
        catcher.parent, catcher.is_shadow_catcher = proxy, True
        catcher.visible_shadow = False  # the capture has its own shadows already
        helper.collection.objects.link(catcher)
    return helper


def _splice(tree: NodeTree, source: Node, feeds: dict[str, Any]) -> None:
    mix = tree.nodes.new("CompositorNodeGroup")
    mix.node_tree, mix[_MARK], mix.width = mix_group(), True, 170
    mix.location = source.location.x + 320, feeds["Captures"].node.location.y
    _reroute(tree, source, mix)
    world = next(socket for socket in source.outputs if socket.name in {"Env", "Environment"})
    own = {"Meshes": source.outputs["Image"], "Mesh Depth": source.outputs["Depth"], "World": world}
    for name, socket in (own | feeds).items():
        tree.links.new(socket, mix.inputs[name])


def _reroute(tree: NodeTree, old: Node, new: Node) -> None:
    for name in OUTPUTS:
        for target in [link.to_socket for link in old.outputs[name].links] if name in old.outputs else ():
            tree.links.new(new.outputs[name], target)


def _after_frame_change(scene: Scene, *_: Any) -> None:
    """Markers switch cameras."""
    if is_set_up(scene):
        for _node, helper in _helpers(scene):
            assign(helper, camera=scene.camera)


HANDLERS = (("render_init", keep_in_step), ("frame_change_post", _after_frame_change))
