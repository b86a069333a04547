// How real kernels slow each other. The caches and the path to memory are shared, and of n that
// use them, each finds 1 - 1/n taken by the others. Stand-ins only spin, and do not notice.
#ifndef SF_SIM_CONTENTION_H
#define SF_SIM_CONTENTION_H

#include "sim/slice.h"

static inline double sf_others_part(int64_t users) {
    return 1 - 1 / (double)users;
}

// What a kernel's start loses to code and constants that other streams have displaced.
// `streams` have a slice running, this one's included.
static inline int64_t sf_cold_start_ns(const sf_device *device, const sf_sim_stage *stage,
                                       int64_t streams) {
    if (stage->kind != SF_KERNEL || stage->spins) return 0;
    return (int64_t)((double)device->cold_start_ns * sf_others_part(streams));
}

// The part that is added to all of a kernel's blocks if it waited for its first place, while
// others drove its input from the cache.
static inline double sf_eviction(const sf_device *device, int64_t waited_ns) {
    if (waited_ns == 0) return 0;
    return device->eviction * (double)waited_ns / (double)(waited_ns + device->eviction_wait_ns);
}

// The factor on the time of blocks that start while `kernels` have blocks on the SMs, their own
// included. As far as a kernel fills the GPU, its recorded time is that of a crowded one already.
static inline double sf_slowdown(const sf_device *device, const sf_sim_slice *slice,
                                 int64_t kernels) {
    const sf_sim_stage *stage = slice->stage;
    if (stage->spins) return 1;
    return 1 + slice->eviction + device->contention * stage->spare_part * sf_others_part(kernels);
}

#endif
