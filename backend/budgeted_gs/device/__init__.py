"""Where kernels run: CPU threads through Numba, or an NVIDIA GPU through CuPy."""

from functools import cache

from budgeted_gs.device.base import Device
from budgeted_gs.errors import BudgetedError

__all__ = ["Device", "best_device", "cpu_device", "cuda_device"]


@cache
def cpu_device() -> Device:
    from budgeted_gs.device.cpu import CpuDevice

    return CpuDevice()


@cache
def cuda_device() -> Device:
    """Raises `BudgetedError` with the reason if there is no usable GPU."""
    try:
        from budgeted_gs.device.cuda import CudaDevice

        return CudaDevice()
    except ImportError as error:
        cause = "CuPy is not installed" if error.name == "cupy" else f"CuPy does not load: {str(error).strip()}"
        raise BudgetedError(" ".join(cause.split())) from error
    except RuntimeError as error:
        raise BudgetedError(f"No usable NVIDIA GPU: {error}") from error


def best_device() -> Device:
    """The GPU if it passes its self-test, else the CPU."""
    from budgeted_gs.render.selftest import rasterizer_status

    return cuda_device() if rasterizer_status("cupy").usable else cpu_device()
