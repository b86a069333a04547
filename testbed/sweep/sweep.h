// A sweep: every cell of a grid, with each of its seeds, as one experiment.
#ifndef SF_TESTBED_SWEEP_SWEEP_H
#define SF_TESTBED_SWEEP_SWEEP_H

#include "database/runs.h"
#include "testbed/sweep/runner.h"

// Every `count`th run, from the `index`th, which counts from 1. The whole sweep is {1, 1}.
typedef struct sf_shard {
    int32_t index, count;
} sf_shard;

// Gives the shard's finished runs, in order, also if it fails: see sf_runner_run for when it does.
bool sf_sweep(sf_runner *runner, const sf_grid *grid, sf_shard shard, sf_run_ids *runs,
              sf_error *error);

#endif
