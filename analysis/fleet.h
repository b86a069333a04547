// The GPUs of a stored run.
#ifndef SF_ANALYSIS_FLEET_H
#define SF_ANALYSIS_FLEET_H

#include "database/runs.h"

// Those that the run simulated or used: all of its fleet, or the one of --gpu-index.
typedef struct sf_gpu_span {
    int32_t first, count;
} sf_gpu_span;

sf_gpu_span sf_gpus_of(const sf_stored_run *run);

// Whether the run's workload has more than one GPU.
bool sf_is_of_fleet(const sf_stored_run *run);

bool sf_gpu_holds(const sf_stored_run *run, int32_t gpu_index, int32_t model);

// False for a model that is only on other GPUs than the one of --gpu-index.
bool sf_run_holds(const sf_stored_run *run, int32_t model);

// The GPU's place in the span. A job that a damaged file puts outside it counts in the nearest.
int32_t sf_gpu_place(sf_gpu_span span, int32_t gpu_index);

#endif
