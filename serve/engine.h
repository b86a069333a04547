// The running scheduler: a workload's models on a backend, dispatched by the wall clock as one run.
// Its jobs come from front ends, and the workload's own arrivals are not used.
//
// Load it, open its run, run it, close the run, and free it.
#ifndef SF_SERVE_ENGINE_H
#define SF_SERVE_ENGINE_H

#include "serve/front_end.h"
#include "serve/metrics.h"
#include "testbed/run/run.h"

// Start from {0}. It must not move.
typedef struct sf_engine {
    sf_run_request request;
    sf_inputs inputs;
    sf_setup setup;
    sf_runtime *runtime;
    char *experiment;
    sf_metrics metrics;
    sf_run run; // it has no log if there is no database
} sf_engine;

// Loads the workload, opens the backend and captures the models. What `request` points to outlives
// the engine.
bool sf_engine_load(sf_engine *engine, const sf_run_request *request, const sf_warnings *warnings,
                    sf_error *error);

// Prepares the backend and opens the run. Nothing is logged if `destination.database` is NULL, and
// a NULL `destination.experiment` takes the next number. `warnings` outlives the run.
bool sf_engine_open(sf_engine *engine, sf_destination destination, const sf_warnings *warnings,
                    sf_error *error);

typedef struct sf_engine_config {
    sf_front_end *const *front_ends;
    int32_t front_end_count;
    int64_t queue_size;         // a job is rejected while this many have no outcome
    const atomic_bool *stop;    // set it to end the run once the jobs submitted before have ended
    const atomic_bool *abandon; // set it to fail them, with SF_ERROR_INTERRUPTED; may be NULL
} sf_engine_config;

// Dispatches on the caller's thread until the engine is stopped or fails. It spins while there are
// jobs and sleeps otherwise, and a simulation keeps pace with the wall clock.
bool sf_engine_run(sf_engine *engine, const sf_engine_config *config, const sf_warnings *warnings,
                   sf_error *error);

// As sf_run_close, after sf_engine_open has succeeded.
bool sf_engine_close(sf_engine *engine, bool ok, sf_error *error);

// After a failure too.
void sf_engine_free(sf_engine *engine);

#endif
