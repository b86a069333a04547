// Runs each of a workload's models alone, and logs its kernels and blocks: one run for each model.
// The database can then serve as those models' profiles, and as a token model's step costs.
#ifndef SF_TESTBED_RUN_RECORD_H
#define SF_TESTBED_RUN_RECORD_H

#include "testbed/run/run.h"

typedef struct sf_recording {
    const char *database;
    const char *experiment;          // or NULL for the next number
    const char *step_costs;          // a file for those of the one token model, or NULL
    sf_play_control *(*begin)(void); // called once the first run is open; its `stop` ends the runs
    const sf_warnings *warnings;
    int64_t *runs; // filled with the finished runs' ids; the caller frees it
    size_t run_count, run_capacity;
    int token_models;         // among those recorded
    sf_play_control *control; // what `begin` gave
} sf_recording;

// The workload's arrivals, replicas and partitions do not count.
bool sf_record(const sf_run_request *request, sf_recording *recording, sf_error *error);

#endif
