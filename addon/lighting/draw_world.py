"""Run by `world_panorama` in a Blender of its own. Its arguments are a .blend, a world in it, a frame and an EXR."""

import math
import os
import sys
from pathlib import Path

import bpy

_WIDTH, _SAMPLES = 1024, 16  # enough to catch a sun's disc


def main(source: str, name: str, frame: str, output: str) -> None:
    scene = bpy.context.scene
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.worlds])
    with bpy.data.libraries.load(source) as (_, loaded):
        loaded.worlds = [name]
    scene.world = loaded.worlds[0]
    for tree in scene.world.node_tree, *bpy.data.node_groups:
        _see_as_a_surface_does(tree)
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(scene.camera)
    scene.camera.rotation_euler = math.pi / 2, 0, -math.pi / 2
    scene.camera.data.type, scene.camera.data.panorama_type = "PANO", "EQUIRECTANGULAR"
    render = scene.render
    render.engine, render.resolution_x, render.resolution_y = "CYCLES", _WIDTH, _WIDTH // 2
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.use_adaptive_sampling = _SAMPLES, False, False
    scene.world.cycles.sampling_method, scene.world.cycles_visibility.camera = "NONE", True
    render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGB"
    render.filepath = f"{output}.partial.exr"
    scene.frame_set(int(frame))
    bpy.ops.render.render(write_still=True)
    Path(render.filepath).replace(output)


def _see_as_a_surface_does(tree: bpy.types.NodeTree) -> None:
    """A world may show the camera one thing, and light the scene with another."""
    for link in [link for link in tree.links if link.from_node.type == "LIGHT_PATH"]:
        if link.from_socket.name in {"Is Camera Ray", "Is Diffuse Ray"}:
            value = tree.nodes.new("ShaderNodeValue").outputs[0]
            value.default_value = link.from_socket.name == "Is Diffuse Ray"
            tree.links.new(value, link.to_socket)


if __name__ == "__main__":
    main(*sys.argv[-4:])
    os._exit(0)  # the Python module can hang on its way out
