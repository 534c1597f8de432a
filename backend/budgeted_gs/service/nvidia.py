"""Which build of CuPy suits this machine's NVIDIA driver."""

import re
import subprocess

from budgeted_gs.service.client import NO_CONSOLE


def describe_gpus() -> str:
    """A line of `driver version, compute capability` for each NVIDIA GPU."""
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20, creationflags=NO_CONSOLE).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def cuda_extra(gpus: str) -> str | None:
    """CUDA 13 needs driver 580 and dropped the GPUs before Turing (7.5). CUDA 12 needs driver 525."""
    first = re.match(r"(\d+)[\d.]*, *(\d+\.\d+)", gpus)
    if not first or int(first[1]) < 525:
        return None
    return "cuda13" if int(first[1]) >= 580 and float(first[2]) >= 7.5 else "cuda12"
