"""A GPU that has failed in mid-job. After a driver timeout or an illegal address, only a new process can use it."""

from typing import NamedTuple

from budgeted_gs.device import cuda_device, wgpu_device

ruled_out: dict[str, str] = {}  # rasterizers that this process must not use, each with the reason
in_use: set[str] = set()  # gsplat joins it, since it shares CuPy's device and is the first to be blamed


class Fault(NamedTuple):
    rasterizer: str
    cause: str


def gpu_fault() -> Fault | None:
    """Such an error stays, and so is told from any other by asking again."""
    for device in (made() for made in (cuda_device, wgpu_device) if made.cache_info().currsize):
        try:
            device.check()
        except Exception as error:  # each driver has its own
            is_gsplat = device.api == "cupy" and "gsplat" in in_use and "gsplat" not in ruled_out
            return Fault("gsplat" if is_gsplat else device.api, str(error).strip().partition("\n")[0])
    return None
