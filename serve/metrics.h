// Running totals of an engine's jobs, from all of its front ends. The dispatcher's thread writes
// them with plain stores, and any thread may read them, though not all as of one instant.
#ifndef SF_SERVE_METRICS_H
#define SF_SERVE_METRICS_H

#include "database/events.h"
#include "workloads/model.h"

#include <stdatomic.h>

enum { SF_OUTCOME_COUNT = SF_OUTCOME_FAILED + 1, SF_DURATION_BOUNDS = 19 };

// The upper bounds of a histogram's buckets. One more bucket takes the rest.
extern const int64_t sf_duration_bounds_ns[SF_DURATION_BOUNDS];

typedef struct sf_duration_total {
    _Atomic int64_t count, ns;
} sf_duration_total;

typedef struct sf_duration_histogram {
    _Atomic int64_t counts[SF_DURATION_BOUNDS + 1], ns;
} sf_duration_histogram;

typedef struct sf_model_metrics {
    sf_duration_total outcomes[SF_OUTCOME_COUNT]; // with the time from arrival to outcome
    sf_duration_histogram latency, wait;          // of jobs that are done; a wait ends at the start
    sf_duration_total *by_batch; // entry n: the jobs that ran in batches of n, from start to end
    _Atomic int64_t waiting_jobs, running_jobs;
    _Atomic int64_t last_arrival_ns; // on sf_clock_ns, or 0
} sf_model_metrics;

typedef struct sf_metrics {
    const sf_model *models;
    int32_t model_count;
    sf_model_metrics *by_model;
} sf_metrics;

// Free it after a failure too.
bool sf_metrics_init(sf_metrics *metrics, const sf_model *models, int32_t model_count,
                     sf_error *error);

// Each job arrives, may start, and ends. `arrival_ns` is on sf_clock_ns.
void sf_metrics_count_arrival(sf_metrics *metrics, int32_t model, int64_t arrival_ns);
void sf_metrics_count_start(sf_metrics *metrics, int32_t model);
void sf_metrics_count_end(sf_metrics *metrics, int32_t model, const sf_job_row *job);

// How many batches of exactly that many jobs have ended.
static inline int64_t sf_metrics_batches(const sf_model_metrics *model, int64_t jobs) {
    return model->by_batch[jobs].count / jobs;
}

void sf_metrics_free(sf_metrics *metrics);

#endif
