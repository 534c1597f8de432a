"""A scene's settings, as the backend takes them."""

import bpy

from budgeted_gs.service.payloads import Detail, RendererSettings


def renderer(scene: bpy.types.Scene) -> RendererSettings:
    settings = scene.budgeted_gs
    return {"rasterizer": settings.rasterizer, "memory": settings.target_memory_mb * 1_000_000 or None}


def viewport_detail(scene: bpy.types.Scene) -> Detail:
    settings = scene.budgeted_gs
    return {"c": settings.c, "max_splats": settings.max_splats or None, "filter": settings.filter.lower()}


def render_detail(scene: bpy.types.Scene) -> Detail:
    settings = scene.budgeted_gs
    if not settings.use_render_detail:
        return viewport_detail(scene)
    return {**viewport_detail(scene), "c": settings.render_c, "max_splats": settings.render_max_splats or None}


def world_colour(scene: bpy.types.Scene) -> tuple[float, ...]:
    """Linear light. A world made of textures has no one colour, so it gives its viewport colour."""
    world = scene.world
    if world is None:
        return 0.0, 0.0, 0.0
    uses_nodes = world.node_tree and (bpy.app.version >= (5, 0) or world.use_nodes)
    output = world.node_tree.get_output_node("ALL") if uses_nodes else None
    links = output.inputs["Surface"].links if output else ()
    if links and links[0].from_node.type == "BACKGROUND":
        colour, strength = links[0].from_node.inputs[:2]
        if not colour.is_linked:
            return tuple(channel * strength.default_value for channel in colour.default_value[:3])
    return tuple(world.color)
