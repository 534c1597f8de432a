"""Times the add-on in a real Blender at 1080p: import, the viewport, Render Animation and export.

Run it with the Python that has the backend, where `tools/test.py --only window` works.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from budgeted_gs.demo.city import City
from budgeted_gs.export.choices import PRESETS
from budgeted_gs.formats.cameras import read_cameras, write_cameras
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.progress import silent
from budgeted_gs.service import calls
from budgeted_gs.service.backend import Backend
from budgeted_gs.service.client import Worker
from budgeted_gs.service.library import Placement, Recipe
from budgeted_gs.service.payloads import plain_camera
from budgeted_gs.service.previews import ViewportView
from budgeted_gs.tree.shelf import cache_dir

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tools"), str(ROOT / "tests")]

import build_extension  # noqa: E402
from bootstrap import debian  # noqa: E402

from blender.window.launch import install, run_in_window  # noqa: E402

_WINDOW = 1920, 1160  # leaves a maximised viewport 1080 pixels high, or a little more
_ROUNDS = 3
_STEPS = Path(__file__).with_name("blender_speed_steps.py")
_IN_BACKGROUND = "-b", "--python-exit-code", "1", "--python", _STEPS


def first_frame(capture: Path, cameras: Path) -> float:
    """With the tree and the kernels cached, as when a .blend is reopened."""
    started, backend = time.perf_counter(), Backend(sys.executable)
    renderer = {"rasterizer": "auto", "memory": None}
    backend.wake(renderer)
    placement = Placement(Recipe(str(capture)))
    instance = placement.instance(backend.library.require(placement.recipe, silent)["tree"])
    backend.previews.draw_now(
        ViewportView(plain_camera(read_cameras(cameras)[0]), [instance], renderer, c=1.0), coarseness=2.0
    )
    backend.close()
    return time.perf_counter() - started


def set_up(capture: Path, folder: Path) -> tuple[Any, dict[str, str]]:
    """A Blender program, and the environment in which it has the add-on and an empty cache."""
    program = debian.window_blender()
    if program is None:
        sys.exit("This needs Xvfb and a Blender program: see docs/architecture.md")
    os.environ["BUDGETED_GS_PYTHON"] = sys.executable
    Worker(sys.executable).call(calls.CompileKernels())
    environment = install(program, str(build_extension.build()), folder)
    return program, environment | {"CAPTURE": str(capture), "FIGURES": str(folder / "figures.json")}


def measure_export(capture: Path, preset: str, folder: Path) -> dict[str, Any]:
    program, environment = set_up(capture, folder)
    environment |= {"PRESET": preset, "BUDGETED_GS_CACHE": str(cache_dir())}
    subprocess.run([program, *_IN_BACKGROUND], env=environment, capture_output=True, check=True)
    return {f"A 10% tier, {preset}, s": json.loads((folder / "figures.json").read_text())}


def measure(capture: Path, cameras: Path, folder: Path) -> dict[str, Any]:
    program, environment = set_up(capture, folder)
    os.environ["BUDGETED_GS_CACHE"], environment["CAMERAS"] = environment["BUDGETED_GS_CACHE"], str(cameras)
    failures, log = run_in_window(program, environment, folder, {"viewport": _STEPS}, _WINDOW, timeout=3600)
    if failures.get("viewport", log):
        sys.exit(failures.get("viewport", log))
    figures = json.loads((folder / "figures.json").read_text())

    figures["Worker start to first frame, s"] = min(first_frame(capture, cameras) for _ in range(_ROUNDS))

    def output_of(*command: object) -> str:
        return subprocess.run([*map(str, command)], env=environment, capture_output=True, text=True, check=True).stdout

    through_blender, command_line = [], []
    program_path = Path(sys.executable).with_name("budgeted-gs")
    for _ in range(_ROUNDS):  # in turns, so that both meet the same noise
        output_of(program, *_IN_BACKGROUND)
        through_blender.append(json.loads((folder / "figures.json").read_text()))
        rendered = output_of(program_path, "render", capture, "--cameras", cameras, "-o", folder / "frames", "--json")
        command_line.append([frame["ms"] for frame in json.loads(rendered)["frames"]])
    ours, theirs = (statistics.mean(list(map(min, *rounds))[1:]) for rounds in (through_blender, command_line))
    return figures | {
        "Render Animation, ms a frame": ours,
        "Command line, ms a frame": theirs,
        "Render Animation / command line": ours / theirs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", nargs="?", type=Path, help="default: the demo city")
    parser.add_argument("--cameras", type=Path, help="a camera file for the capture")
    parser.add_argument("--splats", type=int, default=4_000_000, help="of the demo city")
    parser.add_argument("--export", choices=PRESETS, help="time only a 10%% tier, with this preset")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not options.export and bool(options.capture) != bool(options.cameras):
        parser.error("give a capture and its --cameras together")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        capture = options.capture.resolve() if options.capture else folder / "city.ply"
        views = read_cameras(options.cameras)[:9] if options.cameras else []
        if not options.capture:
            city = City(options.splats)
            write_ply(capture, city.batches(), city.info)
            views = city.camera_path(9)
        if options.export:
            figures = measure_export(capture, options.export, folder)
        else:
            write_cameras(folder / "cameras.json", [view.resized(1920, 1080) for view in views])
            figures = measure(capture, folder / "cameras.json", folder)
    table = "\n".join(f"{name:<52}{value:>10.2f}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else table)


if __name__ == "__main__":
    main()
