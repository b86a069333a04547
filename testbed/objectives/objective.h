// A latency objective: [MODEL.][SERIES.]STATISTIC<DURATION, such as p99<5ms or
// chat.step.mean<=800us. STATISTIC is mean, max, or any percentile: p50, p99.9. A job that is not
// done counts as late.
#ifndef SF_TESTBED_OBJECTIVES_OBJECTIVE_H
#define SF_TESTBED_OBJECTIVES_OBJECTIVE_H

#include "analysis/summary.h"
#include "testbed/objectives/measure.h"
#include "workloads/workload.h"

// Which of a job's times. Without a model, only the models that have such times count.
typedef enum sf_series {
    SF_SERIES_LATENCY,
    SF_SERIES_FIRST_STEP, // from its arrival
    SF_SERIES_STEP,       // the mean of its later steps, if it has any
    SF_SERIES_GAP,        // each gap between two of its tokens
} sf_series;

#define SF_OBJECTIVE_FORM "[MODEL.][first_step.|step.|ttft.|tpot.|itl.]STATISTIC<DURATION"

typedef struct sf_objective {
    const char *text; // borrowed
    char *model;      // NULL for all jobs
    sf_series series;
    double fraction; // 0.99 for p99, 1 for max, NAN for the mean
    int64_t limit_ns;
    bool inclusive; // <=
} sf_objective;

// Start from {0}.
typedef struct sf_objectives {
    sf_objective *items;
    size_t count, capacity;
} sf_objectives;

bool sf_objectives_add(sf_objectives *objectives, const char *text, sf_error *error);

void sf_objectives_free(sf_objectives *objectives);

// The part of the workload's jobs that the objective is about. Fails if there is no such model, or
// it has no steps to time.
bool sf_objective_share(const sf_objective *objective, const sf_workload *workload, double *share,
                        sf_error *error);

// Whether the stored run's model has times of that kind.
bool sf_has_series(const sf_stored_run *run, int32_t model, sf_series series);

// Says which models have the objective's kind of times, and gives false.
bool sf_refuse_series(const sf_objective *objective, sf_error *error);

// Fails as sf_objective_share does, for any of them.
bool sf_objectives_check(const sf_objectives *objectives, const sf_workload *workload,
                         sf_error *error);

// The least number of its jobs that a run needs: enough to put ten beyond the percentile.
double sf_objective_least_jobs(const sf_objective *objective);

bool sf_objective_is_met(const sf_objective *objective, double value_ns);

// Appends the time of each of the objective's jobs past the warm-up, in order of arrival, and to
// `arrivals_ns`, unless that is NULL, when it arrived. For gaps it appends an even sample of them
// in order of time, and when each ended.
bool sf_objective_read(const sf_objective *objective, sf_database *database, const sf_summary *run,
                       sf_samples *values_ns, sf_samples *arrivals_ns, sf_error *error);

// Over runs in `database` that differ only in their seeds. See sf_measure_runs.
bool sf_objective_measure(const sf_objective *objective, sf_database *database,
                          const sf_summaries *runs, bool replay, sf_measurement *measurement,
                          sf_error *error);

#endif
