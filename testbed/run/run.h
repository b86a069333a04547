// One run: a dispatcher for each GPU, logged to a run database.
#ifndef SF_TESTBED_RUN_RUN_H
#define SF_TESTBED_RUN_RUN_H

#include "database/run_log.h"
#include "testbed/run/gpus.h"
#include "testbed/run/routing.h"

// Where a run is logged. `max_bytes` and `scratch` are sf_run_header's.
typedef struct sf_destination {
    const char *database, *experiment;
    int64_t max_bytes;
    bool scratch;
    bool threaded; // a simulation too is logged from another thread, as a live run always is
} sf_destination;

// Creates the database if need be, and begins an experiment in it; see sf_experiment_begin.
char *sf_begin_experiment_at(const char *database, const char *name, uint64_t key, sf_error *error);

// It must not move while it is open.
typedef struct sf_run {
    sf_dispatcher *dispatcher; // its first GPU's
    sf_run_log *log;
    sf_warnings warnings; // stores each with the run, and passes it on

    const sf_setup *setup;
    sf_run_gpus gpus;
    const sf_warnings *listener;
    sf_settings early_warnings; // keys only: those from before the log opened
    sf_arrivals *arrivals;      // or NULL
    sf_routing *routing;        // in their place, for one GPU of a fleet
    int64_t *alone_ns;          // by model
} sf_run;

// Only the dispatcher, for a run that is not logged.
sf_dispatcher *sf_run_open_dispatcher(const sf_setup *setup, sf_runtime *runtime, sf_error *error);

// Prepares the backend, then adds a partial run to the database. The runtime has loaded the setup,
// and both outlive the run.
bool sf_run_open(sf_run *run, const sf_setup *setup, sf_runtime *runtime,
                 sf_destination destination, const sf_warnings *warnings, sf_error *error);

// Marks the run finished if `ok`. If not, `error` holds the reason, and the run stays partial.
// Gives whether it is finished.
bool sf_run_close(sf_run *run, bool ok, sf_error *error);

// Opens a run whose jobs are the workload's own. sf_run_play then plays them and closes the run.
bool sf_run_open_workload(sf_run *run, const sf_setup *setup, sf_runtime *runtime,
                          sf_destination destination, const sf_warnings *warnings, sf_error *error);

// `control` may be NULL.
bool sf_run_play(sf_run *run, sf_play_control *control, sf_error *error);

#endif
