"""Memory shared with one child process. It has no name in any file system, so it goes when both processes do."""

import mmap
import os
import secrets
import sys
import tempfile

SIZE = 128 << 20  # address space: only the pages that a frame touches become resident


class SharedMemory:
    """The parent's side. The child gets `inherited` descriptors, and passes `handle` to `attach`."""

    handle: str
    inherited: tuple[int, ...]

    def __init__(self) -> None:
        if sys.platform == "win32":
            self.handle, self.inherited = f"budgeted-gs-{secrets.token_hex(16)}", ()
        else:
            descriptor = _anonymous_file()
            os.ftruncate(descriptor, SIZE)
            self.handle, self.inherited = str(descriptor), (descriptor,)
        self.buffer = attach(self.handle)

    def close_descriptors(self) -> None:
        """Once the child has started, the mapping alone keeps the memory."""
        for descriptor in self.inherited:
            os.close(descriptor)


def attach(handle: str) -> mmap.mmap:
    if sys.platform == "win32":
        return mmap.mmap(-1, SIZE, tagname=handle)
    else:
        return mmap.mmap(int(handle), SIZE)


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("budgeted-gs-frames")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
