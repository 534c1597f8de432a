"""What the tests that run inside Blender share. It needs only bpy and NumPy."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

ADDON = "bl_ext.user_default.budgeted_gs"
EEVEE = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
RED, GREEN, BLUE, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)
ops = bpy.ops.budgeted_gs


def module(name):
    return import_module(f"{ADDON}.{name}")


def install():
    archive = os.environ["BUDGETED_GS_EXTENSION"]
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    assert ADDON in sys.modules


def backend_python(code, *arguments):
    command = [os.environ["BUDGETED_GS_PYTHON"], "-I", "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_line(*arguments):
    return json.loads(
        backend_python("from budgeted_gs.cli import main; raise SystemExit(main())", *arguments, "--json")
    )


def write_city(path, splats, sh_degree=3):
    code = """
import sys
from budgeted_gs.demo.city import City
from budgeted_gs.formats.cameras import write_cameras
from budgeted_gs.formats.ply import write_ply
from pathlib import Path
city, path = City(int(sys.argv[2]), sh_degree=int(sys.argv[3])), Path(sys.argv[1])
write_ply(path, city.batches(), city.info)
write_cameras(path.with_suffix(".json"), city.camera_path(3, 320, 180))
"""
    backend_python(code, path, splats, sh_degree)
    return Path(path)


def write_splats(path, positions, size=0.05, colours=WHITE, opacity=0.99, doubles=False):
    """Round splats, or flat ones if `size` has three values."""
    names = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3".split()  # noqa: SIM905
    table = np.zeros((len(positions), len(names)), "<f8" if doubles else "<f4")
    table[:, :3], table[:, 3:6] = positions, (np.array(colours) - 0.5) / 0.28209479
    table[:, 6], table[:, 7:10], table[:, 10] = np.log(opacity / (1 - opacity)), np.log(size), 1
    properties = "".join(f"property {'double' if doubles else 'float'} {name}\n" for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(table)}\n{properties}end_header\n"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(header.encode() + table.tobytes())
    return Path(path)


def sheet(side=60, half=2.0, z=0.0):
    """Points on a level square."""
    x, y = np.mgrid[-half : half : side * 1j, -half : half : side * 1j].reshape(2, -1)
    return np.column_stack([x, y, np.full_like(x, z)])


def add_capture(path, **options):
    assert ops.import_capture(filepath=str(path), **{"upright": False, **options}) == {"FINISHED"}
    return bpy.context.view_layer.objects.active


def add_sheet(path, colours=GREEN, z=0.0, opacity=0.99, **options):
    return add_capture(write_splats(path, sheet(z=z), (0.06, 0.06, 0.001), colours, opacity), **options)


def add_camera(location=(0, 0, 5), target=(0, 0, 0), **lens):
    scene = bpy.context.scene
    camera = scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(camera)
    camera.location = location
    camera.rotation_euler = (Vector(location) - Vector(target)).to_track_quat("Z", "Y").to_euler()
    for name, value in lens.items():
        setattr(camera.data, name, value)
    bpy.context.view_layer.update()
    return camera


def add_glowing_square(location, half, colour):
    mesh = bpy.data.meshes.new("Square")
    mesh.from_pydata([(-half, -half, 0), (half, -half, 0), (half, half, 0), (-half, half, 0)], [], [(0, 1, 2, 3)])
    material = bpy.data.materials.new("Glow")
    material.diffuse_color = (*colour, 1)
    nodes = node_tree(material).nodes
    glow = nodes.new("ShaderNodeEmission")
    glow.inputs["Color"].default_value = (*colour, 1)
    material.node_tree.links.new(glow.outputs[0], nodes["Material Output"].inputs["Surface"])
    mesh.materials.append(material)
    square = bpy.data.objects.new("Square", mesh)
    square.location = location
    bpy.context.scene.collection.objects.link(square)
    return square


def node_tree(owner):
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    return owner.node_tree


def render_layers_node():
    return module("render.compositor_trees").sources(bpy.context.scene, bpy.context.view_layer)[0]


def set_world(colour):
    world = bpy.context.scene.world = bpy.data.worlds.new("World")
    node_tree(world).nodes["Background"].inputs["Color"].default_value = (*colour, 1)


def empty_scene(engine="BUDGETED_GS"):
    """Unlike opening a file, this keeps the workers warm."""
    old = list(bpy.data.scenes)
    scene = bpy.context.window.scene = bpy.data.scenes.new("Test")
    kinds = bpy.data.objects, bpy.data.meshes, bpy.data.collections, bpy.data.node_groups, bpy.data.libraries
    kinds += bpy.data.materials, bpy.data.worlds
    bpy.data.batch_remove([*old, *(block for kind in kinds for block in kind)])
    scene.render.engine, scene.view_settings.view_transform = engine, "Standard"
    scene.render.resolution_x, scene.render.resolution_y, scene.render.dither_intensity = 160, 120, 0
    scene.cycles.samples, scene.cycles.use_denoising, scene.eevee.taa_render_samples = 16, False, 4
    return scene


def read_image(path):
    """(height, width, 4), top row first: linear from an EXR, as stored from a PNG."""
    image = bpy.data.images.load(str(path))
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.reshape(-1))
    bpy.data.images.remove(image)
    return pixels[::-1]


def render(file_format="OPEN_EXR"):
    settings = bpy.context.scene.render
    settings.image_settings.file_format, settings.image_settings.color_mode = file_format, "RGBA"
    settings.filepath = f"{bpy.app.tempdir}/frame{settings.file_extension}"
    Path(settings.filepath).unlink(missing_ok=True)
    bpy.ops.render.render(write_still=True)
    return read_image(settings.filepath)


def render_passes():
    """The channels of a multilayer EXR, by their names less the view layer's."""
    settings = bpy.context.scene.render
    if bpy.app.version >= (5, 0):
        settings.image_settings.media_type = "MULTI_LAYER_IMAGE"
    settings.image_settings.file_format, settings.filepath = "OPEN_EXR_MULTILAYER", f"{bpy.app.tempdir}/passes.exr"
    bpy.ops.render.render(write_still=True)
    if bpy.app.version >= (5, 0):
        settings.image_settings.media_type = "IMAGE"
    code = """
import sys, numpy, OpenEXR
parts = OpenEXR.File(sys.argv[1], separate_channels=True).parts
numpy.savez(sys.argv[1], **{name: one.pixels.astype("f4") for part in parts for name, one in part.channels.items()})
"""
    backend_python(code, settings.filepath)
    with np.load(f"{settings.filepath}.npz") as channels:
        prefix = f"{bpy.context.view_layer.name}."
        return {name.removeprefix(prefix).replace("IndexOB", "Object Index"): channels[name] for name in channels}


def psnr(a, b):
    return -10 * np.log10(np.mean((a[..., :3].clip(0, 1) - b[..., :3].clip(0, 1)) ** 2) + 1e-12)


def centroid(weights):
    """(x, y) in pixels from the top left corner."""
    rows, columns = np.indices(weights.shape) + 0.5
    assert weights.sum() > 0, "nothing was drawn"
    return np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()


def pixel_of(point):
    """Where Blender's own camera puts a point."""
    scene = bpy.context.scene
    x, y, _ = world_to_camera_view(scene, scene.camera, Vector(point))
    return np.array([x * scene.render.resolution_x, (1 - y) * scene.render.resolution_y])


def colour_at(image, point):
    x, y = pixel_of(point).astype(int)
    return image[y, x]


def workers():
    backend = module("session").backend()
    return [
        pid for worker in (backend.drawing, backend.errands, backend.building, backend.exporting) if (pid := worker.pid)
    ]


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
