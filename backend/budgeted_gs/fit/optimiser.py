"""The one loop that refines tiers and trains captures: draw a view, compare it, and step the splats that it touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.fit.losses import Loss
from budgeted_gs.fit.painter import Painter, Window
from budgeted_gs.fit.rows import change_width
from budgeted_gs.metrics import psnr
from budgeted_kernels.arrays import scale_floats
from budgeted_kernels.fit.adam import adam_step
from budgeted_kernels.fit.projection import Change

MEMORY = 0.99


class Shot(NamedTuple):
    camera: Camera
    image: np.ndarray  # (height, width, 4) premultiplied bytes, on the host
    weight: float = 1.0
    window: Window | None = None


@dataclass(frozen=True)
class Tuning:
    """Adam's rates, which are the steps that a parameter takes while its gradient keeps its sign."""

    position: float  # of the splat's own size
    scale: float  # logarithm
    rotation: float  # radians
    opacity: float  # logit
    colour: float
    higher_sh: float
    decay_from: float = 0.0  # the share of the steps after which rates fall, in a line, to nothing
    opacity_cost: float = 0.0  # added to the loss for each unit of a splat's opacity
    size_cost: float = 0.0  # and for each pixel of its scales
    momentum: float = 0.8
    memory: float = MEMORY  # of the mean squared gradient

    def rates(self, width: int, done: float) -> np.ndarray:
        """A `Change` of this many columns."""
        row = np.empty(width)
        row[Change.position], row[Change.log_scales], row[Change.turn] = self.position, self.scale, self.rotation
        row[Change.opacity], row[Change.sh] = self.opacity, self.higher_sh
        row[Change.sh][:3] = self.colour
        return (row * min(1, (1 - done) / (1 - self.decay_from))).astype(np.float32)


@dataclass
class FitState:
    """Rows of splats, and for those at the start that are free to change, Adam's two moments and count of steps."""

    rows: np.ndarray
    means: np.ndarray  # each a `Change`
    squares: np.ndarray
    steps: np.ndarray

    @staticmethod
    def fresh(free: np.ndarray, *fixed: np.ndarray) -> "FitState":
        means, squares = (np.zeros((len(free), change_width(free)), np.float32) for _ in range(2))
        return FitState(np.concatenate([free, *fixed]), means, squares, np.zeros(len(free), np.int32))


class Optimiser:
    def __init__(self, painter: Painter, loss: Loss, tuning: Tuning, state: FitState) -> None:
        self._painter, self._device, self._loss, self.tuning = painter, painter.device, loss, tuning
        self.state = state

    @property
    def state(self) -> FitState:
        """On the host. Assign to it after changing it."""
        return FitState(*map(self._device.download, (self.rows, *self._adam)))

    @state.setter
    def state(self, state: FitState) -> None:
        self.rows, *self._adam = map(self._device.upload, (state.rows, state.means, state.squares, state.steps))

    def run(self, shots: Sequence[Shot], steps: int, *, first: int = 0, seed: int = 0) -> Iterator[int]:
        """Yields the count of steps done after each. Every round takes all shots, in an order that `seed` fixes."""
        painter, device = self._painter, self._device
        for step in range(first, steps):
            tuning, (round_number, place) = self.tuning, divmod(step, len(shots))
            shot = shots[np.random.default_rng([seed, round_number]).permutation(len(shots))[place]]
            gradient = self._loss(painter.draw(self.rows, shot.camera, shot.window), device.upload(shot.image))
            if shot.weight != 1:
                device.launch(scale_floats, gradient.size, float(shot.weight), gradient.reshape(-1), grain=1 << 18)
            rates = device.upload(tuning.rates(change_width(self.rows), step / steps))
            settings = tuning.opacity_cost, tuning.size_cost, tuning.momentum, tuning.memory
            arguments = *painter.backward(gradient), rates, *settings
            count = len(painter.projection.visible)
            device.launch(adam_step, count, *painter.projection, *arguments, *self._adam, grain=1024)
            yield step + 1


def mean_psnr(painter: Painter, rows: np.ndarray, shots: Sequence[Shot]) -> float:
    device, on_device = painter.device, painter.device.upload(rows)
    return float(np.mean([psnr(device.download(painter.draw(on_device, s.camera, s.window)), s.image) for s in shots]))
