"""What can be known of the GPU path with no GPU: counts of work beside gsplat's, and the compiler's figures.

These are counts, not timings. `tools/gpu_check.py` measures.
"""

import sys
from pathlib import Path

import numpy as np
from common import as_ply, heading, row, views

from budgeted_gs import FrameRequest, Instance, Renderer, load_tree
from budgeted_gs.demo.city import City
from budgeted_gs.device import cpu_device
from budgeted_gs.render.cpu import CpuRasterizer
from budgeted_gs.render.cupy import CupyRasterizer
from budgeted_gs.render.selftest import check_rasterizer
from budgeted_gs.tree.factree import Tree
from budgeted_kernels.blending import tile_columns, tile_rows
from budgeted_kernels.gpu_tiles import TILE, TILE_SHIFT, WARPS, count_tiles, touched_warps
from budgeted_kernels.language import count_ones, each
from budgeted_kernels.projection import RADIUS_X, X

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.emulated_gpu import FOOTPRINTS, EmulatedGpu


def count_visits(work, projected, area, counts):
    """The warps that evaluate each splat, if no ray ends."""
    for s in each(work):
        counts[s] = 0
        first_row, end_row = tile_rows(projected, s, area, TILE_SHIFT)
        for tile_row in range(first_row, end_row):
            first, end = tile_columns(projected, s, area, TILE_SHIFT, tile_row)
            for column in range(first, end):
                counts[s] += count_ones(touched_warps(projected, s, area, tile_row, column))


class Counter(CpuRasterizer):
    """Adds up, over the passes of a frame, what the CuPy rasterizer and gsplat would be given."""

    splats = pairs = on_screen = boxes = visits = 0

    def draw(self, projected, target, space):
        counts, keys = np.empty((2, len(projected)), np.int32)
        self.device.launch(count_tiles, len(projected), projected, np.array(target.area, np.int32), counts, keys)
        # gsplat takes every tile of the ellipse's bounding box, with radii rounded up to whole pixels.
        centres, radii = projected[:, X : X + 2], np.ceil(projected[:, RADIUS_X : RADIUS_X + 2])
        first, end = (
            np.clip(edge, 0, target.tile_grid(TILE))
            for edge in (np.floor((centres - radii) / TILE), np.ceil((centres + radii) / TILE))
        )
        boxes = ((end - first).prod(axis=1) * (radii[:, 0] > 0)).astype(np.int64)
        self.splats, self.pairs = self.splats + len(projected), self.pairs + int(counts.sum())
        self.on_screen, self.boxes = self.on_screen + np.count_nonzero(boxes), self.boxes + int(boxes.sum())
        self.device.launch(count_visits, len(projected), projected, np.array(target.area, np.int32), counts)
        self.visits += int(counts.sum())
        super().draw(projected, target, space)


def sort_bytes(count: float, key_bits: int, key_bytes: int, value_bytes: int) -> float:
    """A radix sort reads and writes every key and value once for each 8 bits."""
    return 2 * -(-key_bits // 8) * count * (key_bytes + value_bytes)


def compare(name: str, tree: Tree, cameras: list) -> None:
    sh_bytes = 12 * (tree.info.sh_degree + 1) ** 2
    for c in (0, 1):
        counter = Counter(cpu_device())
        renderer = Renderer(counter)
        for camera in cameras:
            renderer.render(FrameRequest(camera, [Instance(tree)], c), dtype=np.uint8)
        splats, pairs, on_screen, boxes = (
            n / len(cameras) for n in (counter.splats, counter.pairs, counter.on_screen, counter.boxes)
        )
        if c == 0:
            read, sort = 44 * tree.info.splats + sh_bytes * on_screen, sort_bytes(boxes, 32 + 13 + 1, 8, 4)
            row(
                name,
                "gsplat",
                f"{tree.info.splats / 1e6:.2f}",
                f"{boxes / 1e6:.2f}",
                f"{WARPS * boxes / 1e6:.1f}",
                f"{read / 1e6:.0f}",
                f"{sort / 1e6:.0f}",
            )
        read, sort = 4 * tree.words * splats, sort_bytes(splats, 32, 4, 8) + sort_bytes(pairs, 16, 2, 8)
        row(
            name,
            f"CuPy, c = {c}",
            f"{splats / 1e6:.2f}",
            f"{pairs / 1e6:.2f}",
            f"{counter.visits / len(cameras) / 1e6:.1f}",
            f"{read / 1e6:.0f}",
            f"{sort / 1e6:.0f}",
        )


def main() -> None:
    columns = (
        "projected (M)",
        "tile pairs (M)",
        "warp visits (M)",
        "attributes read to project (MB)",
        "moved by sorts (MB)",
    )
    heading("For each 1080p frame", "scene", "rasterizer", *columns)
    city = City(8_500_000)
    compare(
        "city, 8.5M, SH 3",
        load_tree(as_ply("city-8.5M", city)),
        [*city.camera_path(2, 1920, 1080), city.camera_path(3, 1920, 1080, True)[1]],
    )
    compare("aerial", load_tree(as_ply("aerial")), [camera.resized(1920, 1080) for camera in views("aerial")])
    check_rasterizer(CupyRasterizer(EmulatedGpu()))
    heading("Compiled for sm_90", "kernel", "registers", "spilled bytes", "shared bytes")
    for kernel, footprint in FOOTPRINTS.items():
        row(kernel, footprint.registers, footprint.spilled_bytes, footprint.shared_bytes)


if __name__ == "__main__":
    main()
