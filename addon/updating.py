"""Importing this forgets any loaded backend, since in an update Blender forgets only the add-on's own modules."""

import sys

for name in [name for name in sys.modules if name.partition(".")[0] in ("budgeted_gs", "budgeted_kernels")]:
    del sys.modules[name]
