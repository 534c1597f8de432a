"""A view's threshold and the counts that go with it. Kernels write them, and the host need not look until the end."""

from typing import NamedTuple

import numpy as np

from budgeted_gs.device.base import Device
from budgeted_kernels.choosing import Levels, Tallies


class Sizes(NamedTuple):
    """Of the buffers for a ranking and its cut."""

    chunks: int
    splats: int

    def with_headroom(self) -> "Sizes":
        return Sizes(self.chunks * 5 // 4 + 32, self.splats * 9 // 8 + 2048)

    def suit(self, needed: "Sizes") -> bool:
        """Whether these leave room for the next frame to need a little more, and waste little."""
        ideal = needed.with_headroom()
        return all(1.03 * least <= own <= 1.3 * best for own, least, best in zip(self, needed, ideal, strict=True))


class Reading(NamedTuple):
    """A view's `Levels` and `Tallies`, on the host."""

    floor: float
    lowest: float
    wanted: float
    threshold: float
    c: float
    forecast_size: float
    chunks: int
    fault: int
    splats: int
    size_at_floor: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.chunks, self.splats)


class Choice:
    """With a `guess`, work is launched at those sizes and nothing is read back on the way."""

    def __init__(self, device: Device, guess: Sizes | None = None) -> None:
        self._device, self.guess = device, guess
        self.words = device.xp.empty(Levels.WIDTH + Tallies.WIDTH, np.int32)
        self.levels = self.words[: Levels.WIDTH].view(np.float32)
        self.tallies = self.words[Levels.WIDTH :]
        self.floor, self.threshold = (self.levels[at : at + 1] for at in (Levels.floor, Levels.threshold))
        self._settled: Reading | None = None

    def read(self) -> Reading:
        """Waits for the device, unless the choice has been settled."""
        return self._settled or _reading(self._device.download(self.words))

    def settle(self, words: np.ndarray) -> None:
        """Takes its final `words`, which came to the host along with the picture."""
        self._settled = _reading(words)


def _reading(words: np.ndarray) -> Reading:
    values = words[: Levels.WIDTH].view(np.float32).tolist() + words[Levels.WIDTH :].tolist()
    return Reading(**dict(zip((*Levels.NAMES, *Tallies.NAMES), values, strict=True)))
