"""Budget tiers: smaller standard files of a capture, made by what its views see."""

from typing import Any

from budgeted_gs.export.options import CutBudget, ExportOptions
from budgeted_gs.export.result import Export, Tier

__all__ = ["CutBudget", "Export", "ExportOptions", "Tier", "export_tiers"]


def __getattr__(name: str) -> Any:
    if name != "export_tiers":  # loaded on first use, so that `--help` never waits for Numba
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from budgeted_gs.export.exporter import export_tiers

    return export_tiers
