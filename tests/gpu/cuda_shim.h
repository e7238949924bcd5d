// Just enough of CUDA to run the kernels' own source on one CPU thread.
//
// Blocks run one after another. A block's threads are fibers, each run up to its next barrier: forwards in one block
// and backwards in the next, so that a missing barrier gives a wrong answer.

#undef _FORTIFY_SOURCE  // it forbids a longjmp to another stack
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

using std::isfinite;
using std::max;
using std::min;

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __syncthreads() shim::barrier(__COUNTER__, false)
#define __syncthreads_or(vote) shim::barrier(__COUNTER__, vote)

static struct { unsigned x; } threadIdx, blockIdx;

namespace shim {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 32768, FINISHED = -1, WAITING = -2;
static jmp_buf scheduler, fibers[MOST_THREADS];
static void (*kernel)(const size_t*);
static const size_t* arguments;
static int stopped_at;
static bool votes, verdict;

// Switching with swapcontext would cost a system call.
__attribute__((noinline)) static void stop(int place) {
    stopped_at = place;
    if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume() {
    if (!_setjmp(scheduler)) _longjmp(fibers[threadIdx.x], 1);
}

static bool barrier(int place, bool vote) {
    votes |= vote;
    stop(place);
    return verdict;
}

static void fiber() {
    while (true) {
        stop(FINISHED);
        kernel(arguments);
    }
}

__attribute__((noinline)) static void start_fiber() {
    static char stacks[MOST_THREADS][STACK_BYTES];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[threadIdx.x];
    context.uc_stack.ss_size = STACK_BYTES - threadIdx.x % 64 * 64;  // or all stacks would share a few cache lines
    makecontext(&context, fiber, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

static const char* run_block(unsigned threads) {
    for (int place = 0; place != FINISHED;) {
        verdict = std::exchange(votes, false);
        for (unsigned turn = 0; turn < threads; ++turn) {
            threadIdx.x = blockIdx.x % 2 ? threads - 1 - turn : turn;
            resume();
            if (stopped_at == WAITING) return "a block waits for one that has not started";
            if (turn && stopped_at != place) return "a block's threads stopped at different barriers";
            place = stopped_at;
        }
    }
    return nullptr;
}

template <class... Types, size_t... INDEX>
void call(void (*function)(Types...), const size_t* values, std::index_sequence<INDEX...>) {
    static_assert(((sizeof(Types) == sizeof(size_t)) && ...), "the backend passes every argument in eight bytes");
    function((Types)values[INDEX]...);
}

// Gives what went wrong, or null.
template <auto KERNEL, class... Types>
const char* launch(void (*)(Types...), unsigned blocks, unsigned threads, const size_t* values, size_t count) {
    if (count != sizeof...(Types)) return "wrong number of arguments";
    kernel = [](const size_t* values) { call(KERNEL, values, std::index_sequence_for<Types...>()); };
    arguments = values;
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) start_fiber();
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        if (const char* fault = run_block(threads)) return fault;
    }
    return nullptr;
}

}  // namespace shim

#define SHIM_EXPORT(name) \
    extern "C" const char* launch_##name(unsigned blocks, unsigned threads, const size_t* values, size_t count) { \
        return shim::launch<name>(name, blocks, threads, values, count); \
    }

inline void __threadfence() {}
inline void __nanosleep(unsigned) { shim::stop(shim::WAITING); }
inline unsigned atomicAdd(unsigned* total, unsigned value) { return std::exchange(*total, *total + value); }
inline unsigned char __ldg(const unsigned char* address) { return *address; }

struct __half {
    unsigned short bits;
};

inline __half __float2half_rn(float value) {
    const float size = std::fabs(value);
    const int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
    const int bits = size < 65520 ? ((exponent + 14) << 10) + (int)std::rint(std::ldexp(size, 10 - exponent)) : 0x7c00;
    return {(unsigned short)(bits | std::signbit(value) << 15 | std::isnan(value))};
}

inline float __half2float(__half half) {
    const int exponent = half.bits >> 10 & 31, fraction = half.bits & 1023;
    const float finite = exponent ? std::ldexp(1024.0f + fraction, exponent - 25) : fraction * 0x1p-24f;
    const float size = exponent < 31 ? finite : fraction ? NAN : INFINITY;
    return half.bits >> 15 ? -size : size;
}
