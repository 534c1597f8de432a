"""Messages between Blender and a worker: JSON objects that may hold NumPy arrays.

On the pipe a message is two little-endian 32-bit lengths, the JSON text, and the bytes of its inline arrays. Large
arrays lie in shared memory instead. A worker serves one call at a time, so that memory has one owner at any moment:

    client: {"call": name, "arguments": {...}}, then perhaps {"cancel": true}
    worker: any number of {"stage": text, "done": share}, then {"result": ...} or {"error": text, "kind": ...}
"""

import json
import math
import mmap
import struct
import threading
from typing import IO, Any

import numpy as np

from budgeted_gs.errors import BudgetedError

Message = dict[str, Any]

_LENGTHS = struct.Struct("<II")
_MAX_TEXT = 1 << 29
_MAX_INLINE = (1 << 32) - 1
_SMALLEST_SHARED = 1 << 16
_ALIGNMENT = 64
_READ_STEP = 1 << 24
_DTYPES = ("uint8", "int32", "uint32", "int64", "float32", "float64")


class ProtocolError(BudgetedError):
    """The other side sent something that is not a message."""


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes], shared: mmap.mmap | bytearray) -> None:
        self._reader, self._writer, self._shared = reader, writer, shared
        self._sending = threading.Lock()

    def send(self, message: Message) -> None:
        inline = bytearray()
        shared_used = 0

        def place(array: Any) -> Any:
            nonlocal shared_used
            if isinstance(array, np.generic):
                return array.item()
            if not isinstance(array, np.ndarray) or array.dtype.name not in _DTYPES:
                raise TypeError(f"{type(array).__name__} cannot be sent")
            is_shared = _SMALLEST_SHARED <= array.nbytes <= len(self._shared) - shared_used
            if is_shared:
                offset = shared_used
                np.ndarray(array.shape, array.dtype, self._shared, offset)[...] = array
                shared_used += array.nbytes + -array.nbytes % _ALIGNMENT
            else:
                inline.extend(bytes(-len(inline) % _ALIGNMENT))
                offset = len(inline)
                inline.extend(array.tobytes())
            return {"$array": [array.dtype.name, array.shape, is_shared, offset]}

        with self._sending:
            text = json.dumps(message, default=place).encode()
            if len(text) > _MAX_TEXT or len(inline) > _MAX_INLINE:
                raise BudgetedError("More than 4 GB of geometry cannot pass between Blender and the backend at once")
            self._writer.write(_LENGTHS.pack(len(text), len(inline)) + text)
            self._writer.write(inline)
            self._writer.flush()

    def receive(self) -> Message:
        """The next message. Its arrays may view the shared memory, which the next call overwrites.

        Raises `EOFError` once the other side has gone.
        """
        text_length, inline_length = _LENGTHS.unpack(self._read(_LENGTHS.size))
        if text_length > _MAX_TEXT:
            raise ProtocolError(f"A message claims {text_length} bytes of text")
        text, inline = self._read(text_length), self._read(inline_length)

        def restore(value: Message) -> Any:
            if "$array" not in value:
                return value
            dtype, shape, is_shared, offset = value["$array"]
            if dtype not in _DTYPES or min([offset, *shape]) < 0:
                raise ValueError("an impossible array")
            return np.frombuffer(self._shared if is_shared else inline, dtype, math.prod(shape), offset).reshape(shape)

        try:
            message = json.loads(text, object_hook=restore)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ProtocolError(f"A message cannot be read: {error}") from error
        if not isinstance(message, dict):
            raise ProtocolError("A message is not a JSON object")
        return message

    def _read(self, count: int) -> bytearray:
        """In steps, so that a false length costs no memory."""
        data = bytearray()
        while len(data) < count:
            part = self._reader.read(min(count - len(data), _READ_STEP))
            if not part:
                raise EOFError
            data += part
        return data
