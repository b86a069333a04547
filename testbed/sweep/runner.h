// Carries out a grid's runs in forked workers, so that one that crashes or loops stops no other.
//
// Each run is logged to a file of its own, then copied into the database in the order asked for:
// ids and rows do not depend on the number of workers, or on how often the caller was killed.
// A run that the database already has is not repeated. A simulation gets a fresh process; live runs
// go one at a time, in a process that keeps its runtime.
//
// The caller must not have the database open, or have used CUDA, when it calls any of these.
#ifndef SF_TESTBED_SWEEP_RUNNER_H
#define SF_TESTBED_SWEEP_RUNNER_H

#include "testbed/sweep/grid.h"

#include <stdatomic.h>

typedef struct sf_tally {
    int64_t asked;
    int64_t finished, reused, failed; // `finished` includes `reused`
    double running;                   // the part done of the runs under way, summed
} sf_tally;

// Each member may be NULL. Calls come from the caller's thread.
typedef struct sf_observer {
    const sf_warnings *warnings;
    const sf_warnings *failures; // told of each run that fails, and why
    void (*progress)(void *context, const sf_tally *tally);
    void *context;
    const atomic_bool *stop; // once set, the runs under way stay partial and no more start
} sf_observer;

typedef struct sf_runner_config {
    const char *database, *experiment;
    int32_t workers; // 0 is one for each usable core
    int32_t shard;   // tells apart the runners of one grid and experiment
    sf_observer observer;
} sf_runner_config;

typedef struct sf_runner sf_runner;

// The database exists. The grid, and what `config` points to, outlive the runner.
sf_runner *sf_runner_open(sf_grid *grid, const sf_runner_config *config, sf_error *error);

// Gives each point's run id, or 0 if it failed. False if the rest could not go on: on a stop, a
// backend that does not open, or a database that cannot be written. Then only close the runner.
bool sf_runner_run(sf_runner *runner, const sf_point *points, size_t count, int64_t *runs,
                   sf_error *error);

// Over all calls so far.
sf_tally sf_runner_tally(const sf_runner *runner);

void sf_runner_close(sf_runner *runner);

#endif
