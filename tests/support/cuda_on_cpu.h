// Just enough of CUDA and of CuPy's device headers to run a generated kernel on the CPU.
// Blocks run in turn. A block's threads are coroutines that hand over at barriers. Every index is checked.
#include <ucontext.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

#define __device__
#define __global__
#define __shared__ static
#define __align__(bytes)
#define __forceinline__ inline
#define CUDART_INF_F INFINITY
#define CUDART_INF INFINITY
namespace STD = std;

struct Index3 { unsigned x = 0, y = 0, z = 0; };
static Index3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
constexpr int kMostThreads = 256, kStackBytes = 1 << 16;
enum class State { kReady, kAtBarrier, kDone };

static ucontext_t scheduler, threads[kMostThreads];
static State states[kMostThreads];
static char stacks[kMostThreads][kStackBytes];
static void (*kernel)();
static const char* fault;
static int votes_cast, votes_counted;

inline void hand_over(State state) {
  states[threadIdx.x] = state;
  swapcontext(&threads[threadIdx.x], &scheduler);
}

inline void stop(const char* why) {
  fault = why;
  hand_over(State::kDone);
}

inline void prepare(int thread, void (*entry)()) {
  getcontext(&threads[thread]);
  threads[thread].uc_stack.ss_sp = stacks[thread];
  threads[thread].uc_stack.ss_size = kStackBytes;
  threads[thread].uc_link = &scheduler;
  makecontext(&threads[thread], entry, 0);
  states[thread] = State::kReady;
}

// Threads run last to first in odd blocks, so that code which relies on their order gives itself away.
inline unsigned in_turn(unsigned turn) { return blockIdx.x & 1 ? blockDim.x - 1 - turn : turn; }

inline void run_block_with_barriers() {
  for (unsigned thread = 0; thread < blockDim.x; ++thread)
    prepare(thread, [] { kernel(); states[threadIdx.x] = State::kDone; });
  for (;;) {
    unsigned done = 0;
    votes_counted = std::exchange(votes_cast, 0);
    for (unsigned turn = 0; turn < blockDim.x && !fault; ++turn) {
      threadIdx.x = in_turn(turn);
      swapcontext(&scheduler, &threads[threadIdx.x]);
      done += states[threadIdx.x] == State::kDone;
    }
    if (fault || done == blockDim.x) return;
    if (done) { fault = "a barrier was reached by only part of a block"; return; }
  }
}

inline void run_block_without_barriers() {
  prepare(0, [] {
    for (unsigned turn = 0; turn < blockDim.x; ++turn) { threadIdx.x = in_turn(turn); kernel(); }
  });
  swapcontext(&scheduler, &threads[0]);
}

inline const char* run(void (*body)(), int blocks, int threads_per_block, bool has_barriers) {
  kernel = body, fault = nullptr, gridDim.x = blocks, blockDim.x = threads_per_block;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x && !fault; ++blockIdx.x)
    has_barriers ? run_block_with_barriers() : run_block_without_barriers();
  return fault;
}
}  // namespace emulator

inline void __syncthreads() { emulator::hand_over(emulator::State::kAtBarrier); }
inline int __syncthreads_count(int vote) {
  emulator::votes_cast += vote != 0;
  __syncthreads();
  return emulator::votes_counted;
}

inline unsigned __ballot_sync(unsigned, int vote) {
  static bool votes[emulator::kMostThreads];
  votes[threadIdx.x] = vote;
  __syncthreads();
  unsigned bits = 0;
  for (unsigned lane = 0; lane < 32; ++lane) bits |= unsigned(votes[(threadIdx.x & ~31u) + lane]) << lane;
  __syncthreads();
  return bits;
}

template <typename To, typename From> To reinterpreted(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}
inline int __float_as_int(float x) { return reinterpreted<int>(x); }
inline float __int_as_float(int x) { return reinterpreted<float>(x); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
template <typename T> T atomicAdd(T* cell, T amount) { return std::exchange(*cell, *cell + amount); }
template <typename A, typename B> auto min(A a, B b) { return b < a ? b : a; }
template <typename A, typename B> auto max(A a, B b) { return b > a ? b : a; }
using std::isnan;

// CuPy's integer division rounds down, and gives 0 for a zero divisor.
template <typename T> T _floor_divide(T a, T b) { return b ? T(std::floor((long double)a / b)) : 0; }

template <typename T, int Rank, bool Contiguous, bool SmallIndex> struct CArray {
  T* data;
  std::ptrdiff_t extent[Rank];

  std::ptrdiff_t inside(std::ptrdiff_t index, int axis) const {
    if (index < 0 || index >= extent[axis]) emulator::stop("an index is out of bounds");
    return index;
  }
  T& operator[](std::ptrdiff_t index) const { return data[inside(index, 0)]; }
  template <typename Indices> T& _indexing(const Indices& indices) const {
    return data[offset(indices, std::make_index_sequence<Rank>())];
  }
  auto _slicing(std::ptrdiff_t index) const {
    CArray<T, Rank - 1, Contiguous, SmallIndex> part;
    std::ptrdiff_t stride = 1;
    for (int axis = 1; axis < Rank; ++axis) stride *= part.extent[axis - 1] = extent[axis];
    part.data = data + inside(index, 0) * stride;
    return part;
  }
  auto get_shape() const { return shape(std::make_index_sequence<Rank>()); }

 private:
  template <typename Indices, std::size_t... Axis>
  std::ptrdiff_t offset(const Indices& indices, std::index_sequence<Axis...>) const {
    std::ptrdiff_t at = 0;
    ((at = at * extent[Axis] + inside(std::get<Axis>(indices), Axis)), ...);
    return at;
  }
  template <std::size_t... Axis> auto shape(std::index_sequence<Axis...>) const {
    return std::make_tuple(extent[Axis]...);
  }
};
