"""What an export can be asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.choices import FORMATS, METHODS, PRESETS, SEEN_FROM
from budgeted_gs.export.globe import Place
from budgeted_gs.export.targets import TARGETS


@dataclass(frozen=True, eq=False)
class CutBudget:
    """As many splats as the cuts of these cameras hold together, at detail `c` and within `memory` bytes."""

    cameras: Sequence[Camera]
    c: float = 1.0
    memory: int | None = None

    def __post_init__(self) -> None:
        if not self.cameras:
            raise BudgetedError("A budget that follows the cut needs at least one camera")
        if not 0 <= self.c < math.inf:
            raise BudgetedError(f"Detail c must be 0 or more, not {self.c}")


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportOptions:
    """Cameras and `up` are in the tree's coordinates."""

    preset: str = "standard"
    method: str = "merge"
    format: str = ""  # the target's, or else "ply"
    target: str | None = None  # the program that the tiers are for, which sets their axes and units
    sh_degree: int | None = None  # at most
    place: Place | None = None  # of a tileset on the globe, if not by the capture's EPSG code
    opening_camera: Camera | None = None  # of a web page, if not the first of the cameras
    cameras: Sequence[Camera] = ()  # none: views are chosen from the capture
    seen_from: str = "auto"  # or "ground", "air" or "both", for views that are chosen
    up: Sequence[float] | None = None
    transform: np.ndarray | None = None  # (4, 4), baked into the tiers. For a target, into metres with Z up
    colour_matrix: np.ndarray | None = None  # (3, 3), baked into the tiers
    doubles: bool = False  # georeferenced positions as doubles, in place of an offset in the header
    name: str = "tier"
    overwrite: bool = False
    sources: Sequence[str | Path] = ()  # never replaced
    report: bool = True
    memory: int | None = None
    rasterizer: str = "auto"
    cluster: str | None = None  # the address of a Dask scheduler, or "local"

    def __post_init__(self) -> None:
        if self.target is not None and self.target not in TARGETS:
            raise BudgetedError(f"The target must be one of {', '.join(TARGETS)}, not {self.target!r}")
        if self.sh_degree not in (None, 0, 1, 2, 3):
            raise BudgetedError(f"The SH degree must be from 0 to 3, not {self.sh_degree}")
        if self.target and self.format not in ("", own := TARGETS[self.target].format):
            raise BudgetedError(f"The axes of {self.target} are known for {own}, so leave the format out")
        object.__setattr__(self, "format", self.format or (TARGETS[self.target].format if self.target else "ply"))
        for option, choices in ("preset", PRESETS), ("method", METHODS), ("format", FORMATS), ("seen_from", SEEN_FROM):
            if getattr(self, option) not in choices:
                raise BudgetedError(f"The {option} must be one of {', '.join(choices)}, not {getattr(self, option)!r}")
        for option, shape in ("up", (3,)), ("transform", (4, 4)), ("colour_matrix", (3, 3)):
            value = getattr(self, option)
            if value is not None and (np.shape(value) != shape or not np.isfinite(value).all()):
                raise BudgetedError(f"The {option.replace('_', ' ')} must be finite and have the shape {shape}")
        if self.up is not None and not np.any(self.up):
            raise BudgetedError("The up direction must not be zero")
        if self.transform is not None and np.linalg.matrix_rank(np.asarray(self.transform)[:3, :3]) < 3:
            raise BudgetedError("The transform flattens the capture, so it cannot be baked in")
        if self.transform is not None and not np.allclose(np.asarray(self.transform)[3], [0, 0, 0, 1]):
            raise BudgetedError("The last row of the transform is not 0 0 0 1; is the matrix transposed?")
        if self.place and self.format != "3d-tiles":
            raise BudgetedError(f"Only 3d-tiles has a place on the globe, not {self.format}")
        if self.doubles and self.format != "ply":
            raise BudgetedError(f"Only PLY holds positions as doubles, not {self.format}")

    @property
    def is_set(self) -> bool:
        """Whether the tiers are the levels of one streamed set."""
        return self.format in ("lod", "web")

    def degree_for(self, capture_degree: int) -> int:
        asked = 3 if self.sh_degree is None else self.sh_degree
        return min(capture_degree, asked, TARGETS[self.target].sh_degree if self.target else 3)
