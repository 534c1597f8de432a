"""How long jobs report progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is happening and the share of the whole job that is done. It may raise `CancelledError`."""


def silent(stage: str, done: float) -> None:
    """Reports nothing."""


def span(progress: Progress, start: float, stop: float) -> Progress:
    """Progress for a step that takes the job from `start` to `stop`."""
    return lambda stage, done: progress(stage, start + (stop - start) * done)
