// The jobs that the router gave one GPU of a fleet, kept so that the GPU can run them on its own.
#ifndef SF_POLICIES_CORE_SHARE_H
#define SF_POLICIES_CORE_SHARE_H

#include "workloads/arrivals.h"

typedef struct sf_routed_job {
    int64_t number;     // in the whole fleet's run
    sf_arrival arrival; // it owns its phases, and borrows its prefix ids from the workload
} sf_routed_job;

// Start from {.gpu_index = ...}.
typedef struct sf_share {
    int32_t gpu_index;
    sf_routed_job *jobs; // in order of arrival
    size_t count, capacity;
} sf_share;

bool sf_share_add(sf_share *share, int64_t number, const sf_arrival *arrival, sf_error *error);

void sf_share_free(sf_share *share);

#endif
