"""What can be done to a selection. Edits apply in order, each to what the earlier ones left or added."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.edits.selections import Moved, Selection
from budgeted_gs.edits.storing import Stored
from budgeted_gs.errors import BudgetedError
from budgeted_gs.transforms import translation

_LUMA = np.array([0.2126, 0.7152, 0.0722])
_DISPLAY_GAMMA = 2.2
_HIGHLIGHT = np.column_stack([0.3 * np.eye(3) + 0.15 * _LUMA, [0.58, 0.3, 0.0]])  # Blender's orange, over the detail


def grading(exposure: float = 0.0, saturation: float = 1.0, tint: ArrayLike = (1, 1, 1)) -> np.ndarray:
    """(3, 3), for display-encoded colour. `exposure` is in stops."""
    gains = np.asarray(tint, np.float64) * 2 ** (exposure / _DISPLAY_GAMMA)
    return np.diag(gains) @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)


@dataclass(frozen=True, eq=False)
class Edit(Stored):
    selection: Selection

    def __post_init__(self) -> None:
        if not isinstance(self.selection, Selection):
            raise BudgetedError(f"An edit needs a selection, not {type(self.selection).__name__}")

    def shifted(self, offset: ArrayLike) -> Self:
        """For coordinates in which the same splats lie `offset` further on."""
        return replace(self, selection=Moved(self.selection, translation(np.negative(offset))))


@dataclass(frozen=True, eq=False)
class Delete(Edit):
    """Within a soft edge, splats fade."""


@dataclass(frozen=True, eq=False)
class Recolour(Edit):
    matrix: np.ndarray  # (3, 4): an affine map of display-encoded RGB

    def __post_init__(self) -> None:
        super().__post_init__()
        self._hold("matrix", np.float64, 3, 4)

    @staticmethod
    def graded(
        selection: Selection, exposure: float = 0.0, saturation: float = 1.0, tint: ArrayLike = (1, 1, 1)
    ) -> "Recolour":
        return Recolour(selection, np.column_stack([grading(exposure, saturation, tint), np.zeros(3)]))

    @staticmethod
    def painted(
        selection: Selection, colour: ArrayLike, strength: float = 1.0, keep_shading: bool = True
    ) -> "Recolour":
        """To keep shading, each splat takes the colour at its own brightness, or as near to that as the colour gets."""
        colour, paint = np.asarray(colour, np.float64), np.zeros((3, 4))
        if keep_shading:
            paint[:, :3] = np.outer(colour / max(colour @ _LUMA, 0.6 * colour.max(), 1e-6), _LUMA)
        else:
            paint[:, 3] = colour
        return Recolour(selection, strength * paint + (1 - strength) * np.eye(3, 4))


@dataclass(frozen=True, eq=False)
class Highlight(Recolour):
    """Shows a selection, and has the edited tree count it as `highlighted`."""

    matrix: np.ndarray = field(default_factory=_HIGHLIGHT.copy)


@dataclass(frozen=True, eq=False)
class Clone(Edit):
    """Adds copies of the selected splats. Within a soft edge, they fade."""

    move: np.ndarray  # (4, 4) of their centres. They are not turned, so it should be near a translation
    gains: ArrayLike = (1, 1, 1)  # of their red, green and blue

    def __post_init__(self) -> None:
        super().__post_init__()
        self._hold("move", np.float64, 4, 4)
        self._hold("gains", np.float64, 3)

    def shifted(self, offset: ArrayLike) -> Self:
        return replace(super().shifted(offset), move=translation(offset) @ self.move @ translation(np.negative(offset)))
