"""From a tree and a list of budgets to tier files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from budgeted_gs.errors import BudgetedError, FileError
from budgeted_gs.export.options import CutBudget, ExportOptions
from budgeted_gs.export.result import Export, Tier
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.progress import Progress, silent
from budgeted_gs.tree.coarsen import coarsest
from budgeted_gs.tree.factree import Tree


def export_tiers(
    tree: Tree,
    budgets: Sequence[str | CutBudget],
    directory: str | Path,
    options: ExportOptions | None = None,
    *,
    progress: Progress = silent,
) -> Export:
    options, tiers = options or ExportOptions(), []
    row = 4 * (14 + 3 * (tree.info.sh_degree + 1) ** 2)
    units = {"%": tree.info.splats / 100, "": 1, "k": 1e3, "m": 1e6, "mb": 1e6 / row}
    counts = {}
    for budget in map(str, budgets):
        if not (match := re.fullmatch(r"(\d+\.?\d*) *(%|k|m|mb|)", budget.lower())):
            raise BudgetedError(f"{budget!r} is not a budget")
        path = Path(directory) / f"{options.name}-{budget.replace('%', 'pct')}.ply"
        if path.exists() and any(map(path.samefile, [tree.path, *options.sources])):
            raise FileError(path, "is the source, which is never replaced")
        if path.exists() and not options.overwrite:
            raise FileError(path, "already exists")
        counts[path] = budget, max(1, int(float(match[1]) * units[match[2]]) - 32 * (match[2] == "mb"))
    for path, (budget, count) in counts.items():
        progress("Exporting", len(tiers) / len(counts))
        splats = coarsest(tree, count)
        excess = np.maximum(splats.opacities, 1)
        splats = replace(splats, opacities=splats.opacities / excess, scales=splats.scales * excess[:, None] ** 0.35)
        tiers.append(Tier(budget, path, len(splats), write_ply(path, splats, tree.info), splats.sh_degree))
    return Export(tiers)
