"""Tier quality and time on the real captures, against the targets.

    BUDGETED_GS_DATA=... python benchmarks/tiers.py [CAPTURE ...] [--only quick standard best methods bytes]

Quality is the mean PSNR of the written PLY against the full capture, on `views.json`, which nothing is fitted to.
The report must not claim more than 2 dB over it. Times are with the tree built and the kernels compiled, and no report.
`bytes` sets our SOGs beside the 25% SOG of splat-transform, if SPLAT_TRANSFORM names that program.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import as_ply, data
from peer import Peer

from budgeted_gs import FrameRequest, Instance, Renderer, build_tree, load_tree
from budgeted_gs.export import ExportOptions, export_tiers
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.cameras import read_cameras
from budgeted_gs.metrics import psnr
from budgeted_gs.splats import MemoryCapture, Splats
from budgeted_gs.tree.factree import Tree

CAPTURES = "aerial", "robot", "room", "garden"
# For each preset: whether cameras are given, and each budget's target in dB for the captures.
TARGETS = {
    "quick": (False, {"25%": (24.5, 27.9, 40.7, 0), "10%": (22.5, 25.5, 36.6, 23.5)}),
    "standard": (False, {"12.5%": (24.5, 27.9, 40.7, 0), "5%": (22.5, 25.5, 36.6, 22.1)}),
    "best": (True, {"10%": (27.5, 30.5, 41.6, 0)}),
}
SECONDS = {"quick": 40, "standard": 240}  # for a 10% tier of aerial
# SOGs that about match the peer's in quality. On aerial they must be that many times smaller.
SOG_SPLATS = {"aerial": ("290k", "175k"), "robot": ("20k", "17k"), "garden": ("260k", "220k")}
SOG_RATIOS = {"standard": 6, "best": 8}
METHOD_SHARES = 0.7, 0.25
PARTS = *TARGETS, "methods", "bytes"


class Bench:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.name, self.scratch, self.renderer = folder.name, scratch, Renderer()
        self.tree = load_tree(folder / ("garden.sog" if self.name == "garden" else "lod-meta.json"))
        self.views, self.guides = read_cameras(folder / "views.json"), read_cameras(folder / "guide-views.json")
        self.references = self.pictures(self.tree)
        self.missed = False

    def pictures(self, tree: Tree) -> list[np.ndarray]:
        return [
            self.renderer.render(FrameRequest(view, [Instance(tree)], c=0, filter="classic")).rgba
            for view in self.views
        ]

    def quality(self, capture) -> float:
        with build_tree(capture, self.scratch / "tier.factree") as tree:
            return float(np.mean(list(map(psnr, self.pictures(tree), self.references))))

    def export(self, budgets: list[str], **options) -> tuple[list[float], float, float]:
        """Each tier's PSNR, then the wall and CPU seconds of the export."""
        wall, cpu = time.perf_counter(), time.process_time()
        export = export_tiers(self.tree, budgets, self.scratch, ExportOptions(overwrite=True, report=False, **options))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return [self.quality(open_capture(tier.path)) for tier in export.tiers], wall, cpu

    def reported(self, budgets: list[str], **options) -> list[tuple[float, float]]:
        """Each tier's PSNR, and what the report says of it."""
        export = export_tiers(self.tree, budgets, self.scratch, ExportOptions(overwrite=True, **options))
        return [(self.quality(open_capture(tier.path)), tier.psnr) for tier in export.tiers]

    def preset(self, preset: str) -> None:
        is_guided, targets = TARGETS[preset]
        scores = self.reported(list(targets), preset=preset, cameras=self.guides if is_guided else ())
        for (budget, wanted), (score, claim) in zip(targets.items(), scores, strict=True):
            target = wanted[CAPTURES.index(self.name)]
            line = f"{preset} {budget}: {score:.2f} dB, reported as {claim:.2f}, target {target or None}"
            self.show(line, score >= target and claim <= score + 2)
        if self.name == "aerial" and preset in SECONDS:
            (score,), wall, cpu = self.export(["10%"], preset=preset)
            line = f"{preset} 10%: {score:.2f} dB in {wall:.0f} s, {cpu:.0f} CPU-s, target {SECONDS[preset]} s"
            self.show(line, wall < SECONDS[preset])

    def methods(self) -> None:
        """Pruning at equal counts, with the guide views and no refinement."""
        splats = Splats.concatenate(list(self.tree.batches()))
        orders = {"random": np.random.default_rng(0).permutation(len(splats)), "opacity": np.argsort(-splats.opacities)}
        scores = {
            name: [self.quality(MemoryCapture(splats[order[: int(share * len(splats))]])) for share in METHOD_SHARES]
            for name, order in orders.items()
        }
        for method in "theta", "score", "merge":
            budgets = [f"{share:.0%}" for share in METHOD_SHARES]
            scores[method] = self.export(budgets, preset="quick", method=method, cameras=self.guides)[0]
        for name, row in scores.items():
            self.show(f"{name}: " + ", ".join(f"{a:.0%} {b:.2f} dB" for a, b in zip(METHOD_SHARES, row, strict=True)))

    def bytes(self) -> None:
        if self.name not in SOG_SPLATS or not (program := os.environ.get("SPLAT_TRANSFORM")):
            return
        theirs = Peer(program, math.inf).sog(as_ply(self.name), self.scratch)
        size, decibels = theirs.stat().st_size, self.quality(open_capture(theirs))
        self.show(f"the peer's 25% SOG: {size / 1e6:.2f} MB, {decibels:.2f} dB")
        for (preset, wanted), count in zip(SOG_RATIOS.items(), SOG_SPLATS[self.name], strict=True):
            options = ExportOptions(preset=preset, format="sog", overwrite=True, report=False)
            (tier,) = export_tiers(self.tree, [count], self.scratch, options).tiers
            score, ratio = self.quality(open_capture(tier.path)), size / tier.bytes
            line = f"{preset} {count} SOG: {tier.bytes / 1e6:.2f} MB, {ratio:.1f}x smaller, {score:.2f} dB"
            self.show(line, score >= decibels and (ratio >= wanted or self.name != "aerial"))

    def show(self, line: str, is_met: bool = True) -> None:
        self.missed |= not is_met
        print(f"{self.name:7}{line}{'' if is_met else '  MISSED'}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("captures", nargs="*", default=CAPTURES)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments, missed = parser.parse_args(), False
    if not set(arguments.captures) <= set(CAPTURES):
        parser.error(f"the captures are {', '.join(CAPTURES)}")
    for name in arguments.captures:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(data(name), Path(scratch))
            for part in arguments.only:
                bench.preset(part) if part in TARGETS else getattr(bench, part)()
            missed |= bench.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
