"""Times With Meshes beside the meshes alone, in Cycles, and keeps the pictures: a car, a chrome ball and a shelter.

Run it with a Python that has the bpy module, once `tools/test.py --only 4.5` has built the add-on and its backend:

    BUDGETED_GS_PYTHON=.venvs/backend/bin/python .venvs/bpy-4.5/bin/python benchmarks/meshes.py city -o shots
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("BLENDER_USER_RESOURCES", tempfile.mkdtemp())

import bpy
import props
from mathutils import Vector

Point = tuple[float, float, float]
ops = bpy.ops.budgeted_gs


class Shot(NamedTuple):
    eye: Point
    target: Point
    car: tuple[Point, float]  # where it stands, and its heading
    ball: Point
    shelter: tuple[Point, float]
    sun: Point  # toward it
    sky: Point


SHOTS = {
    "city": Shot(
        eye=(-23.6, -0.9, 2.0),
        target=(-36, 4.6, 1.7),
        car=((-31.6, -0.1, 1), 0.45),
        ball=(-29.6, 2.2, 1),
        shelter=((-32, 6.2, 1), 0),
        sun=(1, -2, 2.06),
        sky=(0.45, 0.65, 1.0),
    ),
    "garden": Shot(
        eye=(3.9, -46.2, 0.6),
        target=(9, -43.3, -0.2),
        car=((8.6, -41.6, 0), 4.9),
        ball=(7.9, -45.2, 0),
        shelter=((10.6, -44.6, 0), -1.3),
        sun=(-0.2, -0.8, 1),
        sky=(0.8, 0.85, 0.95),
    ),
}


def set_the_scene(name: str, folder: Path) -> None:
    scene, shot = bpy.context.scene, SHOTS[name]
    bpy.data.batch_remove(bpy.data.objects)
    if name == "city":
        ops.add_demo_city(filepath=str(folder / "city.ply"), splats=4_000_000)
    else:
        ops.import_capture(filepath=f"{os.environ['BUDGETED_GS_DATA']}/garden/garden.sog")
    scene.camera = bpy.data.objects.new("Shot", bpy.data.cameras.new("Shot"))
    scene.collection.objects.link(scene.camera)
    scene.camera.location, scene.camera.data.lens = shot.eye, 26
    scene.camera.rotation_euler = (Vector(shot.eye) - Vector(shot.target)).to_track_quat("Z", "Y").to_euler()
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*shot.sky, 1)
    added = props.add_car(*shot.car), props.add_chrome_ball(shot.ball), props.add_shelter(*shot.shelter)
    for obj in scene.objects:
        obj.select_set(obj in added)
    ops.drop_to_ground()
    ops.match_sun(points=(shot.sun, (0, 0, 0)))
    scene.render.engine = "CYCLES"


def seconds_to_render(path: Path) -> float:
    """With the car a little further on each time, so that its light has to be found again."""
    bpy.data.objects["Car"].location.x -= 0.05
    started, bpy.context.scene.render.filepath = time.perf_counter(), str(path)
    bpy.ops.render.render(write_still=True)
    return time.perf_counter() - started


def compare(folder: Path, height: int, samples: int) -> None:
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = height * 16 // 9, height, samples
    alone = seconds_to_render(folder / "meshes.png")
    ops.set_up_render(mode="ALONE")
    capture = min(seconds_to_render(folder / "capture.png") for _ in range(2))
    scene.render.engine, scene.cycles.samples = "CYCLES", 1
    ops.set_up_render(mode="MESHES")
    seconds_to_render(folder / "first.png")
    scene.cycles.samples = samples
    both = seconds_to_render(folder / "both.png")
    print(f"Meshes alone {alone:.1f} s, the capture alone {capture:.1f} s, With Meshes {both:.1f} s")
    print(f"It adds {(both - capture) / alone - 1:.0%} to the meshes' time, beyond drawing the capture", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shot", choices=SHOTS)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--samples", type=int, default=64)
    options = parser.parse_args()
    archive = str(next(Path(__file__).parents[1].glob("dist/budgeted_gs-*.zip")))
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    options.output.mkdir(parents=True, exist_ok=True)
    set_the_scene(options.shot, options.output.resolve())
    compare(options.output.resolve(), options.height, options.samples)
    sys.stdout.flush()
    os._exit(0)  # bpy 4.5 can hang in its exit handlers
