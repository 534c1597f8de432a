"""The demo's steps, which are also an example of scripting the add-on. `demo.py` runs this with the bpy module."""

import os
import sys
import traceback
from importlib import import_module
from pathlib import Path

import bpy


def main(archive: str, folder: Path, splats: int, frames: int) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    if import_module("bl_ext.user_default.budgeted_gs.session").backend_python() is None:
        print("Setting up the backend and compiling its kernels, which takes a few minutes the first time", flush=True)
        bpy.context.preferences.system.use_online_access = True
        bpy.ops.budgeted_gs.install_backend()

    print("Making and importing the city", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    bpy.ops.budgeted_gs.add_demo_city(filepath=str(folder / f"city-{splats}.ply"), splats=splats, frames=frames)
    bpy.ops.budgeted_gs.set_up_render(mode="ALONE")
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = 0.36, 0.53, 0.82
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*scene.world.color, 1)
    scene.render.filepath = "//frames/"
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "city.blend"))

    bpy.ops.render.render(animation=True)
    print("Exporting tiers", flush=True)
    bpy.ops.budgeted_gs.export_tiers(directory=str(folder / "tiers"), quality="quick", overwrite=True)
    print(f"\nThe frames, the tiers and city.blend are in {folder}\nTo open it, first install {archive} in Blender.")


if __name__ == "__main__":
    status = 0
    try:
        main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)  # bpy 4.5 can hang in its exit handlers
