// A workload's jobs, in order of arrival. The same workload and seed give the same jobs on every
// backend and, unless the loop is closed, the same times.
#ifndef SF_WORKLOADS_ARRIVALS_H
#define SF_WORKLOADS_ARRIVALS_H

#include "workloads/workload.h"

typedef struct sf_arrival {
    int64_t arrival_ns;
    int32_t model;
    int32_t phase_count;
    int64_t source_row; // in the arrival trace, or -1
    // Valid until the next arrival is taken. With none, it is a typical job of its model.
    const sf_phase *phases;
    sf_job_tokens tokens; // for a token model; a count of 0 stands for the model's mean
} sf_arrival;

typedef struct sf_arrivals sf_arrivals;

// The workload outlives the result.
sf_arrivals *sf_arrivals_open(const sf_workload *workload, sf_error *error);

// When the next job arrives. SF_NEVER after the last, and while a closed loop is full. Cheap.
int64_t sf_arrivals_peek(const sf_arrivals *arrivals);

// Returns false if sf_arrivals_peek gives SF_NEVER.
bool sf_arrivals_next(sf_arrivals *arrivals, sf_arrival *next);

// How many steps through the profile the model's jobs have had so far, on average, leaving out the
// warm-up. Before there is such a job, it is the number to expect.
double sf_arrivals_mean_steps(const sf_arrivals *arrivals, int32_t model, int32_t profile);

// The same for a token model, over the jobs that fit in its KV pool.
sf_lone_jobs sf_arrivals_lone_jobs(const sf_arrivals *arrivals, int32_t model);

// Tells a closed loop that a job has its outcome. `finish_ns` never decreases.
void sf_arrivals_finished(sf_arrivals *arrivals, int32_t model, int64_t finish_ns);

// How many jobs there are in all; an estimate if some process is not held to a number.
int64_t sf_arrivals_total(const sf_arrivals *arrivals);

void sf_arrivals_close(sf_arrivals *arrivals);

#endif
