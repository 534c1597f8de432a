// What gsplat's kernels need beyond cuda_on_cpu.h, whose blocks and threads are numbered in one dimension.
using uint3 = Index3;
using std::abs;
#define __expf std::exp

namespace emulator {
static struct { Index3 grid, block; int* shared; } geometry;

// Returns the addresses that are left, which are the kernel's arguments.
inline void** take_geometry(void** addresses) {
  const Index3* shapes = static_cast<Index3*>(addresses[0]);
  geometry = {shapes[0], shapes[1], static_cast<int*>(addresses[1])};
  return addresses + 2;
}

inline Index3 unravel(unsigned number, Index3 shape) {
  return {number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y};
}
}  // namespace emulator

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int apart) {
  return reinterpreted<T>(__shfl_sync(mask, reinterpreted<int>(value), (threadIdx.x & 31) ^ apart));
}

#define gridDim emulator::geometry.grid
#define blockDim emulator::geometry.block
#define blockIdx emulator::unravel(blockIdx.x, gridDim)
#define threadIdx emulator::unravel(threadIdx.x, blockDim)
