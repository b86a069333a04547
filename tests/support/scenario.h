// Launches slices on the simulator at set times, with no dispatcher, and keeps what happened.
#ifndef SF_TESTS_SUPPORT_SCENARIO_H
#define SF_TESTS_SUPPORT_SCENARIO_H

#include "sim/sim.h"

// Its rows have its index as their job.
typedef struct scenario_slice {
    int64_t at_ns; // in rising order; the host may be later
    int32_t stream, priority;
    const sf_stage *stages;
    int32_t stage_count;
    bool quiet;
    int32_t partition;
    int64_t duration_ns; // as in sf_launch
} scenario_slice;

typedef struct scenario {
    const sf_device *device;
    const scenario_slice *slices;
    int32_t slice_count;
    int32_t connections;           // 32 if 0
    sf_log_level level;            // at least kernels
    const sf_sim_choices *choices; // or NULL
    int64_t seed;
    const sf_partition *partitions;
    int32_t partition_count;
} scenario;

// Rows are sorted by job, stage and block.
typedef struct scenario_result {
    sf_kernel_row *kernels;
    sf_block_row *blocks;
    size_t kernel_count, kernel_capacity, block_count, block_capacity;
    int64_t *seen_ns; // when the host saw each slice complete
} scenario_result;

scenario_result play_scenario(const scenario *played);

void sort_scenario_result(scenario_result *result);

void free_scenario_result(scenario_result *result);

// A shipped device, after `changes` such as "sms=2 launch=4us". Free it with sf_device_free.
sf_device changed_device(const char *name, const char *changes);

#endif
