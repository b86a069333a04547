// Another server's log: a workload's jobs, with the times that they took there.
#ifndef SF_TESTBED_IMPORT_MEASURED_H
#define SF_TESTBED_IMPORT_MEASURED_H

#include "database/events.h"
#include "testbed/run/setup.h"

// It must not move.
typedef struct sf_measured_run {
    const char *log;
    sf_run_request request;
    sf_inputs inputs;
    sf_setup setup;   // the workload, with the log as its arrivals
    sf_job_row *jobs; // those of the log, by number. One that has no end there has failed
    size_t count, capacity;
} sf_measured_run;

// Free `run` after a failure too.
bool sf_measured_run_load(const char *log, const sf_run_request *request, sf_measured_run *run,
                          const sf_warnings *warnings, sf_error *error);

// Adds it to the database as a finished run, whose execution is SF_IMPORTED.
bool sf_measured_run_store(sf_measured_run *run, const char *database, const char *experiment,
                           int64_t *id, sf_error *error);

void sf_measured_run_free(sf_measured_run *run);

#endif
