"""Level-of-detail rendering and budget tiers for 3D Gaussian Splatting captures."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `--help` and Blender's light client never wait for Numba.
_HOMES = {
    "BudgetedError": "errors",
    "Camera": "camera",
    "Crop": "scene",
    "Frame": "scene",
    "FrameRequest": "scene",
    "Instance": "scene",
    "Renderer": "render.renderer",
    "Splats": "splats",
    "Tree": "tree.factree",
    "build_tree": "tree.build",
    "load_tree": "tree.cache",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
