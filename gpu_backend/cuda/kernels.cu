// The backend's device code: stand-in kernels, a beacon to read the GPU's clock by, and copies.
#include "gpu_backend/cuda/kernel_args.h"

// Never runs. It keeps more values alive than the kernel may have registers, so the compiler gives
// the kernel all that it may have.
template <int registers> static __device__ __forceinline__ void hold(volatile uint32_t *ballast) {
    uint32_t values[registers];
#pragma unroll
    for (int i = 0; i < registers; i++) values[i] = ballast[i];
#pragma unroll
    for (int i = 0; i < registers; i++) ballast[i] = values[i];
}

static __device__ __forceinline__ void leave_stamp(const sf_stand_in_args &args, sf_stamp *stamp,
                                                   uint64_t start_ns, uint64_t end_ns) {
    if (args.stamp_each_block) {
        stamp[blockIdx.x].block = {start_ns, (uint32_t)end_ns, (uint16_t)sf_sm_index(),
                                   (uint16_t)((end_ns - start_ns) >> 32)};
        return;
    }
    if (blockIdx.x == 0) stamp->kernel.start_ns = start_ns;
    atomicMax(&stamp->kernel.end_ns, end_ns);
}

// How many blocks have been here before this one.
static __device__ __forceinline__ uint32_t count_block(const sf_own_signal &signal) {
    return gridDim.x == 1 ? 0 : atomicInc((uint32_t *)signal.counter, gridDim.x - 1);
}

static __device__ __forceinline__ void spin(const sf_stand_in_args &args) {
    uint64_t start_ns = sf_gpu_clock_ns(), now_ns = start_ns;
    uint64_t ns = args.block_trace ? ((uint64_t *)args.block_trace)[blockIdx.x] : args.block_ns;
    if (args.stretch) ns = ns * *(const uint32_t *)args.stretch / SF_UNSTRETCHED;
    sf_stamp *stamps = args.cursor ? *(sf_stamp **)args.cursor : nullptr;
    // Of equal blocks the last to start ends last, so the count can pass while they spin.
    uint32_t earlier = args.signal.flag && !args.block_trace ? count_block(args.signal) : 0;
    while (now_ns - start_ns < ns) now_ns = sf_gpu_clock_ns();

    if (stamps) leave_stamp(args, stamps + args.first_stamp, start_ns, now_ns);
    if (!args.signal.flag) return;
    if (args.block_trace) earlier = count_block(args.signal);
    if (earlier == gridDim.x - 1) *(volatile uint32_t *)args.signal.flag = args.signal.mark;
}

// One thread watches the clock. The others hold their place at the barrier, where they take no
// issue slots from other kernels.
#define STAND_IN(class)                                                                    \
    extern "C" __global__ void __maxnreg__(class < 255 ? class : 255)                      \
        sf_stand_in_##class(sf_stand_in_args args) {                                       \
        if (threadIdx.x == 0) spin(args);                                                  \
        __syncthreads();                                                                   \
        if (__builtin_expect(args.ballast != 0, 0)) hold<class>((uint32_t *)args.ballast); \
    }

// clang-format off
STAND_IN(24); STAND_IN(32); STAND_IN(40); STAND_IN(48); STAND_IN(56); STAND_IN(64);
STAND_IN(72); STAND_IN(80); STAND_IN(88); STAND_IN(96); STAND_IN(104); STAND_IN(112);
STAND_IN(120); STAND_IN(128); STAND_IN(136); STAND_IN(144); STAND_IN(152); STAND_IN(160);
STAND_IN(168); STAND_IN(176); STAND_IN(184); STAND_IN(192); STAND_IN(200); STAND_IN(208);
STAND_IN(216); STAND_IN(224); STAND_IN(232); STAND_IN(240); STAND_IN(248); STAND_IN(256);
// clang-format on

// Shows the host the time, about every microsecond, for `ns`.
extern "C" __global__ void sf_beacon(volatile uint64_t *shown_ns, uint64_t ns) {
    uint64_t start_ns = sf_gpu_clock_ns();
    for (uint64_t last_ns = start_ns; last_ns - start_ns < ns;) {
        uint64_t now_ns = sf_gpu_clock_ns();
        if (now_ns - last_ns >= 1000) *shown_ns = last_ns = now_ns;
    }
}

template <typename word> static __device__ void copy(uint64_t to, uint64_t from, uint64_t bytes) {
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes / sizeof(word);
         i += gridDim.x * blockDim.x)
        ((word *)to)[i] = ((const word *)from)[i];
}

extern "C" __global__ void sf_copy_rows(const __grid_constant__ sf_row_copies copies) {
    const sf_row_copy &row = copies.items[blockIdx.y];
    uint64_t bits = row.to | row.from | row.bytes;
    if (bits % sizeof(uint4) == 0)
        copy<uint4>(row.to, row.from, row.bytes);
    else if (bits % sizeof(uint32_t) == 0)
        copy<uint32_t>(row.to, row.from, row.bytes);
    else
        copy<uint8_t>(row.to, row.from, row.bytes);
}

// Two loads for each thread, with a block's warps in step, press on the memory as hard as the copy
// that the simulator was fitted to. Polling `stop` on the host would stall every other kernel.
extern "C" __global__ void __launch_bounds__(SF_LOAD_THREADS)
    sf_copy_until_stopped(sf_row_copy row, uint32_t *started, const volatile uint32_t *stop,
                          uint64_t longest_ns) {
    constexpr int LOADS = 2;
    uint64_t start_ns = sf_gpu_clock_ns();
    uint32_t words = row.bytes / sizeof(uint4) / LOADS;
    if (blockIdx.x == 0 && threadIdx.x == 0) *(volatile uint32_t *)started = 1;
    do {
#pragma unroll 1
        for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < words;
             i += gridDim.x * blockDim.x) {
            uint4 values[LOADS];
            for (int k = 0; k < LOADS; k++) values[k] = ((const uint4 *)row.from)[i + k * words];
            for (int k = 0; k < LOADS; k++) ((uint4 *)row.to)[i + k * words] = values[k];
            __syncthreads();
        }
    } while (!__syncthreads_or(threadIdx.x == 0 &&
                               (*stop || sf_gpu_clock_ns() - start_ns > longest_ns)));
}
