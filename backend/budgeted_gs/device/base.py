"""What the rest of the backend may ask of a device."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

DeviceArray = Any  # a NumPy or CuPy array
Kernel = Callable[..., None]


class Device(Protocol):
    name: str
    is_gpu: bool
    workers: int  # rows that a table needs for `language.worker`
    xp: Any  # numpy or cupy

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        """Runs a kernel over `count` items. `grain` is the fewest items worth waking a CPU thread for."""

    def team_rows(self, count: int) -> int:
        """Rows that scratch needs for `language.team_row`, in a launch of `count` teams."""

    def allocate(self, size: int) -> DeviceArray:
        """Uninitialised bytes that go back to the system when they are dropped."""

    def upload(self, array: np.ndarray) -> DeviceArray:
        """The array on the device; on the CPU, not a copy."""

    def download(self, array: DeviceArray) -> np.ndarray:
        """The array on the host; on the CPU, not a copy."""

    def download_into(self, array: DeviceArray, out: np.ndarray) -> None: ...

    def free_memory(self) -> int: ...

    def cached_memory(self) -> int:
        """What `trim` would return."""

    def trim(self) -> None:
        """Returns cached, unused memory to the system."""


def kernel_arguments(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Scalars as int32 and float32, so that each kernel has one signature and no float64."""
    return tuple(
        np.int32(a) if isinstance(a, int | np.integer) else np.float32(a) if isinstance(a, float | np.floating) else a
        for a in arguments
    )
