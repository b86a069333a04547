// A plan's programs on the GPU: for each replica, its graph and every slice of it.
#ifndef SF_GPU_BACKEND_CUDA_PROGRAMS_H
#define SF_GPU_BACKEND_CUDA_PROGRAMS_H

#include "gpu_backend/captured.h"
#include "gpu_backend/cuda/slice.h"
#include "gpu_backend/cuda/stand_in.h"

typedef struct sf_built_program {
    const sf_program *program;
    const sf_gpu_replica *captured; // NULL for stand-ins
    sf_stand_in stand_in;
    int64_t *cut_ns; // each cut's estimated time alone
    // Their slices are by cut, for each partition in turn if the policy chooses that.
    sf_sliced_graph *replicas;
    int32_t replica_count; // kept, since the plan may go first
} sf_built_program;

// Start from {0}, and free it after a failure too.
typedef struct sf_programs {
    sf_built_program *items; // as in the plan
    int32_t count, real_count;
    sf_copy_pool pool;
} sf_programs;

// What programs are made from. It outlives them.
typedef struct sf_sources {
    const sf_device *device;
    const sf_kernels *kernels;
    sf_gpu_capture *captures;
    size_t capture_count, capture_capacity;
} sf_sources;

// NULL if the profile has no capture.
sf_gpu_capture *sf_sources_find(const sf_sources *sources, const char *model,
                                int32_t profile_index);

// `placements` is by partition.
bool sf_programs_build(sf_programs *programs, const sf_plan *plan, const sf_sources *sources,
                       const sf_placement *placements, sf_error *error);

static inline const sf_gpu_slice *sf_programs_slice(const sf_programs *programs,
                                                    const sf_launch *launch, sf_target target) {
    const sf_built_program *built = &programs->items[launch->program];
    int32_t partition = built->program->partition == SF_ANY_PARTITION ? target.partition : 0;
    return &built->replicas[launch->replica]
                .slices[partition * built->program->cut_count + launch->cut];
}

void sf_programs_free(sf_programs *programs);

#endif
