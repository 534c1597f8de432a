"""Times every feature through Python, the command line and Blender, beside splat-transform, with peak memory.

The whole matrix takes hours on two cores and needs 40 GB of disk; --scenes and --only pick from it.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import COMMAND, Run, as_ply, heading, row, timed, views

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, load_tree
from budgeted_gs.demo.city import City
from budgeted_gs.export import ExportOptions, export_tiers
from budgeted_gs.export.options import PRESETS
from budgeted_gs.formats.cameras import write_cameras
from budgeted_gs.render.selftest import warm_up

SIZES = {"100k": 100_000, "4M": 4_000_000, "40M": 40_000_000}
SCENES = ["aerial", *(f"{size}-sh{degree}" for size in SIZES for degree in (0, 3))]
DETAILS = {"every splat": (0, None), "c = 1": (1, None), "250k": (1, 250_000)}
TARGETS = """Targets on aerial and two cores: every splat at 25x the peer; 250k splats in 80 ms; the tree in a
tenth of the CPU time of the peer's 25% tier; --help in 0.2 s; a first frame in 1.5 s; 4 ms of Blender's
main thread a redraw; Render Animation within 1.25x of the command line."""


@dataclass
class Scene:
    name: str
    ply: Path
    paths: dict[str, list[Camera]]
    folder: Path
    peer: str | None

    def report(self, work: str, through: str, seconds: float, run: Run | None = None, beside: str = "") -> None:
        time_text = f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
        row(self.name, work, through, time_text, f"{run.peak_mb:.0f} MB" if run else "", beside)

    def cameras_file(self, cameras: Sequence[Camera]) -> Path:
        write_cameras(self.folder / "cameras.json", cameras)
        return self.folder / "cameras.json"


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def build(scene: Scene) -> None:
    run, beside = timed(*COMMAND, "build", scene.ply, "-o", scene.folder / "tree.factree"), ""
    (scene.folder / "tree.factree").unlink()
    if scene.peer:
        peer = timed(scene.peer, "-w", "-q", "-g", "cpu", scene.ply, "--decimate", "25%", scene.folder / "peer.ply")
        scene.report("25% tier", "splat-transform", peer.seconds, peer, f"{peer.cpu_seconds:.1f} CPU s")
        beside = f", {peer.cpu_seconds / run.cpu_seconds:.1f}x less than the peer's tier"
    scene.report("build", "command line", run.seconds, run, f"{run.cpu_seconds:.1f} CPU s{beside}")
    load_tree(scene.ply).close()
    scene.report("import, cached", "Python", seconds_of(lambda: load_tree(scene.ply).close()))


def start_up(scene: Scene) -> None:
    load_tree(scene.ply).close()
    camera = scene.cameras_file(scene.paths["air"][:1])
    first_frame = "render", scene.ply, "--cameras", camera, "--max-splats", "250k", "-o", scene.folder
    for work, arguments in ("--help", ["--help"]), ("start to first frame", first_frame):
        run = sorted((timed(*COMMAND, *arguments) for _ in range(3)), key=lambda run: run.seconds)[1]
        scene.report(work, "command line", run.seconds, run)


def frames(scene: Scene) -> None:
    instances = [Instance(load_tree(scene.ply))]
    for path, cameras in scene.paths.items():
        peer = peer_frame(scene, cameras) if scene.peer else None
        for detail, (c, budget) in DETAILS.items():
            requests = [FrameRequest(camera, instances, c, budget) for camera in cameras]
            renderer = Renderer()
            for request in requests:
                renderer.render(request, dtype=np.uint8)
            # Previews, unlike final frames, remember nothing of the cuts that warmed the pool.
            rounds = [[renderer.preview(request).ms for request in requests] for _ in range(5)]
            seconds = np.median(rounds, axis=0).mean() / 1000
            scene.report(
                f"frame, {path}, {detail}", "Python", seconds, beside=f"{peer / seconds:.0f}x the peer" if peer else ""
            )
        cuts = [seconds_of(lambda request=request, renderer=renderer: renderer.cut(request)) for request in requests]
        scene.report(f"cut, {path}, 250k", "Python", statistics.mean(cuts))
        del renderer


def peer_frame(scene: Scene, cameras: Sequence[Camera]) -> float:
    """Seconds for each frame: a run of all the cameras, less one that only loads and draws a frame facing away."""
    flip = np.array([-1, -1, 1])  # splat-transform turns a PLY over as it reads it

    def run(poses: Sequence[np.ndarray]) -> Run:
        fov = math.degrees(2 * math.atan(cameras[0].height / 2 / cameras[0].fy))
        vectors = [{"position": p[:3, 3], "target": p[:3, 3] + p[:3, 2], "up": -p[:3, 1]} for p in poses]
        track = [{"fov": fov} | {key: (flip * v).tolist() for key, v in frame.items()} for frame in vectors]
        (scene.folder / "track.json").write_text(json.dumps({"frameRate": 24, "frames": track}))
        return timed(
            scene.peer, "-w", "-q", scene.ply, "--camera-track", scene.folder / "track.json", scene.folder / "peer.webp"
        )

    away = Camera.look_at((1e5, 0, 0), (2e5, 0, 0)).camera_to_world
    loading, whole = run([away]), run([away, *(camera.camera_to_world for camera in cameras)])
    seconds = (whole.seconds - loading.seconds) / len(cameras)
    scene.report("frame, every splat, written", "splat-transform", seconds, whole)
    return seconds


def animation(scene: Scene) -> None:
    load_tree(scene.ply).close()
    for path, cameras in scene.paths.items():
        stride = cameras[0].camera_to_world[:3, 2] * np.linalg.norm(cameras[0].position) * 0.002
        shots = (
            ("every splat", cameras, "--c", "0"),
            ("250k dolly", [cameras[0].moved(stride * k) for k in range(48)], "--max-splats", "250k"),
        )
        for detail, shot, *options in shots:
            run = timed(
                *COMMAND, "render", scene.ply, "--cameras", scene.cameras_file(shot), "-o", scene.folder, *options
            )
            scene.report(f"animation, {path}, {detail}, a frame written", "command line", run.seconds / len(shot), run)


def export(scene: Scene, preset: str) -> None:
    tree = load_tree(scene.ply)
    run = timed(
        *COMMAND,
        "export",
        scene.ply,
        "--budget",
        "10%",
        "--preset",
        preset,
        "--no-report",
        "--overwrite",
        "-o",
        scene.folder,
    )
    scene.report(f"10% tier, {preset}", "command line", run.seconds, run, f"{run.cpu_seconds:.1f} CPU s")
    if preset == "quick":  # the others take minutes, beside which the interface is nothing
        options = ExportOptions(preset=preset, report=False, overwrite=True)
        scene.report(
            f"10% tier, {preset}", "Python", seconds_of(lambda: export_tiers(tree, ["10%"], scene.folder, options))
        )


def blender(scene: Scene) -> None:
    for path, cameras in scene.paths.items():
        script = Path(__file__).with_name("blender_speed.py")
        run = timed(sys.executable, script, scene.ply, "--cameras", scene.cameras_file(cameras), "--json")
        for work, figure in json.loads(run.output.splitlines()[-1]).items():
            row(scene.name, f"{work} ({path})", "Blender", f"{figure:.2f}", "", "")


FEATURES: dict[str, Callable[[Scene], None]] = {
    "build": build,
    "start-up": start_up,
    "frames": frames,
    "animation": animation,
    **{preset: lambda scene, preset=preset: export(scene, preset) for preset in PRESETS},
    "blender": blender,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=TARGETS)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES, help="all but aerial are the demo city")
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--peer", default=os.environ.get("SPLAT_TRANSFORM"), help="the splat-transform program")
    options = parser.parse_args()
    warm_up()
    heading(f"1280x720 on {Renderer().device_name}", "scene", "work", "through", "time", "peak memory", "beside")
    for name in options.scenes:
        if name == "aerial":
            ply, paths = as_ply(name), {"air": views(name)}
        else:
            city = City(SIZES[name[:-4]], seed=7, sh_degree=int(name[-1]))
            ply, paths = (
                as_ply(f"city-{name}", city),
                {"air": city.camera_path(5), "street": city.camera_path(5, street=True)},
            )
        with tempfile.TemporaryDirectory(dir=ply.parent) as folder:
            for feature in options.only:
                FEATURES[feature](Scene(name, ply, paths, Path(folder), options.peer))
    print(f"\n{TARGETS}")


if __name__ == "__main__":
    main()
