// Lets `sofrito record` see when and where each block of a kernel runs. Make this its first line:
//
//     __global__ void scale(float *x, int n) {
//         SF_TRACE_BLOCKS();
//         ...
//
// Any threads may return early: a block ends when its last warp leaves, and none waits for another.
// Outside a recording the line stores nothing. A block must last less than 4.29 s (2^32 ns).
#ifndef SOFRITO_BLOCK_TRACE_H
#define SOFRITO_BLOCK_TRACE_H

// Times are on the GPU's global timer.
typedef struct sf_block_stamp {
    unsigned long long start_ns;
    unsigned end_low_ns; // the low 32 bits of the end
    unsigned short sm;
    unsigned short laps; // the duration's bits above those; SF_TRACE_BLOCKS leaves them 0
} sf_block_stamp;

#ifdef __CUDACC__

// Where the running kernel's stamps go, or null. Sofrito finds it by name, and sets it.
extern "C" {
#ifdef __CUDACC_RDC__
inline
#endif
    __constant__ sf_block_stamp *sf_block_stamps;
}

static __device__ __forceinline__ unsigned long long sf_gpu_clock_ns() {
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns) : : "memory");
    return ns;
}

static __device__ __forceinline__ unsigned sf_sm_index() {
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

// A block keeps its place until its last warp has left, so work at the exit costs the most. The
// stamp's address is therefore held in two registers, and the exit is one short store.
struct sf_block_tracer {
    unsigned long long address;

    // A block's warps start together, so it does not matter which row of threads stores last.
    __device__ __forceinline__ sf_block_tracer() {
        unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        address = (unsigned long long)sf_block_stamps + block * sizeof(sf_block_stamp);
        asm volatile("" : "+l"(address)); // or the compiler works it out again at the exit
        if (!sf_block_stamps || threadIdx.x != 0) return;
        unsigned long long now_ns = sf_gpu_clock_ns();
        unsigned long long rest = (unsigned long long)sf_sm_index() << 32 | (unsigned)now_ns;
        asm volatile("st.global.v2.u64 [%0], {%1, %2};" : : "l"(address), "l"(now_ns), "l"(rest));
    }

    // Threads that leave together make one store, and the last store stands.
    __device__ __forceinline__ ~sf_block_tracer() {
        if (!sf_block_stamps) return;
        unsigned low_ns;
        asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(low_ns) : : "memory");
        asm volatile("st.global.u32 [%0 + 8], %1;" : : "l"(address), "r"(low_ns));
    }
};

#define SF_TRACE_BLOCKS() const sf_block_tracer sf_block_tracer_

#endif
#endif
