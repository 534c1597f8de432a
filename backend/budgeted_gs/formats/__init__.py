"""Reading and writing captures and camera files."""

from pathlib import Path

from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.formats.ply_capture import PlyCapture
from budgeted_gs.formats.ply_header import read_header

__all__ = ["FileCapture", "open_capture"]


def open_capture(path: str | Path) -> FileCapture:
    """Opens a capture, reading no more than it takes to describe it."""
    return PlyCapture(Path(path), read_header(Path(path)))
