"""The half of `blender_speed.py` that runs inside Blender: `viewport` in a window, the rest in the background."""

import json
import os
import statistics
import time
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import bpy

_ADDON = "bl_ext.user_default.budgeted_gs"
_FIGURES = Path(os.environ["FIGURES"])
ops = bpy.ops.budgeted_gs


def viewport(screen: Any) -> Iterator[Any]:
    session, drawing = import_module(f"{_ADDON}.session"), import_module(f"{_ADDON}.viewport.drawing")
    with screen.context():
        bpy.ops.screen.screen_full_area()
    yield from screen.redrawn()
    figures: dict[str, float] = {"Viewport megapixels": screen.region.width * screen.region.height / 1e6}

    redraws: list[tuple[float, Any]] = []
    draw = drawing.draw

    def timed_draw(*arguments: Any, **options: Any) -> None:
        started = time.thread_time()
        draw(*arguments, **options)
        redraws.append((1000 * (time.thread_time() - started), drawing._shown.get(screen.region.as_pointer())))

    vars(drawing)["draw"] = timed_draw

    for name in ("First", "Second"):
        bpy.data.batch_remove(bpy.data.objects)
        session.reset()
        started = time.perf_counter()
        screen.invoke(ops.import_capture, filepath=os.environ["CAPTURE"])
        yield from screen.until(lambda: bpy.data.objects)
        yield
        figures[f"{name} import to coarse points, s"] = time.perf_counter() - started
        yield from screen.until(lambda: screen.picture, 3000)
        figures[f"{name} import to splats, s"] = time.perf_counter() - started

    with screen.context():
        ops.import_cameras(filepath=os.environ["CAMERAS"])
    screen.view.view_perspective, screen.view.view_camera_zoom = "CAMERA", 29
    yield from screen.settled()
    redraws.clear()
    moving, rests = [], []
    for _ in range(8):
        for _ in range(6):
            before = screen.picture
            screen.view.view_camera_offset[0] += 0.0005
            yield from screen.until(lambda before=before: screen.picture is not before)
            moving.append(screen.picture.status["ms"])
        started = time.perf_counter()
        yield from screen.until(lambda: screen.picture.final and not session.backend().previews.busy)
        rests.append(1000 * (time.perf_counter() - started))
        for _ in range(3):
            yield from screen.redrawn()
    full = [list(group) for picture, group in groupby(redraws, lambda redraw: redraw[1]) if picture and picture.final][
        1:
    ]
    full = [group for group in full if len(group) >= 3]  # those that stayed on screen
    for name, index in (("new picture", 0), ("its depth", 1), ("nothing new", -1)):
        figures[f"Main thread for a redraw, {name}, ms"] = statistics.median(group[index][0] for group in full)
    figures["Main thread for a redraw, slowest, ms"] = max(ms for ms, _ in redraws)
    figures["Backend, frame while moving (target 42), ms"] = statistics.median(moving[len(moving) // 2 :])
    figures["From rest to the sharp picture, ms"] = statistics.median(rests)
    _FIGURES.write_text(json.dumps(figures))


def animation() -> None:
    """Each frame from Blender's first hook to the end of the engine's work, after which Blender writes the file."""
    bpy.data.batch_remove(bpy.data.objects)
    ops.import_capture(filepath=os.environ["CAPTURE"], upright=False)
    ops.import_cameras(filepath=os.environ["CAMERAS"])
    ops.set_up_render(mode="ALONE")
    final_frame, starts, frames = import_module(f"{_ADDON}.render.final_frame"), [], []
    render = final_frame.render

    def timed_render(*arguments: Any) -> None:
        render(*arguments)
        frames.append(1000 * (time.perf_counter() - starts[-1]))

    vars(final_frame)["render"] = timed_render
    bpy.app.handlers.render_pre.append(lambda *_: starts.append(time.perf_counter()))
    bpy.context.scene.render.filepath = str(_FIGURES.with_name("animation") / "#")
    bpy.ops.render.render(animation=True)
    _FIGURES.write_text(json.dumps(frames))


def export(preset: str) -> None:
    ops.import_capture(filepath=os.environ["CAPTURE"])
    started = time.perf_counter()
    ops.export_tiers(directory=str(_FIGURES.with_name("tiers")), budgets="10%", quality=preset, write_report=False)
    _FIGURES.write_text(json.dumps(time.perf_counter() - started))


if __name__ == "__main__":
    if "PRESET" in os.environ:
        export(os.environ["PRESET"])
    else:
        animation()
