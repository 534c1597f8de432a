"""What can be known of the GPU path with no GPU: counts of work beside gsplat's, and the compiler's figures.

These are counts, not timings. `tools/gpu_check.py` measures.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from common import data, heading, row, views

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Tree, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.device import cpu_device
from budgeted_gs.formats import open_capture
from budgeted_gs.render.cpu import CpuRasterizer
from budgeted_gs.render.gpu import GpuRasterizer
from budgeted_gs.render.selftest import check_rasterizer
from budgeted_gs.splats import Capture
from budgeted_gs.tree.resident import ResidentTree, upload_capture
from budgeted_kernels.blending import tile_columns, tile_rows
from budgeted_kernels.gpu_blending import touched_warps
from budgeted_kernels.gpu_teams import WARPS
from budgeted_kernels.gpu_tiles import TILE, TILE_SHIFT, patch_of
from budgeted_kernels.language import count_ones, each
from budgeted_kernels.projection import Projected
from budgeted_kernels.records import Table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.device_arrays import unwrap
from support.device_stream import STREAM
from support.emulated_gpu import FOOTPRINTS, EmulatedGpu

SIZE = 1920, 1080


class QuickGpu(EmulatedGpu):
    """The GPU's host code, but with Numba's kernels, which is enough for a builder and far faster."""

    def launch(self, kernel, count, *arguments, **options):
        STREAM.launch(kernel.__name__)
        cpu_device().launch(kernel, count, *unwrap(arguments), **options)


def count_work(work, projected: Table[Projected], area, counts):
    """For each splat: its tiles, those of twice the width, the warps that evaluate it if no ray ends, and whether
    listing its tiles reads it again."""
    for s in each(work):
        counts[s, 3] = patch_of(projected[s], area) < 0
        for wider in range(2):
            first_row, end_row = tile_rows(projected[s], area, TILE_SHIFT + wider)
            for tile_row in range(first_row, end_row):
                first, end = tile_columns(projected[s], area, TILE_SHIFT + wider, tile_row)
                counts[s, wider] += end - first
                for column in range(first, first if wider else end):
                    counts[s, 2] += count_ones(touched_warps(projected[s], area, tile_row, column))


class Counter(CpuRasterizer):
    """Adds up, over the passes of a frame, what the CuPy rasterizer and gsplat would be given."""

    totals = 0

    def draw(self, projected, target, space):
        counts = np.zeros((len(projected), 4), np.int32)
        self.device.launch(count_work, len(projected), projected, np.array(target.area, np.int32), counts)
        # gsplat takes every tile of the ellipse's bounding box, with radii rounded up to whole pixels.
        centres, radii = (
            projected[:, [Projected.x, Projected.y]],
            np.ceil(projected[:, [Projected.radius_x, Projected.radius_y]]),
        )
        first, end = (
            np.clip(edge, 0, target.tile_grid(TILE))
            for edge in (np.floor((centres - radii) / TILE), np.ceil((centres + radii) / TILE))
        )
        boxes = ((end - first).prod(axis=1) * (radii[:, 0] > 0)).astype(np.int64)
        self.totals += np.array([len(projected), *counts.sum(axis=0), np.count_nonzero(boxes), boxes.sum()])
        super().draw(projected, target, space)


def sort_bytes(count: float, key_bits: int, key_bytes: int, value_bytes: int, key_reads: int) -> float:
    """For each 8 bits, a radix sort reads and writes every key and value, and may first read the keys to count them."""
    return -(-key_bits // 8) * count * ((key_reads + 1) * key_bytes + 2 * value_bytes)


def millions(*counts: float) -> list[str]:
    return [f"{count / 1e6:.{2 if count < 1e7 else 1 if count < 1e8 else 0}f}" if count else "" for count in counts]


def build(name: str, capture: Capture, folder: Path) -> Tree:
    device = QuickGpu()
    rows = upload_capture(capture, device)
    tracemalloc.start()
    with STREAM.counting() as work:
        tree = ResidentTree(rows, capture.info, device)
    scratch = tracemalloc.get_traced_memory()[1] - tree.nbytes
    tracemalloc.stop()
    sizes = millions(rows.nbytes, tree.nbytes, scratch, work.downloaded_bytes)
    row(name, *sizes, work.launches.total(), work.stalls + work.overlapped_waits)
    return tree.save(folder / f"{name}.factree")


def compare(name: str, tree: Tree, cameras: list[Camera]) -> None:
    sh_bytes = 12 * (tree.info.sh_degree + 1) ** 2
    for c in (0, 1):
        renderer = Renderer(counter := Counter(cpu_device()))
        for camera in cameras:
            renderer.render(FrameRequest(camera, [Instance(tree)], c), dtype=np.uint8)
        splats, pairs, wide_pairs, visits, reread, on_screen, boxes = counter.totals / len(cameras)
        if c == 0:
            read, sort = 44 * tree.info.splats + sh_bytes * on_screen, sort_bytes(boxes, 32 + 13 + 1, 8, 4, 1)
            row(name, "gsplat", *millions(tree.info.splats, boxes, 0, WARPS * boxes, 0, read, sort))
        read, sort = 4 * tree.words * splats, sort_bytes(splats, 32, 4, 4, 2) + sort_bytes(pairs, 13, 2, 4, 2)
        row(name, f"CuPy, c = {c}", *millions(splats, pairs, wide_pairs, visits, reread, read, sort))


def host_work(folder: Path) -> None:
    """Of a viewport frame, just after one from a little further back."""
    city = City(1_000_000)
    with build_tree(city, folder / "small.factree", device=cpu_device()) as tree:
        camera, renderer = city.camera_path(1, *SIZE)[0], Renderer(GpuRasterizer(EmulatedGpu()))
        for c in (0, 1):
            earlier = FrameRequest(camera.moved((0, 0, 0.2)), [Instance(tree)], c)
            for _ in range(8):  # the first few read from disk, grow their buffers and make the tape
                renderer.preview(earlier)
            with STREAM.counting() as work:
                renderer.preview(FrameRequest(camera, [Instance(tree)], c))
            waits, allocated = (work.stalls, work.overlapped_waits), (len(work.allocations), sum(work.allocations))
            row(c, work.launches.total(), *waits, work.uploads, *allocated)


def main() -> None:
    city = City(8_500_000)
    scenes = {
        "city, 8.5M, SH 3": (city, [*city.camera_path(2, *SIZE), city.camera_path(3, *SIZE, True)[1]]),
        "aerial": (open_capture(data("aerial") / "lod-meta.json"), [view.resized(*SIZE) for view in views("aerial")]),
    }
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (f"{what} (MB)" for what in ("input", "output", "scratch", "read by the host"))
        heading("A tree from data on the device", "scene", *sizes, "launches", "waits")
        trees = {name: build(name, capture, Path(scratch)) for name, (capture, _) in scenes.items()}
        counts = (
            f"{what} (M)" for what in ("projected", "tile pairs", "with 32-pixel tiles", "warp visits", "read again")
        )
        heading("For each 1080p frame", "scene", "rasterizer", *counts, "attributes read (MB)", "moved by sorts (MB)")
        for name, (_, cameras) in scenes.items():
            with trees[name] as tree:
                compare(name, tree, cameras)
        waits = "waits that idle the device", "other waits"
        heading("Asked by the host for a frame", "c", "launches", *waits, "uploads", "allocations", "their bytes")
        host_work(Path(scratch))
    check_rasterizer(GpuRasterizer(EmulatedGpu()))
    heading("Compiled for sm_90", "kernel", "registers", "spilled bytes", "shared bytes")
    for kernel, footprint in FOOTPRINTS.items():
        row(kernel, footprint.registers, footprint.spilled_bytes, footprint.shared_bytes)


if __name__ == "__main__":
    main()
