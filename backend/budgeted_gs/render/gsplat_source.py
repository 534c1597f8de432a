"""gsplat's blend kernels, cut from its installed sources and made fit for NVRTC. gsplat itself is never imported.

Each becomes a device function that a kernel of ours calls. So the compiler checks the arguments against whichever
version is installed, and the count of pairs, which gsplat takes from the host, is read on the device.
"""

import importlib.util
import re
from pathlib import Path
from typing import Literal

from budgeted_gs.errors import BudgetedError
from budgeted_kernels.projection import ALPHA_MIN

Direction = Literal["forward", "backward"]

# What the kernels use of glm, torch and cooperative groups, so that they compile with no header at all.
_PRELUDE = """
typedef int int32_t;
typedef unsigned uint32_t;
struct vec2 { float x, y; };
struct vec3 { float x, y, z; };
#define gpuAtomicAdd atomicAdd

namespace cg {
struct Block {
  __device__ uint3 group_index() const { return blockIdx; }
  __device__ uint3 thread_index() const { return threadIdx; }
  __device__ unsigned thread_rank() const { return threadIdx.y * blockDim.x + threadIdx.x; }
  __device__ unsigned size() const { return blockDim.x * blockDim.y; }
  __device__ void sync() const { __syncthreads(); }
};
template <int Size> struct thread_block_tile {
  static_assert(Size == 32, "a whole warp");
  __device__ unsigned thread_rank() const { return Block().thread_rank() % Size; }
  __device__ bool any(bool vote) const { return __ballot_sync(~0u, vote) != 0; }
};
template <typename T> struct greater { __device__ T operator()(T a, T b) const { return a > b ? a : b; } };
struct Sum { __device__ float operator()(float a, float b) const { return a + b; } };

__device__ inline Block this_thread_block() { return {}; }
template <int Size> __device__ thread_block_tile<Size> tiled_partition(Block) { return {}; }
template <typename T, typename Combine> __device__ T reduce(thread_block_tile<32>, T value, Combine combine) {
  #pragma unroll
  for (int apart = 16; apart > 0; apart /= 2) value = combine(value, __shfl_xor_sync(~0u, value, apart));
  return value;
}
}

template <int = 0, typename Floats> __device__ void warpSum(Floats& floats, cg::thread_block_tile<32> warp) {
  float* each = reinterpret_cast<float*>(&floats);
  #pragma unroll
  for (unsigned k = 0; k < sizeof(Floats) / sizeof(float); ++k) each[k] = cg::reduce(warp, each[k], cg::Sum());
}
"""

_SCENE_PARAMETERS = """int splat_count, int width, int height, const vec2* __restrict__ centres,
    const vec3* __restrict__ conics, const float* __restrict__ colours, const float* __restrict__ opacities,
    const int* __restrict__ starts, const int* __restrict__ splats"""
# One image, not packed, with no background and no mask. The grid is 1 x rows x columns of tiles.
_SCENE_ARGUMENTS = """1, splat_count, starts[gridDim.y * gridDim.z], false, centres, conics, colours, opacities,
    nullptr, nullptr, width, height, blockDim.x, gridDim.z, gridDim.y, starts, splats"""

_CALLERS = {
    "forward": f"""
extern "C" __global__ void gsplat_forward({_SCENE_PARAMETERS},
    float* __restrict__ rgb, float* __restrict__ alpha, int* __restrict__ last_pairs) {{
  rasterize_to_pixels_3dgs_fwd_kernel<3, float>({_SCENE_ARGUMENTS}, rgb, alpha, last_pairs);
}}""",
    "backward": f"""
extern "C" __global__ void gsplat_backward({_SCENE_PARAMETERS},
    const float* __restrict__ alpha, const int* __restrict__ last_pairs,
    const float* __restrict__ by_rgb, const float* __restrict__ by_alpha,
    vec2* by_centres, vec3* by_conics, float* by_colours, float* by_opacities) {{
  rasterize_to_pixels_3dgs_bwd_kernel<3, float>({_SCENE_ARGUMENTS},
      alpha, last_pairs, by_rgb, by_alpha, nullptr, by_centres, by_conics, by_colours, by_opacities);
}}""",
}
_FILES = {"forward": "RasterizeToPixels3DGSFwd.cu", "backward": "RasterizeToPixels3DGSBwd.cu"}
_FIRST_KERNEL = re.compile(r"^template <[^>]*>\s*__global__ .*?^}", re.MULTILINE | re.DOTALL)


def gsplat_folder() -> Path | None:
    """None if gsplat is not installed."""
    spec = importlib.util.find_spec("gsplat")
    return Path(spec.origin).parent if spec and spec.origin else None


def gsplat_source(direction: Direction) -> str:
    """CUDA C++ with one kernel, `gsplat_forward` or `gsplat_backward`."""
    if not (folder := gsplat_folder()):
        raise BudgetedError("gsplat is not installed")
    if not (kernel := _FIRST_KERNEL.search(_text_of(folder / "cuda" / "csrc" / _FILES[direction]))):
        raise unsuitable_gsplat(f"it has no blend kernel in {_FILES[direction]}")
    callee = kernel[0].replace("__global__", "__device__ __forceinline__")
    return f"#define ALPHA_THRESHOLD {ALPHA_MIN}f\n{_PRELUDE}\n{callee}\n{_CALLERS[direction]}\n"


def unsuitable_gsplat(cause: str) -> BudgetedError:
    folder = gsplat_folder()
    version = folder and re.search(r'__version__ = "(.+)"', _text_of(folder / "version.py"))
    name = f"gsplat {version[1]}" if version else "This gsplat"
    return BudgetedError(f"{name} cannot be used: {cause}. Versions 1.5.0 to 1.5.3 can")


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
