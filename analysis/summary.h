// A run's statistics, over its jobs past the warm-up. A figure with no jobs behind it is NAN.
#ifndef SF_ANALYSIS_SUMMARY_H
#define SF_ANALYSIS_SUMMARY_H

#include "analysis/tokens.h"
#include "database/runs.h"

// Of one model's jobs, or of all. Times are those of the jobs that were done.
typedef struct sf_job_stats {
    int64_t jobs; // whatever their outcome
    int64_t done, dropped, rejected, failed;
    int64_t started;   // of those done, the ones with a first dispatch: a client sees none
    int64_t batched;   // jobs that ran in a batch, if only of one; a token model's in each step
    int64_t deadlines; // jobs that had one
    int64_t missed;    // dropped, or not done by their deadline
    double throughput; // jobs done per second, from the run's first arrival to its last finish
    double slowdown;   // total latency over the total of the same jobs' times alone
    double mean_wait_ns, mean_replica_wait_ns; // before the first dispatch
    // These two are NAN in runs that were logged without batches.
    double mean_batch; // jobs that started, over the batches that they ran in
    double gpu_busy;   // the part of all SMs' time that their kernels fill, going by the profiles
    sf_distribution latency_ns;
    double chosen_ns; // a statistic that a reader has measured apart, as analysis/percentile.h does
    // These two count only models that have jobs of several steps.
    sf_distribution first_step_ns; // from arrival
    sf_distribution step_ns;       // each job's mean over its later steps
    sf_token_stats tokens;
} sf_job_stats;

typedef struct sf_summary {
    sf_stored_run run;
    sf_job_stats all;
    sf_job_stats *models; // in the order of `run.models`
    sf_job_stats *gpus;   // by their place in sf_gpus_of, without steps; NULL unless of a fleet
    double fairness;      // Jain's index of the models' slowdowns
    int64_t last_outcome_ns;
    sf_job_row slowest;                // of the jobs that were done, if any was
    bool overloaded;                   // see analysis/overload.h
    const struct sf_summary *baseline; // NULL unless analysis/baseline.h has paired it
} sf_summary;

// Reads a finished or partial run. Free `summary` after a failure too.
bool sf_summarize(sf_database *database, int64_t run, sf_summary *summary, sf_error *error);

// NULL if the run has no such model.
const sf_job_stats *sf_summary_model(const sf_summary *summary, const char *name);

void sf_summary_free(sf_summary *summary);

// Start from {0}.
typedef struct sf_summaries {
    sf_summary *items;
    size_t count, capacity;
} sf_summaries;

// Appends the summaries of these runs.
bool sf_summaries_add(sf_summaries *summaries, sf_database *database, const int64_t *runs,
                      size_t count, sf_error *error);

// Gives each of their warnings once, with the runs that have it.
void sf_summaries_warn(const sf_summaries *summaries, const sf_warnings *warnings);

void sf_summaries_free(sf_summaries *summaries);

#endif
