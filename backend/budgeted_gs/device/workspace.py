"""Reusable buffers on a device, under a hard limit."""

import math
from typing import Any

import numpy as np

from budgeted_gs.device.base import Device, DeviceArray
from budgeted_gs.device.tape import abandon_tape


class OverLimitError(MemoryError):
    """The work does not fit. The caller makes it smaller and tries again."""

    def __init__(self, needed: int) -> None:
        super().__init__(f"{needed} bytes are needed")
        self.needed = needed


class Workspace:
    """Buffers are kept by name from call to call, so that steady work allocates nothing."""

    def __init__(self, device: Device, limit: float = math.inf) -> None:
        self.device, self.limit = device, limit
        self._buffers: dict[str, DeviceArray] = {}
        self._sizes: dict[str, int] = {}
        self.kept: dict[str, Any] = {}  # results that count against the limit, and so must go when it is cleared

    @property
    def held(self) -> int:
        return sum(self._sizes.values())

    def array(self, name: str, shape: int | tuple[int, ...], dtype: Any) -> DeviceArray:
        """Uninitialised. It takes the place of the last array of this name."""
        size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or self._sizes[name] < size:
            self.release(name)
            self.charge(name, size)
            self._sizes[name] += int(min(size // 4, (self.limit - self.held) / 8))  # room to grow
            self.device.trim()
            self._buffers[name] = self.device.allocate(self._sizes[name])
        return self._buffers[name][:size].view(dtype).reshape(shape)

    def size_of(self, name: str) -> int:
        """The bytes that an array of this name may have with no new allocation."""
        return self._sizes[name] if name in self._buffers else 0

    def charge(self, name: str, size: int) -> None:
        """Counts memory that something else allocates, such as an upload."""
        needed = self.held - self._sizes.get(name, 0) + size
        if needed > self.limit:
            raise OverLimitError(needed)
        self._sizes[name] = size
        # The blocks that CuPy keeps from earlier work are of no use to a larger piece.
        if self.device.cached_memory() > min(self.limit - needed, 4 * needed):
            self.device.trim()

    def release(self, *names: str) -> None:
        for name in names:
            if self._buffers.pop(name, None) is not None:
                abandon_tape()
            self._sizes.pop(name, None)

    def clear(self) -> None:
        self.kept.clear()
        self.release(*self._sizes)
        self.device.trim()
