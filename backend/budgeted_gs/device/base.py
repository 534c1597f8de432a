"""What the rest of the backend may ask of a device."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from budgeted_gs.device.tape import Player, Tape
from budgeted_kernels.language import GPU_TEAM

DeviceArray = Any  # of NumPy, CuPy or `wgpu_arrays`
Kernel = Callable[..., None]


class Device(Hashable, Protocol):
    name: str
    api: str  # what reaches it: "cpu", "cupy" or "wgpu"
    has_own_memory: bool  # so arrays must be copied to and from it, and the host waits for each that it reads
    builds_trees: bool  # that takes 64-bit integers, and a sort of them
    short_int: Any  # the smallest integer type that it writes at full speed
    largest_array: float  # bytes
    workers: int  # rows that a table needs for `language.worker`
    xp: Any  # numpy or cupy. Unless it `builds_trees`, there may be only `empty` and `zeros`

    def launch(self, kernel: Kernel, count: int, *arguments: Any, grain: int = 2048) -> None:
        """Runs a kernel over `count` items. `grain` is the fewest items worth waking a CPU thread for."""

    def player(self, tape: Tape, outputs: Sequence[DeviceArray]) -> Player:
        """For a tape of its launches. Only a device that `has_own_memory` makes tapes."""

    def zero(self, array: DeviceArray) -> None:
        """Of 32-bit elements. Unlike an array's own `fill`, it goes on a tape."""

    def team_rows(self, count: int) -> int:
        """Rows that scratch needs for `language.team_row`, in a launch of `count` teams."""

    @property
    def accumulate(self) -> Callable[[DeviceArray], None]:
        """Turns contiguous int32 counts into their running totals, which stop at 2³¹ - 1. It allocates nothing."""

    def marked(self, marks: DeviceArray) -> DeviceArray:
        """The places of the true ones, as int32."""

    def check(self) -> None:
        """Raises if the device has failed for good."""

    def allocate(self, size: int) -> DeviceArray:
        """Uninitialised bytes that go back to the system when they are dropped."""

    def allocate_on_host(self, size: int) -> np.ndarray:
        """Uninitialised bytes that `download_into` fills at its fastest."""

    def upload(self, array: np.ndarray) -> DeviceArray:
        """The array on the device; on the CPU, not a copy."""

    def download(self, array: DeviceArray) -> np.ndarray:
        """The array on the host; on the CPU, not a copy."""

    def download_into(self, array: DeviceArray, out: np.ndarray) -> None: ...

    def downloading(self, array: DeviceArray) -> AbstractContextManager[np.ndarray]:
        """A small array as it is now, to be read after the block. Work launched in the block is not waited for."""

    def free_memory(self) -> int: ...

    def cached_memory(self) -> int:
        """What `trim` would return."""

    def trim(self, pinned: bool = False) -> None:
        """Returns cached, unused memory to the system. The host's `pinned` memory is slow to get again."""


def items_per_team(kernel: Kernel) -> int:
    """On a GPU."""
    return 1 if "teams" in kernel.__code__.co_names else GPU_TEAM


def kernel_arguments(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Scalars as int32 and float32, so that each kernel has one signature and no float64."""
    return tuple(
        np.int32(a) if isinstance(a, int | np.integer) else np.float32(a) if isinstance(a, float | np.floating) else a
        for a in arguments
    )
