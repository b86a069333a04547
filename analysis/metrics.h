// The figures of a summary, by name, in the units that reports give them in.
#ifndef SF_ANALYSIS_METRICS_H
#define SF_ANALYSIS_METRICS_H

#include "analysis/summary.h"

typedef enum sf_metric {
    SF_THROUGHPUT,
    SF_MEAN,
    SF_SD,
    SF_P50,
    SF_P90,
    SF_P95,
    SF_P99,
    SF_MAX,
    SF_SLOWDOWN,
    SF_FAIRNESS, // of the whole run, whatever the model
    SF_JOBS,
    SF_NOT_DONE,
    SF_MISSED,
    SF_MEAN_BATCH,
    SF_GPU_BUSY,
    SF_TTFT, // this and the next three are NAN without a token model
    SF_TPOT,
    SF_ITL_P99,
    SF_TOKEN_RATE,
    SF_CHOSEN, // the stats' `chosen_ns`
} sf_metric;

// "throughput", "mean", "p99" and so on.
const char *sf_metric_name(sf_metric metric);

// The latency of this name that every summary has: mean, p50, p90, p95, p99 or max; else SF_CHOSEN.
sf_metric sf_latency_metric(const char *name);

// Takes a name such as "p99.9", and gives 0.999.
bool sf_percentile_parse(const char *name, double *fraction, sf_error *error);

// Of one model, or of all jobs if `model` is NULL. Times are in µs. NAN if there is no such model.
double sf_metric_value(const sf_summary *summary, const char *model, sf_metric metric);

#endif
