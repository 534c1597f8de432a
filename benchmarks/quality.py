"""Picture quality: against the true picture, real photos, budget and c, and along a dolly. Draws quality.png."""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import WORK, as_ply, data, heading, row, views
from truth import HEIGHT, WIDTH, averaged_down, true_pictures

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, load_tree
from budgeted_gs.fit.optimiser import Shot
from budgeted_gs.metrics import psnr
from budgeted_gs.progress import silent
from budgeted_gs.render.canvas import Canvas
from budgeted_gs.scene import FILTERS, Filter
from budgeted_gs.spool import spool_in
from budgeted_gs.train.dataset import load_dataset
from budgeted_gs.train.training import TrainOptions, train

BUDGETS = {
    "aerial": [25_000, 50_000, 100_000, 250_000, 400_000],
    "robot": [0.05, 0.1, 0.25, 0.5],
    "room": [0.05, 0.1, 0.25, 0.5],
}
DETAILS = 0.25, 1, 2, 4, 16, 64
TRUE_TARGETS = {  # by how much smaller than 1280x720, c and budget: dB on aerial and on garden
    (1, 0, None): "",
    (1, 1, None): "38, with 750k; 38",
    (1, 1, 250_000): "32; 34",
    (1, 1, 100_000): "27.5",
    (4, 1, None): "32.5; 30.5",
}
PHOTO_SHRINKS = 1, 2, 3, 6
LINES = "merge", "paper, c raised to fit", "paper, strided subsampling at c = 1"
renderer = Renderer()


class Scene:
    def __init__(self, name: str, scale: float = 1) -> None:
        self.trees = {method: [Instance(load_tree(as_ply(name), method=method))] for method in ("merge", "paper")}
        cameras = [camera.resized(int(camera.width * scale), int(camera.height * scale)) for camera in views(name)]
        self.requests = [FrameRequest(camera, self.trees["merge"], c=0) for camera in cameras]
        self.exact = [renderer.render(request) for request in self.requests]

    def at_budget(self, budget: float) -> list[float]:
        """A budget under 1 is a share of the splats in each view."""
        scores = []
        for request, exact in zip(self.requests, self.exact, strict=True):
            ours = replace(request, max_splats=int(budget if budget > 1 else budget * exact.splats))
            paper = replace(ours, instances=self.trees["paper"], c=1)
            frames = map(renderer.render, (ours, replace(paper, c=paper_c_within(paper)), paper))
            scores.append([psnr(frame.rgba, exact.rgba) for frame in frames])
        return np.mean(scores, axis=0).tolist()

    def at_detail(self, c: float) -> str:
        frames = [renderer.render(replace(request, c=c)) for request in self.requests]
        scores = [psnr(frame.rgba, exact.rgba) for frame, exact in zip(frames, self.exact, strict=True)]
        share = sum(frame.splats for frame in frames) / sum(frame.splats for frame in self.exact)
        return f"{np.mean(scores):.1f} dB, {share:.0%}"


def paper_c_within(request: FrameRequest) -> float:
    """The least c at which the three-tier rule alone fits the budget."""
    low, high = 0.1, 1e4
    for _ in range(11):
        middle = (low * high) ** 0.5
        fits = len(renderer.cut(replace(request, c=middle, max_splats=None))[0]) <= (request.max_splats or 0)
        low, high = (low, middle) if fits else (middle, high)
    return high


def against_truth() -> None:
    names = "aerial", "garden"
    columns = (f"{name}, {each}" for name in names for each in FILTERS)
    heading("PSNR in dB against the true picture, and mean splats", "frame", *columns, "targets for area")
    trees = {name: load_tree(as_ply(name)) for name in names}
    truths = {name: true_pictures(name, trees[name], views(name)) for name in names}
    for (shrink, c, budget), targets in TRUE_TARGETS.items():
        size, cells = (WIDTH // shrink, HEIGHT // shrink), []
        for name, each in itertools.product(names, FILTERS):
            requests = [
                FrameRequest(view.resized(*size), [Instance(trees[name])], c, budget, filter=each)
                for view in views(name)
            ]
            frames = list(map(renderer.render, requests))
            scores = [
                psnr(frame.rgba, averaged_down(truth, shrink))
                for frame, truth in zip(frames, truths[name], strict=True)
            ]
            cells.append(f"{np.mean(scores):.2f} ({np.mean([frame.splats for frame in frames]) / 1000:.0f}k)")
        row(f"{size[0]}x{size[1]}, c = {c}, budget {budget}", *cells, targets)


def against_photos() -> None:
    """The capture is trained once, in about five minutes."""
    if not (path := WORK / "photos-60k.ply").exists():
        train(data("photos"), 60_000, path, TrainOptions(steps=3000))
    heading("PSNR in dB against held-out photos", "filter", *(f"1/{shrink}" for shrink in PHOTO_SHRINKS))
    instances = [Instance(load_tree(path))]
    with spool_in(WORK) as spool:
        shots = list(load_dataset(data("photos"), TrainOptions().longest_side, spool, silent).held_out)

    def score(shot: Shot, shrink: int, c: float, name: Filter) -> float:
        small = shot.camera.resized(shot.camera.width // shrink, shot.camera.height // shrink)
        frame = renderer.render(FrameRequest(small, instances, c, filter=name))
        return psnr(frame.rgba, averaged_down(shot.image, shrink) / 255)

    for name, c in itertools.product(FILTERS, (0, 1)):
        scores = (np.mean([score(shot, shrink, c, name) for shot in shots]) for shrink in PHOTO_SHRINKS)
        row(f"{name}, c = {c}", *(f"{each:.2f}" for each in scores))


def with_cut_of(earlier: FrameRequest, camera: Camera) -> np.ndarray:
    """The picture from a camera, drawn with the nodes and blend weights that another frame chose."""
    plan, canvas = replace(renderer._planner.final(earlier), camera=camera), Canvas.empty(earlier.area, np.float32)
    renderer._draw(earlier, plan, canvas, silent, in_parts=False)
    return canvas.rgba[..., :3]


def popping(scene: Scene, step: float) -> np.ndarray:
    """Unblended, then blended: the mean squares of a frame's change beyond the full capture's, and of the part of its
    change that the cut makes. The first also counts the motion of the difference between the two pictures."""
    figures = []
    for request, exact in list(zip(scene.requests, scene.exact, strict=True))[::3]:
        stride = request.camera.camera_to_world[:3, 2] * np.median(exact.depth[np.isfinite(exact.depth)]) * step
        dolly = [replace(request, camera=request.camera.moved(stride * frame)) for frame in range(5)]
        full = np.abs(np.diff([renderer.render(frame).rgba[..., :3] for frame in dolly], axis=0))
        for blend in (False, True):
            shot = [replace(frame, max_splats=250_000, blend_levels=blend) for frame in dolly]
            frames = np.array([renderer.render(frame).rgba[..., :3] for frame in shot])
            held = [with_cut_of(before, after.camera) for before, after in itertools.pairwise(shot)]
            beyond = np.maximum(np.abs(np.diff(frames, axis=0)) - full, 0)
            figures.append([np.mean(beyond**2), np.mean((frames[1:] - held) ** 2)])
    return np.reshape(figures, (-1, 2, 2)).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[1] / "docs/images/quality.png")
    plot = parser.parse_args().plot
    against_truth()
    against_photos()
    scenes = {name: Scene(name) for name in BUDGETS}

    heading("PSNR in dB at a budget", "capture", "budget", *LINES)
    figure, axes = plt.subplots(1, len(scenes), figsize=(11, 3.6), sharey=True, layout="constrained")
    for (name, scene), axis in zip(scenes.items(), axes, strict=True):
        labels = [f"{budget // 1000}k" if budget > 1 else f"{budget:.0%}" for budget in BUDGETS[name]]
        curves = [scene.at_budget(budget) for budget in BUDGETS[name]]
        for label, scores in zip(labels, curves, strict=True):
            row(name, label, *(f"{score:.1f}" for score in scores))
        axis.semilogx(BUDGETS[name], curves, "o-", label=LINES)
        axis.set_xticks(BUDGETS[name], labels)
        axis.minorticks_off()
        axis.grid(alpha=0.3)
        axis.set(title=name, xlabel="splats drawn" if name == "aerial" else "share of the splats in view")
    axes[0].set_ylabel("PSNR against the full capture (dB)")
    axes[0].legend(fontsize="small", loc="upper left")
    plot.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(plot, dpi=100)

    heading("PSNR, and the share of the splats in view that is drawn", "capture", *(f"c = {c}" for c in DETAILS))
    for name, scene in [
        *scenes.items(),
        ("garden", Scene("garden")),
        ("aerial, 320x180", Scene("aerial", 0.25)),
        ("aerial, 1920x1080", Scene("aerial", 1.5)),
    ]:
        row(name, *map(scene.at_detail, DETAILS))

    heading("Popping on aerial at 250k splats, in 1e-6", "step a frame", "measure", "unblended", "blended", "ratio")
    for step in (2e-5, 1e-4, 5e-4):
        for measure, (plain, blended) in zip(
            ("beyond the full capture", "made by the cut"), popping(scenes["aerial"], step).T, strict=True
        ):
            row(f"{step:.3%}", measure, f"{plain * 1e6:.2f}", f"{blended * 1e6:.2f}", f"{blended / plain:.2f}")


if __name__ == "__main__":
    main()
