"""Rendering a list of cameras to PNG files."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from budgeted_gs.camera import Camera, localised
from budgeted_gs.cli.png import Background, write_png
from budgeted_gs.limits import MAX_CAMERAS
from budgeted_gs.progress import Progress, nth
from budgeted_gs.scene import NEIGHBOUR_FRAMES, Filter, FrameRequest, Instance

if TYPE_CHECKING:
    from budgeted_gs.render.renderer import Renderer
    from budgeted_gs.tree.factree import Tree


_BYTES_IN_FLIGHT = 80_000_000
_MOST_WRITERS = 4


def reframed(camera: Camera, width: int, height: int) -> Camera:
    """The camera at another size. A new aspect ratio shows more or less above and below, and stretches nothing."""
    if camera.model == "equirectangular":
        return camera.resized(width, height)
    scale = width / camera.width
    cy = height / 2 + (camera.cy - camera.height / 2) * scale
    return replace(camera.resized(width, height), fy=camera.fy * scale, cy=cy)


def render_frames(
    renderer: Renderer,
    tree: Tree,
    cameras: Sequence[Camera],
    folder: Path,
    *,
    c: float = 1.0,
    max_splats: int | None = None,
    filter: Filter = "area",
    background: Background = (0, 0, 0),
    progress: Progress,
) -> list[dict[str, Any]]:
    """Cameras are in the capture file's coordinates. Each frame is written while the next ones are drawn."""
    cameras = localised(cameras, tree.info.origin)
    instances, total, frames = [Instance(tree)], len(cameras), []
    writes: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_MOST_WRITERS) as writers:
        for index, camera in enumerate(cameras):
            near = range(max(0, index - NEIGHBOUR_FRAMES), min(total, index + NEIGHBOUR_FRAMES + 1))
            neighbours = [(other - index, cameras[other]) for other in near if other != index and max_splats]
            progress(f"Frame {index + 1} of {total}", index / total)
            frame = renderer.render(
                FrameRequest(camera, instances, c, max_splats, neighbours=neighbours, filter=filter),
                dtype=np.uint8,
                progress=nth(progress, index, total),
            )
            path = _frame_path(folder, index, _digits_for(total))
            facts = {"splats": int(frame.splats), "ms": round(frame.ms, 2), "c": float(frame.c)}
            frames.append({"path": path, "camera": camera.name, **facts, "memory": int(frame.memory)})
            rgba = frame.rgba
            spare = min(_BYTES_IN_FLIGHT, (renderer.memory_limit - frame.memory) // 2)
            del frame  # the picture that is written takes the place of its depth
            writes.append(writers.submit(write_png, path, rgba, background))
            del rgba
            while len(writes) > min(_MOST_WRITERS, spare // (8 * camera.width * camera.height)):
                writes.popleft().result()
        for write in writes:
            write.result()
    _remove_earlier_frames(folder, total)
    return frames


def _frame_path(folder: Path, index: int, digits: int) -> Path:
    return folder / f"frame_{index:0{digits}}.png"


def _digits_for(total: int) -> int:
    return max(4, len(str(total - 1)))


def _remove_earlier_frames(folder: Path, total: int) -> None:
    """The rest of a longer render, which would otherwise play on after this one."""
    for digits in range(4, _digits_for(MAX_CAMERAS) + 1):
        index = total if digits == _digits_for(total) else 0
        while index < 10**digits and (path := _frame_path(folder, index, digits)).is_file():
            path.unlink()
            index += 1


def summary(frames: Sequence[dict[str, Any]], folder: Path, device: str) -> str:
    splats, ms = (statistics.median(frame[key] for frame in frames) for key in ("splats", "ms"))
    count = f"{len(frames):,} frames" if len(frames) > 1 else "1 frame"
    return f"{count} in {folder}: typically {splats:,.0f} splats and {ms:,.0f} ms each, on {device}"
