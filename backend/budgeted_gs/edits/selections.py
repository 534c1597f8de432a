"""Selections: tests that each splat passes or fails by itself, and the ways to combine them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from budgeted_gs.edits.storing import Stored
from budgeted_gs.errors import BudgetedError
from budgeted_gs.splats import Splats
from budgeted_gs.transforms import moved

Mode = Literal["add", "subtract", "intersect", "invert"]


class Boxes(NamedTuple):
    """Boxes around the centres of groups of splats."""

    centres: np.ndarray  # (n, 3)
    halves: np.ndarray  # (n, 3), of the sides
    reaches: np.ndarray  # (n,): no splat in a box is larger

    @staticmethod
    def around(splats: Splats) -> "Boxes":
        """One for all of them."""
        across = np.ascontiguousarray(splats.positions.T, np.float64)  # NumPy is slow to reduce short rows
        low, high = across.min(axis=1), across.max(axis=1)
        return Boxes((low + high)[None] / 2, (high - low)[None] * 0.500001, splats.scales.max()[None])

    def moved(self, matrix: np.ndarray) -> "Boxes":
        """Under the rows of an affine map, which may be any in number."""
        return Boxes(moved(self.centres, matrix), self.halves @ np.abs(matrix[:, :3]).T, self.reaches)


class Cover(NamedTuple):
    """What a selection holds of each box. If it cannot tell, it says that it may hold some, and not surely all."""

    all: np.ndarray
    some: np.ndarray


class Selection(Stored):
    """Combine them with `|`, `&`, `-` and `~`."""

    def weights(self, splats: Splats) -> np.ndarray:
        """From 0 to 1 for each splat. Only a soft edge gives anything in between."""
        raise NotImplementedError

    def cover(self, boxes: Boxes) -> Cover:
        """This is what lets an edit pass over most of a tree without reading it."""
        return Cover(np.zeros(len(boxes.centres), bool), np.ones(len(boxes.centres), bool))

    def then(self, mode: Mode, other: "Selection") -> "Selection":
        return Combined([*(self.steps if isinstance(self, Combined) else [("add", self)]), (mode, other)])

    def __or__(self, other: "Selection") -> "Selection":
        return self.then("add", other)

    def __and__(self, other: "Selection") -> "Selection":
        return self.then("intersect", other)

    def __sub__(self, other: "Selection") -> "Selection":
        return self.then("subtract", other)

    def __invert__(self) -> "Selection":
        return self.then("invert", Everything())


@dataclass(frozen=True, eq=False)
class Everything(Selection):
    def weights(self, splats: Splats) -> np.ndarray:
        return np.ones(len(splats), np.float32)

    def cover(self, boxes: Boxes) -> Cover:
        return Cover(*np.ones((2, len(boxes.centres)), bool))


@dataclass(frozen=True, eq=False)
class Combined(Selection):
    """Steps from an empty selection. As a flat list, they can be as many as an artist makes."""

    steps: Sequence[tuple[Mode, Selection]]

    def __post_init__(self) -> None:
        if not all(mode in get_args(Mode) and isinstance(part, Selection) for mode, part in self.steps):
            raise BudgetedError("Only selections can be combined")

    def weights(self, splats: Splats) -> np.ndarray:
        total = np.zeros(len(splats), np.float32)
        around = Boxes.around(splats) if len(self.steps) > 3 and len(splats) else None
        for mode, part in self.steps:
            is_far = around is not None and not part.cover(around).some[0]
            total = _stepped(total, mode, np.zeros_like(total) if is_far else part.weights(splats))
        return total

    def cover(self, boxes: Boxes) -> Cover:
        return self.joined([part.cover(boxes) for _, part in self.steps], len(boxes.centres))

    def joined(self, covers: Sequence[Cover], count: int) -> Cover:
        """From the cover of each step."""
        bounds = np.zeros((2, count), np.int8)  # the least and the greatest weight in each box
        for (mode, _), cover in zip(self.steps, covers, strict=True):
            own = np.array(cover[::-1] if mode == "subtract" else cover, np.int8)
            bounds = _stepped(bounds[::-1] if mode == "invert" else bounds, mode, own)
        return Cover(*bounds.astype(bool))


def _stepped(total: np.ndarray, mode: Mode, part: np.ndarray) -> np.ndarray:
    if mode == "add":
        return np.maximum(total, part)
    if mode == "invert":
        return np.minimum(1 - total, part)
    return np.minimum(total, part if mode == "intersect" else 1 - part)


@dataclass(frozen=True, eq=False)
class Moved(Selection):
    """The splats that `selection` would hold if their centres were moved by `matrix`."""

    selection: Selection
    matrix: np.ndarray  # (4, 4)

    def __post_init__(self) -> None:
        self._hold("matrix", np.float64, 4, 4)

    def weights(self, splats: Splats) -> np.ndarray:
        return self.selection.weights(replace(splats, positions=moved(splats.positions, self.matrix[:3])))

    def cover(self, boxes: Boxes) -> Cover:
        centres, halves, reaches = boxes.moved(self.matrix[:3])
        return self.selection.cover(Boxes(centres, halves + 2e-7 * (np.abs(centres) + halves), reaches))  # float32


@dataclass(frozen=True, eq=False)
class ByColour(Selection):
    """Splats whose colour, averaged over all directions, is near this one in every channel."""

    colour: ArrayLike  # display-encoded RGB
    tolerance: float = 0.1

    def __post_init__(self) -> None:
        self._hold("colour", np.float64, 3)
        self._hold("tolerance", np.float64)

    def weights(self, splats: Splats) -> np.ndarray:
        red, green, blue = np.abs(np.clip(splats.colours, 0, 1) - self.colour).T
        return (np.maximum(np.maximum(red, green), blue) <= self.tolerance).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Between(Selection):
    least: float = 0.0
    most: float = 1e30

    def __post_init__(self) -> None:
        for name in "least", "most":
            object.__setattr__(self, name, min(getattr(self, name), 1e30))
            self._hold(name, np.float64)

    def _holds(self, values: np.ndarray) -> np.ndarray:
        return ((values >= self.least) & (values <= self.most)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class BySize(_Between):
    """A splat's size is its largest standard deviation."""

    def weights(self, splats: Splats) -> np.ndarray:
        x, y, z = splats.scales.T
        return self._holds(np.maximum(np.maximum(x, y), z))


@dataclass(frozen=True, eq=False)
class ByOpacity(_Between):
    def weights(self, splats: Splats) -> np.ndarray:
        return self._holds(np.minimum(splats.opacities, 1))


def softened(depths: np.ndarray, softness: float) -> np.ndarray:
    """Weights from how deep inside a shape each splat lies. A soft edge rises from the surface inwards."""
    if not softness:
        return (depths >= 0).astype(np.float32)
    shares = np.clip(depths / softness, 0, 1).astype(np.float32)
    return shares * shares * (3 - 2 * shares)
