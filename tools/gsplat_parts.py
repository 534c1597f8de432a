"""Builds the parts of gsplat's torch extension that `rasterization()` needs. The whole takes minutes longer."""

import os
import sys
from pathlib import Path

_KERNELS = (
    "IntersectTile ProjectionEWA3DGSFused ProjectionEWA3DGSPacked SphericalHarmonicsCUDA RasterizeToPixels3DGSFwd"
)


def build(folder: Path) -> None:
    """Afterwards, gsplat in this process takes the result for its precompiled extension. Linux only."""
    import gsplat
    from torch.utils.cpp_extension import load

    root = Path(gsplat.__file__).parent / "cuda"
    sources = [root / "ext.cpp", *root.glob("csrc/*.cpp"), *(root / f"csrc/{name}.cu" for name in _KERNELS.split())]
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("MAX_JOBS", str(os.cpu_count()))
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)  # the kernels that were left out are never called, so they are never looked up
    try:
        extension = load(
            "gsplat_parts",
            list(map(str, sources)),
            extra_cflags=["-O1", "-w"],
            extra_cuda_cflags=["-O3", "-use_fast_math", "-w"],
            extra_ldflags=["-Wl,-z,lazy"],
            extra_include_paths=[str(root / "include"), str(root / "csrc/third_party/glm")],
            build_directory=str(folder),
        )
    finally:
        sys.setdlopenflags(flags)
    sys.modules["gsplat.csrc"] = gsplat.csrc = extension
