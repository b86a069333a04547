// Splits latency into parts that add up to it.
#ifndef SF_ANALYSIS_BREAKDOWN_H
#define SF_ANALYSIS_BREAKDOWN_H

#include "database/runs.h"

typedef enum sf_part {
    SF_WAITING,      // none of the below
    SF_DISPATCH,     // a slice is dispatched, and its first stage has not started
    SF_EXECUTION,    // between the start of a slice's first stage and the end of its last
    SF_NOTIFICATION, // a slice has ended, the host has not seen it, and no other is dispatched
    SF_PARTS,
} sf_part;

typedef struct sf_breakdown {
    int64_t jobs;
    double total_ns[SF_PARTS];
} sf_breakdown;

// Adds, to the entry of its model, each job past the warm-up that was done within the log's window.
// The run must have logged kernels.
bool sf_break_down(sf_database *database, const sf_stored_run *run, sf_breakdown *by_model,
                   sf_error *error);

#endif
