"""Reading and writing captures and camera files."""

from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.formats.opening import CAPTURE_SUFFIXES, open_capture

__all__ = ["CAPTURE_SUFFIXES", "FileCapture", "open_capture"]
