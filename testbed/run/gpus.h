// A run's GPUs, each with a dispatcher for the models that it holds. The first is the runtime's,
// and any others are simulated.
#ifndef SF_TESTBED_RUN_GPUS_H
#define SF_TESTBED_RUN_GPUS_H

#include "policies/core/play.h"
#include "testbed/run/runtime.h"

// It must not move while it is open.
typedef struct sf_run_gpus {
    const sf_setup *setup;
    sf_fleet fleet; // leaves out a GPU that holds no model
    struct sf_gpu_parts *parts;
} sf_run_gpus;

// The setup and the runtime outlive them. Close them after a failure too.
bool sf_run_gpus_open(sf_run_gpus *gpus, const sf_setup *setup, sf_runtime *runtime,
                      sf_error *error);

// Plays the workload's arrivals through a router. `share` is as in sf_traffic.
bool sf_run_gpus_play(sf_run_gpus *gpus, sf_arrivals *arrivals, sf_share *share, sf_event_sink sink,
                      sf_play_control *control, const sf_warnings *warnings, sf_error *error);

// The sum of the backends'.
int64_t sf_run_gpus_host_busy_ns(const sf_run_gpus *gpus);

// The most that any dispatcher gives for this model of the workload.
double sf_run_gpus_part_far_outside(const sf_run_gpus *gpus, int32_t model);

void sf_run_gpus_close(sf_run_gpus *gpus);

#endif
