// Graphs for profiles: kernels that spin for the recorded time in the recorded shape, and real
// copies and memsets of the recorded size.
#ifndef SF_GPU_BACKEND_CUDA_STAND_IN_H
#define SF_GPU_BACKEND_CUDA_STAND_IN_H

#include "gpu_backend/cuda/graph.h"
#include "gpu_backend/cuda/kernels.h"
#include "policies/core/backend.h"

// What every stand-in copy and memset works on. Start from {0}, and close it after a failure too.
typedef struct sf_copy_pool {
    size_t device_bytes, host_bytes;
    CUdeviceptr source, target;
    void *host;
} sf_copy_pool;

// Has sf_copy_pool_open make room for the profile.
void sf_copy_pool_include(sf_copy_pool *pool, const sf_profile *profile);
bool sf_copy_pool_open(sf_copy_pool *pool, sf_error *error);
void sf_copy_pool_close(sf_copy_pool *pool);

// What all the stand-ins of a run share.
typedef struct sf_stand_in_kit {
    const sf_device *device;
    const sf_kernels *kernels;
    const sf_copy_pool *pool;
    sf_log_level log_level;
} sf_stand_in_kit;

// What the graphs of one profile point to. Start from {0}, and free it after a failure too.
typedef struct sf_stand_in {
    const sf_profile *profile;
    struct sf_stand_in_call *calls; // by replica, then stage
    CUdeviceptr block_traces;
    CUdeviceptr cursors; // by replica: see sf_stand_in_args
    // Of a program that is stretched, which has one replica.
    CUdeviceptr stretch;
    int64_t gap_ns, whole_ns,
        spinning_ns; // between two stages; of all; and the part that stretches
} sf_stand_in;

bool sf_stand_in_open(sf_stand_in *stand_in, const sf_stand_in_kit *kit, const sf_program *program,
                      sf_error *error);

bool sf_stand_in_graph(const sf_stand_in *stand_in, const sf_stand_in_kit *kit, int32_t replica,
                       sf_graph *graph, sf_error *error);

// Call it before a step's first slice, which is this cut and takes `cut_ns` without its gaps. It
// stretches the whole step by as much as makes that slice take `duration_ns`.
bool sf_stand_in_stretch(const sf_stand_in *stand_in, sf_cut cut, int64_t cut_ns,
                         int64_t duration_ns, CUstream stream, sf_error *error);

// What a kernel writes when it is launched plainly.
sf_own_signal *sf_stand_in_signal(const sf_stand_in *stand_in, int32_t replica, int32_t stage);

static inline CUdeviceptr sf_stand_in_cursor(const sf_stand_in *stand_in, int32_t replica) {
    return stand_in->cursors + (size_t)replica * sizeof(CUdeviceptr);
}

// A stand-in step's stamps lie in the order of its stages, each with this many.
static inline int64_t sf_stage_stamps(const sf_stage *stage, sf_log_level level) {
    return stage->kind != SF_KERNEL ? 0 : level == SF_LOG_BLOCKS ? stage->blocks : 1;
}

void sf_stand_in_free(sf_stand_in *stand_in);

#endif
