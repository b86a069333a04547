// A profile: the ordered stages of one step. It owns its stages, their names and block traces.
#ifndef SF_TRACES_PROFILE_H
#define SF_TRACES_PROFILE_H

#include "base/error.h"
#include "base/stage.h"

#include <stddef.h>

// Start from {0}.
typedef struct sf_profile {
    sf_stage *stages;
    int32_t stage_count;
    size_t capacity;
    char *recorded_on;                    // the GPU's name, such as "NVIDIA H200", or NULL
    int64_t weights_bytes, replica_bytes; // of its model, as a capture found them; else 0
    int64_t assumed_grids; // kernels whose blocks and threads their trace did not give
} sf_profile;

// Appends a deep copy of `stage`.
bool sf_profile_add(sf_profile *profile, const sf_stage *stage, sf_error *error);

// Covers what a run's result depends on, so the same stages hash alike from any file format.
uint64_t sf_profile_hash(const sf_profile *profile);

// Writes the native CSV. A failure leaves an earlier file as it was.
bool sf_profile_write(const sf_profile *profile, const char *path, sf_error *error);

void sf_profile_free(sf_profile *profile);

// Sums over the GPU traces that each became one job, whole. Start from {0}.
typedef struct sf_whole_traces {
    size_t count, stages, gaps;
    int64_t gap_ns;
} sf_whole_traces;

#endif
