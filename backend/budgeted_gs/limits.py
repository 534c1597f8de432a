"""The largest inputs accepted. Anything past these is refused before memory is spent on it."""

MAX_SPLATS = 2_000_000_000
MAX_FRAME_SIDE = 32_768
MAX_CAMERAS = 1_000_000
