"""A stable sort of keys with int32 values on a GPU, which neither allocates nor waits."""

from typing import Any

import numpy as np

from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_kernels import gpu_sorting
from budgeted_kernels.gpu_sorting import BATCH, DIGIT_BITS, DIGITS

MOST_KEYS = 2**31 - 2 * BATCH
FEW_BATCHES = 16  # so few that each team adds up their tallies for itself, which saves a launch


def batch_bytes(key_type: Any) -> int:
    """Keys and values twice over, and the tallies."""
    return 2 * BATCH * (np.dtype(key_type).itemsize + 4) + 4 * DIGITS


def room_to_sort(space: Workspace, name: str, key_type: Any) -> int:
    """How many keys the buffer of this name already has room for."""
    return min(space.size_of(name) // batch_bytes(key_type) * BATCH, MOST_KEYS)


class RadixSort:
    """Fill `keys` and `values`. After `sort`, the same names give them in order, and the spares are free to use."""

    def __init__(self, space: Workspace, name: str, size: int, key_type: Any) -> None:
        self._device, self._batches = space.device, -(-size // BATCH)
        room = self._batches * BATCH
        words = space.array(name, self._batches * batch_bytes(key_type) // 4, np.int32)
        self.values, self.spare_values = words[:size], words[room : room + size]
        self._tallies = words[2 * room : 2 * room + self._batches * DIGITS]
        keys = words[2 * room + self._batches * DIGITS :].view(key_type)
        self.keys, self.spare_keys = keys[:size], keys[room : room + size]

    def sort(self, bits: int, counted: DeviceArray | None = None) -> None:
        """By the lowest `bits` of the keys, as unsigned numbers. `counted` holds how many, if not all, are in use."""
        launch, batches, passes = self._device.launch, self._batches, -(-bits // DIGIT_BITS)
        count, is_long = (self.values[:0] if counted is None else counted, len(self.keys)), batches > FEW_BATCHES
        for step in range(passes):
            shift, end = bits * step // passes, bits * (step + 1) // passes
            digits = *count, shift, (1 << end - shift) - 1, self.keys, self._tallies
            launch(gpu_sorting.tally_digits, batches, *digits)
            if is_long:
                launch(gpu_sorting.accumulate_tallies, DIGITS, *count, self._tallies)
            spares = self.spare_keys, self.spare_values
            launch(gpu_sorting.scatter_by_digit, batches, *digits, int(is_long), self.values, *spares)
            (self.keys, self.values), (self.spare_keys, self.spare_values) = spares, (self.keys, self.values)
