// An arrival process: when jobs come. Models share the workload's, unless they have their own.
#ifndef SF_WORKLOADS_PROCESS_H
#define SF_WORKLOADS_PROCESS_H

#include "traces/read.h"

typedef enum sf_process_kind {
    SF_LOGNORMAL,
    SF_POISSON,
    SF_UNIFORM,
    SF_CLOSED,
    SF_TRACE,
} sf_process_kind;

// How a trace is brought to a rate.
typedef enum sf_rescaling { SF_RESCALE_TIME, SF_RESCALE_OVERLAY } sf_rescaling;

// In place of a model's index.
enum { SF_BY_SHARE = -1, SF_SKIPPED = -2 };

typedef struct sf_process {
    sf_process_kind kind;
    double rate;         // offered jobs per second; may be INFINITY; NAN in a closed loop
    int64_t jobs;        // SF_ALL if only the run will tell; 0 if no model takes part
    int64_t duration_ns; // or SF_NEVER
    double sigma;
    int64_t clients;
    int64_t seed;

    const sf_arrival_trace *trace; // borrowed
    sf_request *requests; // one for each job: its time in the run, and its model in the workload
    int64_t busiest_ns;   // or 0
    double overlay;
    int rescaling;

    // The seed shifts overlaid copies. These describe the result whatever the seed; else they are
    // 0.
    uint64_t unshifted_hash;
    double overlaid_rate;

    double cut_rate; // what is played of a trace that is cut at its own times, with this seed; or 0
} sf_process;

// With no length of its own, it ends when the other processes do.
static inline bool sf_process_follows(const sf_process *process) {
    return process->jobs == SF_ALL && process->duration_ns == SF_NEVER;
}

#endif
