"""What this machine has of NVIDIA's driver and CUDA toolchain."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from budgeted_gs.errors import BudgetedError

NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_TORCH_BUILDS = {"12": "cu126", "13": "cu130"}


def describe_gpus() -> str:
    """A line of `driver version, compute capability` for each NVIDIA GPU."""
    return _output_of(["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"])


def cuda_extra(gpus: str) -> str | None:
    """CUDA 13 needs driver 580 and dropped the GPUs before Turing (7.5). CUDA 12 needs driver 525."""
    first = re.match(r"(\d+)[\d.]*, *(\d+\.\d+)", gpus)
    if not first or int(first[1]) < 525:
        return None
    return "cuda13" if int(first[1]) >= 580 and float(first[2]) >= 7.5 else "cuda12"


def torch_build() -> str:
    """The build of torch that matches the CUDA toolkit. Raises with each part that building gsplat lacks."""
    nvcc = _nvcc()
    release = re.search(r"release (\d+)\.", _output_of([str(nvcc), "--version"])) if nvcc else None
    build = _TORCH_BUILDS.get(release[1]) if release else None
    compiler, advice = ("cl", "Visual Studio's cl.exe on PATH") if sys.platform == "win32" else ("c++", "g++")
    needs = {
        "an NVIDIA GPU with driver 525 or later": cuda_extra(describe_gpus()),
        "nvcc from CUDA Toolkit 12 or 13": build,
        f"a C++ compiler ({advice})": shutil.which(compiler),
    }
    if missing := [need for need, found in needs.items() if not found]:
        raise BudgetedError(f"gsplat cannot be built without {' and '.join(missing)}")
    return str(build)


def environment_for(python: str) -> dict[str, str]:
    """torch checks gsplat's build at each start. It needs the environment's ninja, and follows no link to nvcc."""
    folders = [str(Path(python).parent)] * Path(python).is_absolute() + [os.environ.get("PATH", os.defpath)]
    environment = {**os.environ, "PATH": os.pathsep.join(folders)}
    if nvcc := _nvcc():
        environment.setdefault("CUDA_HOME", str(nvcc.resolve().parents[1]))
    return environment


def _nvcc() -> Path | None:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    folders = [Path(home, "bin"), *os.get_exec_path()] if home else [*os.get_exec_path(), "/usr/local/cuda/bin"]
    found = shutil.which("nvcc", path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def _output_of(command: list[str]) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20, creationflags=NO_CONSOLE).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
