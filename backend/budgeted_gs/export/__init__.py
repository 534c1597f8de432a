"""Budget tiers: smaller standard files of a capture, made by what its views see."""

from importlib import import_module
from typing import Any

_HOMES = {
    "CutBudget": "options",
    "Export": "result",
    "ExportOptions": "options",
    "Tier": "result",
    "export_tiers": "exporter",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Loads on first use, so that `--help` never waits for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
