// Just enough of CUDA to run a generated kernel on the CPU.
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

struct Index3 { unsigned x = 0, y = 0, z = 0; };
static Index3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
constexpr unsigned kMostThreads = 256, kStackBytes = 1 << 16;
enum class State { kAtWarpBarrier, kAtBarrier, kDone };

using Place = void* [5];  // for the compiler's own jumps, which are quicker than the C library's
static Place scheduler, threads[kMostThreads];
static State states[kMostThreads];
static char stacks[kMostThreads][kStackBytes + 64];  // staggered, for the cache
static void (*task)();
static void (*kernel)();
static const char* fault;
static int votes_cast, votes_counted;
static unsigned long blocks_begun;
static unsigned running;  // the coroutine

[[noreturn, gnu::noinline]] static void jump_to(Place place) { __builtin_longjmp(place, 1); }

inline void hand_over(State state) {
  states[running] = state;
  if (!__builtin_setjmp(threads[running])) jump_to(scheduler);
}

inline State resume(unsigned thread) {
  threadIdx.x = running = thread;
  if (!__builtin_setjmp(scheduler)) jump_to(threads[thread]);
  return states[thread];
}

inline void stop(const char* why) {
  fault = why;
  hand_over(State::kDone);
}

// A context gives each coroutine its stack. After that they switch by jumps, which make no system call.
inline void start_coroutine() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[running];
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, [] { for (;;) hand_over(State::kDone), task(); }, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Odd blocks run last to first, so that code which relies on the order of threads gives itself away.
inline unsigned in_turn(unsigned turn, unsigned count) { return blockIdx.x & 1 ? count - 1 - turn : turn; }

// A warp runs as far ahead of the others as barriers let it.
inline State run_warp(unsigned warp) {
  for (;;) {
    const State first = resume(32 * warp + in_turn(0, 32));
    for (unsigned turn = 1; turn < 32 && !fault; ++turn)
      if (resume(32 * warp + in_turn(turn, 32)) != first && !fault) fault = "a barrier was reached by only part of a warp";
    if (fault || first != State::kAtWarpBarrier) return first;
  }
}

inline void run_block_with_barriers() {
  const unsigned warps = blockDim.x / 32;
  for (unsigned done = 0; !done && !fault;) {
    votes_counted = std::exchange(votes_cast, 0);
    for (unsigned turn = 0; turn < warps && !fault; ++turn) done += run_warp(in_turn(turn, warps)) == State::kDone;
    if (done && done < warps && !fault) fault = "a barrier was reached by only part of a block";
  }
}

inline void run_threads_in_turn() {
  for (unsigned turn = 0; turn < blockDim.x; ++turn) threadIdx.x = in_turn(turn, blockDim.x), kernel();
}

inline const char* run(void (*body)(), int blocks, int threads_per_block, bool has_barriers) {
  if (fault || !task)
    for (running = 0; running < kMostThreads; ++running) start_coroutine();
  kernel = body, task = has_barriers ? body : run_threads_in_turn;
  fault = nullptr, gridDim.x = blocks, blockDim.x = threads_per_block;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x && !fault; ++blockIdx.x, ++blocks_begun)
    if (has_barriers) run_block_with_barriers(); else resume(0);
  return fault;
}

inline std::ptrdiff_t inside(std::ptrdiff_t index, std::ptrdiff_t extent) {
  if (index < 0 || index >= extent) stop("an index is out of bounds");
  return index;
}

template <typename T, int Size> struct Own {
  T data[Size];
  Own() { std::memset(data, 0x7F, sizeof data); }
};

// Each block finds absurd numbers in it.
template <typename T, int Size> struct Shared : Own<T, Size> {
  unsigned long block = -1;
  T* begin() {
    if (std::exchange(block, blocks_begun) != blocks_begun) std::memset(this->data, 0x7F, sizeof this->data);
    return this->data;
  }
};

template <typename... Types, std::size_t... Places>
void call(void (*function)(Types...), void** addresses, std::index_sequence<Places...>) {
  function(*static_cast<Types*>(addresses[Places])...);
}
template <typename... Types> void call(void (*function)(Types...), void** addresses) {
  call(function, addresses, std::index_sequence_for<Types...>());
}

// What each thread of the warp gave. Two sets take turns, since a thread may be one exchange ahead of the rest.
inline const int* exchange_in_warp(int value) {
  static int values[2][kMostThreads];
  static bool turns[kMostThreads];
  int* given = values[turns[running] ^= 1];
  given[running] = value;
  hand_over(State::kAtWarpBarrier);
  return given + (running & ~31u);
}
}  // namespace emulator

inline void __syncthreads() { emulator::hand_over(emulator::State::kAtBarrier); }
inline void __syncwarp() { emulator::hand_over(emulator::State::kAtWarpBarrier); }
inline int __syncthreads_count(int vote) {
  emulator::votes_cast += vote != 0;
  __syncthreads();
  return emulator::votes_counted;
}

inline int __shfl_sync(unsigned, int value, int lane) { return emulator::exchange_in_warp(value)[emulator::inside(lane, 32)]; }
inline unsigned __ballot_sync(unsigned, int vote) {
  const int* votes = emulator::exchange_in_warp(vote != 0);
  unsigned bits = 0;
  for (unsigned lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane]) << lane;
  return bits;
}

struct float4 { float x, y, z, w; };
template <typename Quad> Quad* aligned(Quad* quad) {
  if (reinterpret_cast<std::uintptr_t>(quad) % 16) emulator::stop("a wide load or store is misaligned");
  return quad;
}
inline float4 __ldg(const float4* quad) { return *aligned(quad); }
inline void __stwb(float4* quad, float4 value) { *aligned(quad) = value; }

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
template <typename T> T atomicOr(T* cell, T bits) { return std::exchange(*cell, *cell | bits); }

#define INSIDE(index, extent) static_cast<decltype(index + 0)>(emulator::inside(index, extent))
#define SHARED(type, name, count) static emulator::Shared<type, count> name##_; type* name = name##_.begin()
#define OWN(type, name, count) emulator::Own<type, count> name##_; type* name = name##_.data
