"""Checks and times the whole GPU path beside gsplat, with no Blender and no network, and prints a table.

python tools/gpu_check.py --fetch 3.12      # on a machine with a network, for the GPU machine's Python
python tools/gpu_check.py [--aerial DIR]    # on the GPU machine, which needs CuPy, Numba, torch and nvcc
"""

import argparse
import importlib.util
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOCAL = ROOT / "local"
# What a machine set up for GPU work often lacks, by import name.
WHEELS = {
    "gsplat": "gsplat==1.5.3",
    "platformdirs": "platformdirs",
    "deflate": "deflate",
    "backports": "backports.zstd",
    "wgpu": "wgpu==0.33.*",
    "cffi": "cffi",
    "pycparser": "pycparser",
    "rendercanvas": "rendercanvas",
    "jaxtyping": "jaxtyping",
    "wadler_lindig": "wadler-lindig",
}
VERSIONED = "numpy", "numba", "cupy", "wgpu", "torch"


def pip(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--no-deps", "--quiet"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fetch", metavar="PYTHON", help="download the wheels into local/wheels, and stop")
    parser.add_argument("--aerial", type=Path, help="a folder with lod-meta.json and views.json")
    parser.add_argument("--splats", type=int, default=8_500_000, help="of the demo city")
    parser.add_argument("--seconds", type=float, default=540, help="start nothing new after this")
    options, started = parser.parse_args(), time.monotonic()
    if options.fetch:
        return pip(
            "download",
            "--only-binary=:all:",
            "--python-version",
            options.fetch,
            "-d",
            LOCAL / "wheels",
            *WHEELS.values(),
        )

    sys.path[:0] = map(str, (ROOT / "backend", ROOT / "kernels", LOCAL / "packages"))
    if missing := [wheel for name, wheel in WHEELS.items() if not importlib.util.find_spec(name)]:
        pip("install", "--no-index", "--find-links", LOCAL / "wheels", "--target", LOCAL / "packages", *missing)
        importlib.invalidate_caches()

    versions = (f"{name} {importlib.import_module(name).__version__}" for name in VERSIONED)
    print(f"Python {sys.version.split()[0]}", *versions, sep=", ", flush=True)

    import gpu_measurements
    import gsplat_parts

    from budgeted_gs.device import cuda_device, has_wgpu_hardware, wgpu_device
    from budgeted_gs.errors import BudgetedError

    try:
        device = cuda_device()
    except BudgetedError as error:
        sys.exit(str(error))
    check = gpu_measurements.Check(
        device, wgpu_device() if has_wgpu_hardware() else None, "cuda", deadline=started + options.seconds
    )
    check.attempt("Build gsplat's rasterization()", lambda: gsplat_parts.build(LOCAL / "gsplat-build"))
    check.run(options.splats, (1920, 1080), options.aerial)
    sys.exit(1 if check.failures else 0)


if __name__ == "__main__":
    main()
