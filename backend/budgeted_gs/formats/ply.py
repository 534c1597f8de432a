"""Writing the PLY layout that INRIA's trainer introduced, which every tool reads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.splats import CaptureInfo, Splats


def write_ply(path: str | Path, splats: Splats | Iterable[Splats], info: CaptureInfo | None = None) -> int:
    """Returns the file's size. With batches, `info.splats` is their total."""
    if isinstance(splats, Splats):
        count, degree, batches = len(splats), splats.sh_degree, iter([splats])
    else:
        assert info is not None
        count, degree, batches = info.splats, info.sh_degree, iter(splats)
    rest = [f"f_rest_{i}" for i in range(3 * (degree + 1) ** 2 - 3)]
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", *rest, "opacity"]
    names += ["scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {count}"]
    lines += [*(f"property float {name}" for name in names), "end_header", ""]
    with atomic_write(Path(path)) as file:
        file.write("\n".join(lines).encode())
        for part in batches:
            opacity = np.clip(part.opacities, 1e-7, 1 - 1e-7)[:, None]
            higher = part.sh[:, 1:].transpose(0, 2, 1).reshape(len(part), len(rest))
            row = part.positions, np.zeros_like(part.positions), part.sh[:, 0], higher, np.log(opacity / (1 - opacity))
            file.write(np.hstack([*row, np.log(np.maximum(part.scales, 1e-12)), part.wxyz]).data)
        return file.tell()
