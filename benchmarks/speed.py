"""Times every feature through the command line, Python and Blender, beside splat-transform, with peak memory.

The whole matrix takes many hours on two cores and needs 50 GB of disk; --scenes, --only and --through pick from it.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from common import COMMAND, Run, RunError, as_ply, heading, row, timed, views
from peer import Peer
from python_steps import BUDGET

from budgeted_gs import Camera, Renderer
from budgeted_gs.compiling import compile_kernels
from budgeted_gs.demo.city import City
from budgeted_gs.export.choices import PRESETS
from budgeted_gs.formats.cameras import write_cameras

SIZES = {"100k": 100_000, "4M": 4_000_000, "40M": 40_000_000}
SCENES = ["aerial", *(f"{size}-sh{degree}" for size in SIZES for degree in (0, 3))]
DETAILS = {"every splat": (0, 0), "c = 1": (1, 0), "250k": (1, BUDGET)}
INTERFACES = CLI, PYTHON, BLENDER = "command-line", "python", "blender"
TARGETS = """Targets on aerial and two cores: every splat at 25x the peer; 250k splats in 80 ms; the tree in a
tenth of the CPU time of the peer's 25% tier; --help in 0.2 s; a first frame in 1.5 s; 4 ms of Blender's
main thread a redraw; Render Animation within 1.25x of the command line."""


@dataclass
class Scene:
    """Its tree is built once, and each run of the peer is made once, when a row first needs it."""

    name: str
    ply: Path
    paths: dict[str, list[Camera]]
    folder: Path
    peer: Peer | None
    _peer_runs: dict[str, Run | None] = field(default_factory=dict)

    @cached_property
    def build(self) -> Run:
        return timed(*COMMAND, "build", self.ply)

    def report(self, work: str, through: str, seconds: float, run: Run, *beside: str) -> None:
        time_text = f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
        row(self.name, work, through, time_text, f"{run.peak_mb:.0f} MB", "; ".join(filter(None, beside)))

    def cameras_file(self, cameras: Sequence[Camera]) -> Path:
        write_cameras(self.folder / "cameras.json", cameras)
        return self.folder / "cameras.json"

    def peer_tier(self) -> Run | None:
        return self._by_peer("25% tier", lambda peer: peer.tier(self.ply, self.folder))

    def peer_loading(self) -> Run | None:
        return self._by_peer("loading", lambda peer: peer.loading(self.ply, self.folder))

    def peer_frames(self, path: str) -> Run | None:
        cameras = self.paths[path]
        work = f"{path}, {len(cameras)} frames written"
        return self.peer_loading() and self._by_peer(work, lambda peer: peer.frames(self.ply, cameras, self.folder))

    def _by_peer(self, work: str, start: Callable[[Peer], Run]) -> Run | None:
        if self.peer and work not in self._peer_runs:
            try:
                run = self._peer_runs[work] = start(self.peer)
                self.report(work, "splat-transform", run.seconds, run, f"{run.cpu_seconds:.1f} CPU s")
            except RunError as error:
                self._peer_runs[work] = None
                row(self.name, work, "splat-transform", "", "", error.cause)
        return self._peer_runs.get(work)


def script(name: str, *arguments: object) -> tuple[dict[str, float], Run]:
    run = timed(sys.executable, Path(__file__).with_name(name), *arguments)
    return json.loads(run.output.splitlines()[-1]), run


def ratio(theirs: float | None, ours: float, text: str = "the peer") -> str:
    return f"{theirs / ours:.1f}x {text}" if theirs else ""


def build_by_command(scene: Scene) -> None:
    run, peer = scene.build, scene.peer_tier()
    beside = ratio(peer and peer.cpu_seconds, run.cpu_seconds, "the peer's tier in CPU time")
    scene.report("build", CLI, run.seconds, run, f"{run.cpu_seconds:.1f} CPU s", beside)


def build_in_python(scene: Scene) -> None:
    figures, run = script("python_steps.py", "build", scene.ply, scene.folder / "tree.factree")
    (scene.folder / "tree.factree").unlink()
    for work, seconds in figures.items():
        scene.report(work, PYTHON, seconds, run)


def start_up(scene: Scene) -> None:
    def median_run(*arguments: object) -> Run:
        return sorted((timed(*COMMAND, *arguments) for _ in range(3)), key=lambda run: run.seconds)[1]

    run = median_run("--help")
    scene.report("--help", CLI, run.seconds, run)
    camera, peer = scene.cameras_file(scene.paths["air"][:1]), scene.peer_loading()
    run = median_run("render", scene.ply, "--cameras", camera, "--max-splats", BUDGET, "-o", scene.folder)
    scene.report("start to a frame written", CLI, run.seconds, run, ratio(peer and peer.seconds, run.seconds))


def frames(scene: Scene) -> None:
    for path, cameras in scene.paths.items():
        whole, loading = scene.peer_frames(path), scene.peer_loading()
        peer = (whole.seconds - loading.seconds) / len(cameras) if whole and loading else None
        for detail, settings in DETAILS.items():
            figures, run = script("python_steps.py", "frames", scene.ply, scene.cameras_file(cameras), *settings)
            for work, seconds in figures.items():
                beside = ratio(peer, seconds) if work == "frame" else ""
                scene.report(f"{work}, {path}, {detail}", PYTHON, seconds, run, beside)


def dolly(start: Camera) -> list[Camera]:
    stride = start.camera_to_world[:3, 2] * np.linalg.norm(start.position) * 0.002
    return [start.moved(stride * k) for k in range(48)]


def animation_by_command(scene: Scene) -> None:
    def render(shot: Sequence[Camera], *options: object) -> Run:
        return timed(*COMMAND, "render", scene.ply, "--cameras", scene.cameras_file(shot), "-o", scene.folder, *options)

    for path, cameras in scene.paths.items():
        peer, run = scene.peer_frames(path), render(cameras, "--c", 0)
        beside = ratio(peer and peer.seconds, run.seconds)
        scene.report(f"{path}, {len(cameras)} frames written, every splat", CLI, run.seconds, run, beside)
        run = render(shot := dolly(cameras[0]), "--max-splats", BUDGET)
        scene.report(f"{path}, a frame of a 250k dolly, written", CLI, run.seconds / len(shot), run)


def animation_in_python(scene: Scene) -> None:
    for path, cameras in scene.paths.items():
        figures, run = script("python_steps.py", "animation", scene.ply, scene.cameras_file(dolly(cameras[0])))
        for work, seconds in figures.items():
            scene.report(f"{path}, {work}", PYTHON, seconds, run)


def export(preset: str, through: str, scene: Scene) -> None:
    if through == CLI:
        options = "--budget", "10%", "--preset", preset, "--no-report", "--overwrite", "-o", scene.folder
        run = timed(*COMMAND, "export", scene.ply, *options)
        seconds = run.seconds
    else:
        steps = {
            PYTHON: ("python_steps.py", "export", scene.ply, preset, scene.folder),
            BLENDER: ("blender_speed.py", scene.ply, "--export", preset, "--json"),
        }
        figures, run = script(*steps[through])
        (seconds,) = figures.values()
    peer = scene.peer_tier()
    beside = ratio(peer and peer.seconds, seconds + scene.build.seconds, "the peer's tier, the build included")
    scene.report(f"10% tier, {preset}", through, seconds, run, beside)


def viewport(scene: Scene) -> None:
    """With import, start-up and Render Animation, at 1080p. Memory is that of the largest process."""
    for path, cameras in scene.paths.items():
        figures, run = script("blender_speed.py", scene.ply, "--cameras", scene.cameras_file(cameras), "--json")
        for work, figure in figures.items():
            row(scene.name, f"{path}: {work}", BLENDER, f"{figure:.2f}", f"{run.peak_mb:.0f} MB", "")


FEATURES: dict[str, dict[str, Callable[[Scene], None]]] = {
    "build": {CLI: build_by_command, PYTHON: build_in_python},
    "start-up": {CLI: start_up},
    "frames": {PYTHON: frames},
    "animation": {CLI: animation_by_command, PYTHON: animation_in_python},
    "viewport": {BLENDER: viewport},
    **{preset: {through: partial(export, preset, through) for through in INTERFACES} for preset in PRESETS},
}


def capture_and_paths(name: str) -> tuple[Path, dict[str, list[Camera]]]:
    if name == "aerial":
        return as_ply(name), {"air": views(name)}
    city = City(SIZES[name[:-4]], seed=7, sh_degree=int(name[-1]))
    return as_ply(f"city-{name}", city), {"air": city.camera_path(5), "street": city.camera_path(5, street=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=TARGETS)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES, help="all but aerial are the demo city")
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--peer", default=os.environ.get("SPLAT_TRANSFORM"), help="the splat-transform program")
    parser.add_argument("--peer-seconds", type=float, default=3600, help="after which a run of the peer is stopped")
    options = parser.parse_args()
    peer = Peer(options.peer, options.peer_seconds) if options.peer else None
    steps = [step for name in options.only for through, step in FEATURES[name].items() if through in options.through]
    compile_kernels()
    heading(f"1280x720 on {Renderer().device_name}", "scene", "work", "through", "time", "peak memory", "beside")
    failures = []
    for name in options.scenes:
        ply, paths = capture_and_paths(name)
        with tempfile.TemporaryDirectory(dir=ply.parent) as folder:
            os.environ["BUDGETED_GS_CACHE"] = folder
            scene = Scene(name, ply, paths, Path(folder), peer)
            _ = scene.build  # every other row starts from a cached tree
            for step in steps:
                try:
                    step(scene)
                except RunError as error:
                    failures.append(str(error))
    print(f"\n{TARGETS}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
