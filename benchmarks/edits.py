"""What edits cost on a large capture: deleting a car, animating a crop, and selecting all over it."""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np

from budgeted_gs import Camera, Crop, FrameRequest, Instance, Renderer, Tree, load_tree
from budgeted_gs.edits import ByColour, Delete, Edit, Everything, Highlight, sphere
from budgeted_gs.placement.analysis import findings_of
from budgeted_gs.placement.subject import level_axes
from budgeted_gs.transforms import translation
from budgeted_gs.tree.edited import edited

FRAMES = 7


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", help="seen from the air")
    parser.add_argument("--car", type=float, default=1.0, help="the length of a car in it (default: aerial's)")
    arguments = parser.parse_args()
    tree, renderer, car = load_tree(arguments.capture), Renderer(), arguments.car
    across, along, up = level_axes(findings_of(tree).up)
    points = tree.sample(5000).positions
    middle = points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]

    def draw(shown: Tree, frame: int = 0, crops: tuple[Crop, ...] = ()) -> None:
        eye = middle + car * (14 * up + 14 * along + 0.1 * frame * across)
        camera = Camera.look_at(eye, middle, up=up, width=1920, height=1080)
        renderer.render(FrameRequest(camera, [Instance(shown, crops=crops)]))

    def edit_and_draw(edit: Edit) -> None:
        took = seconds(lambda: results.append(edited(tree, [edit])))
        changed = results[-1].highlighted or tree.info.splats - results[-1].info.splats
        print(f"  {changed:,} splats: exact in {took:.3f} s, next frame {seconds(draw, results[-1]):.2f} s")

    results: list[Tree] = []
    draw(edited(tree, [Highlight(sphere(middle, car / 4)), Delete(sphere(middle, car / 8))]))  # loads the kernels
    for frame in range(FRAMES):
        draw(tree, frame)
    plain = median(seconds(draw, tree, frame) for frame in range(FRAMES))
    print(f"{tree.info.splats:,} splats; a 1080p frame at c = 1 takes {plain:.2f} s\nDeleting a car")
    for place in range(3):
        edit_and_draw(Delete(sphere(middle + 2 * place * car * across, 0.6 * car)))
    for name, half, keeps in ("cut-out", 2 * car, False), ("crop", 8 * car, True), ("crop", tree.body_size / 4, True):
        moves = (translation(middle + 0.2 * car * frame * (across + along)) for frame in range(FRAMES))
        crops = [Crop("box", np.linalg.inv(move @ np.diag([half] * 3 + [1])), keeps) for move in moves]
        took = median(seconds(draw, tree, frame, (crop,)) for frame, crop in enumerate(crops))
        print(f"An animated {name}, {2 * half / car:.0f} cars wide: {took:.2f} s a frame, {took / plain:.1f}x")
    by_colour = [("by colour", ByColour((0.3, 0.4, 0.2)))] * (tree.info.splats < 20_000_000)  # it reads every page
    for name, selection in [("all", Everything()), *by_colour]:
        print(f"Selecting {name}")
        edit_and_draw(Highlight(selection))


if __name__ == "__main__":
    main()
