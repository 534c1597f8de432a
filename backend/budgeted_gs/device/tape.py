"""A record of the launches that one thread makes, so that a GPU can run them again with no Python in between."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np


@dataclass(eq=False)
class Tape:
    """It keeps alive every array that its launches use."""

    launches: list[Any] = field(default_factory=list)  # in the device's own form
    inputs: list[tuple[np.ndarray, Any]] = field(default_factory=list)  # host arrays that may change, and their copies
    bounds: list[tuple[Any, int]] = field(default_factory=list)  # counts on the device, and the room that each had


class Player(Protocol):
    def play(self, outs: Sequence[np.ndarray]) -> None:
        """Sends the tape's inputs, runs its launches, and waits once, for the outputs."""


_in_hand: ContextVar[Tape | None] = ContextVar("tape", default=None)
tape_in_hand = _in_hand.get


@contextmanager
def taping() -> Iterator[Tape]:
    """The launches run as usual too."""
    token = _in_hand.set(tape := Tape())
    try:
        yield tape
    finally:
        _in_hand.reset(token)


def abandon_tape() -> None:
    """Empties the tape in hand and stops it, so that a buffer that it uses can be freed."""
    if tape := tape_in_hand():
        tape.launches, tape.inputs, tape.bounds = [], [], []
        _in_hand.set(None)
