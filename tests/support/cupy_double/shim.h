// Just enough of CUDA to run our kernels on a CPU. It includes little, to compile quickly.
//
// Blocks run one after another. If a kernel synchronizes, its threads are coroutines that take
// turns, so that one turn each is a barrier.
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __builtin_assume(fact)

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

#define ONE(n) extern "C" double n(double) noexcept; extern "C" float n##f(float) noexcept;
#define TWO(n) \
  extern "C" double n(double, double) noexcept; extern "C" float n##f(float, float) noexcept;
ONE(exp) ONE(expm1) ONE(log) ONE(log1p) ONE(log2) ONE(log10) ONE(sqrt) ONE(fabs)
ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(ceil) ONE(floor) ONE(trunc)
ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(rint)
TWO(atan2) TWO(hypot) TWO(pow) TWO(fmod) TWO(fmax) TWO(fmin) TWO(copysign)

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

template <class T> T atomicCAS(T* place, T expected, T value) {
  const T old = *place;
  if (old == expected) *place = value;
  return old;
}

static void** arguments;
static void run_thread();

// Calls a kernel as the driver does, from a pointer to each argument.
template <class... P> struct Call {
  template <int... N> static void with(void (*kernel)(P...)) { kernel(*(P*)arguments[N]...); }
};
template <class... P> void call(void (*kernel)(P...)) {
  Call<P...>::template with<__integer_pack(sizeof...(P))...>(kernel);
}
template <class... P> bool fits(void (*)(P...), const long* sizes) {
  return ((*sizes++ == sizeof(P)) && ...) && *sizes == 0;
}

#ifdef SYNCHRONIZES
#include <ucontext.h>
static ucontext_t scheduler, threads[1024];
static char stacks[1024][65536];
static unsigned running;

static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

template <class T> T __shfl_xor_sync(unsigned, T value, int lanes) {
  static T offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x ^ lanes];
  __syncthreads();
  return value;
}

static void run_block() {
  for (unsigned n = 0; n < blockDim.x; ++n) {
    getcontext(&threads[n]);
    threads[n].uc_stack.ss_sp = stacks[n];
    threads[n].uc_stack.ss_size = sizeof stacks[n];
    threads[n].uc_link = &scheduler;
    makecontext(&threads[n], [] { run_thread(); --running; }, 0);
  }
  for (running = blockDim.x; running;)
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x)
      swapcontext(&scheduler, &threads[threadIdx.x]);
}
#else
static void run_block() {
  for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) run_thread();
}
#endif

#define LAUNCHER \
  static void run_thread() { call(run); } \
  extern "C" bool launch(unsigned blocks, unsigned each, void** given, const long* sizes) { \
    if (!fits(run, sizes)) return false; \
    gridDim.x = blocks, blockDim.x = each, arguments = given; \
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block(); \
    return true; \
  }
