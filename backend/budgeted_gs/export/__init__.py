"""Budget tiers: smaller standard files of a capture, made by what its views see."""

from budgeted_gs.lazy import lazy_getattr

_HOMES = {
    "CutBudget": "options",
    "Export": "result",
    "ExportOptions": "options",
    "Tier": "result",
    "export_tiers": "exporter",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
