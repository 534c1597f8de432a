"""gsplat with no GPU: its torch reference functions, and its own blend kernel, read from the installed package."""

import re
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import gsplat
import numpy as np
import torch
from gsplat.cuda import _torch_impl as reference

from support.cuda_compilers import cpu_launcher

TILE = 16
STAND_INS = """
#define ALPHA_THRESHOLD (1.f / 255.f)
#define __expf std::exp
struct vec2 { float x, y; };
struct vec3 { float x, y, z; };
static unsigned tile_columns;
namespace cg {
struct Block {
  Index3 group_index() { return {0, blockIdx.x / tile_columns, blockIdx.x % tile_columns}; }
  Index3 thread_index() { return {threadIdx.x % 16, threadIdx.x / 16, 0}; }
  unsigned thread_rank() { return threadIdx.x; }
  unsigned size() { return blockDim.x; }
  void sync() { __syncthreads(); }
};
Block this_thread_block() { return {}; }
}
"""


def kernel_source():
    text = (Path(gsplat.__file__).parent / "cuda/csrc/RasterizeToPixels3DGSFwd.cu").read_text()
    kernel = text[text.index("template <") : text.index("template <uint32_t CDIM>\nvoid launch_")]
    return STAND_INS + re.sub(r"extern __shared__ int s\[\]", "static int s[10 * 256]", kernel)


@cache
def blend_kernel():
    call = """int* n = (int*)p[0]; tile_columns = n[4];
        rasterize_to_pixels_3dgs_fwd_kernel<3, float>(1, n[0], n[1], false, (vec2*)p[1], (vec3*)p[2], (float*)p[3],
            (float*)p[4], nullptr, nullptr, n[2], n[3], 16, n[4], n[5], (int*)p[5], (int*)p[6], (float*)p[7],
            (float*)p[8], (int*)p[9])"""
    return cpu_launcher(kernel_source(), call)


def blend(means, conics, colours, opacities, backgrounds, masks, width, height, tile, offsets, splats):
    assert (tile, backgrounds, masks, colours.shape[-1]) == (TILE, None, None, 3)
    inputs = means, conics, colours, opacities, offsets, splats
    assert [tensor.dtype for tensor in inputs] == [torch.float32] * 4 + [torch.int32] * 2
    rows, columns = offsets.shape[-2:]
    sizes = torch.tensor([means.shape[-2], len(splats), width, height, columns, rows], dtype=torch.int32)
    outputs = torch.zeros(1, height, width, 3), torch.zeros(1, height, width, 1), torch.zeros(1, height, width).int()
    blend_kernel()(rows * columns, TILE * TILE, [tensor.data_ptr() for tensor in (sizes, *inputs, *outputs)])
    return outputs


def intersect(means, radii, depths, image_ids, splat_ids, images, tile, columns, rows, sort, segmented):
    """What gsplat's `_isect_tiles` gives, without its Python loop. A test holds the two together."""
    assert (images, image_ids, splat_ids, sort, radii.dtype) == (1, None, None, True, torch.int32)
    grid = torch.tensor([columns, rows])
    first = torch.minimum((means[0] / tile - radii[0] / tile).floor().clamp(min=0), grid).long()
    spans = torch.minimum((means[0] / tile + radii[0] / tile).ceil().clamp(min=0), grid).long() - first
    counts = spans.prod(dim=1) * (radii[0] > 0).all(dim=1)
    splats = torch.repeat_interleave(counts)
    within = torch.arange(len(splats)) - (counts.cumsum(0) - counts)[splats]
    tiles = (first[splats, 1] + within // spans[splats, 0]) * columns + first[splats, 0] + within % spans[splats, 0]
    keys, order = torch.sort(tiles << 32 | depths[0].view(torch.int32)[splats].long() & 0xFFFFFFFF, stable=True)
    return counts[None].int(), keys, splats[order].int()


def install():
    """Stands in for gsplat's compiled extension, which it would otherwise spend minutes trying to build."""
    extension = SimpleNamespace(
        intersect_tile=intersect,
        intersect_offset=reference._isect_offset_encode,
        rasterize_to_pixels_3dgs_fwd=blend,
    )
    sys.modules["gsplat.cuda._backend"] = SimpleNamespace(_C=extension)


def project(splats, camera, dilation=0.3):
    """Radii, centres, depths, conics and opacity compensations."""
    covariances, _ = reference._quat_scale_to_covar_preci(
        torch.from_numpy(splats.wxyz), torch.from_numpy(splats.scales), compute_preci=False
    )
    intrinsics = torch.tensor([[[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]]).float()
    view = torch.from_numpy(camera.world_to_camera).float()[None]
    model = "ortho" if camera.model == "orthographic" else "pinhole"
    frame = camera.width, camera.height, dilation, camera.near, camera.far, True, model
    return reference._fully_fused_projection(torch.from_numpy(splats.positions), covariances, view, intrinsics, *frame)


def render(splats, camera, antialiased=False):
    """(height, width, 4), as `gsplat.rasterization` would draw it."""
    install()
    radii, means, depths, conics, compensations = project(splats, camera, 0.1 if antialiased else 0.3)
    directions = splats.positions - camera.position
    if camera.model == "orthographic":
        directions[:] = camera.camera_to_world[:3, 2]
    colours = reference._spherical_harmonics(
        splats.sh_degree, torch.from_numpy(directions).float(), torch.from_numpy(splats.sh)
    )
    opacities = torch.from_numpy(splats.opacities)[None] * (compensations if antialiased else 1)
    grid = -(-camera.width // TILE), -(-camera.height // TILE)
    _, keys, order = gsplat.isect_tiles(means, radii, depths, TILE, *grid)
    looks = conics, (colours + 0.5).clamp(min=0)[None], opacities
    offsets = gsplat.isect_offset_encode(keys, 1, *grid)
    colour, alpha = gsplat.rasterize_to_pixels(means, *looks, camera.width, camera.height, TILE, offsets, order)
    return np.dstack([colour[0].numpy(), alpha[0].numpy()])
