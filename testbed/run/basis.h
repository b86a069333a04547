// What a run's figures rest on. It is stored in the run's notes, so that the run can be judged
// later without its workload or its device file.
#ifndef SF_TESTBED_RUN_BASIS_H
#define SF_TESTBED_RUN_BASIS_H

#include "database/run_log.h"
#include "database/runs.h"
#include "testbed/run/gpus.h"

enum { SF_MOST_DOUBTS = 4 };

// Flaws of the inputs whose effect on latency has no bound. Each is a sentence, with its remedy.
typedef struct sf_doubts {
    const char *items[SF_MOST_DOUBTS];
    size_t count;
} sf_doubts;

// The numbers are 0 unless the run is simulated.
typedef struct sf_basis {
    double mean_error, tail_error; // the device's, as parts
    double estimated;              // the most of any profile's time; see sf_estimated_part
    bool partitioned;
    double host_busy_ns;
    sf_doubts doubts;
} sf_basis;

// Call it once the backend has finished the run.
void sf_basis_store(sf_run_log *log, const sf_run_gpus *gpus);

// It borrows from `run`.
sf_basis sf_basis_of(const sf_stored_run *run);

#endif
