#include "analysis/percentile.h"

#include "analysis/jobs.h"

#include <stdlib.h>

// The samples are those of all jobs, then each model's.
static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    sf_samples *samples = context;
    double latency_ns = (double)(job->finish_ns - job->arrival_ns);
    return job->outcome != SF_OUTCOME_DONE ||
           (sf_samples_add(samples, latency_ns, error) &&
            sf_samples_add(&samples[1 + job->model], latency_ns, error));
}

static bool measure(sf_summary *summary, sf_database *database, double fraction, sf_error *error) {
    const sf_stored_run *run = &summary->run;
    sf_samples *samples = calloc((size_t)run->model_count + 1, sizeof *samples);
    if (!samples) return sf_no_memory(error);
    bool ok = sf_outcomes_visit(database, run, run->warmup, add_job, samples, error);
    for (int32_t i = 0; i <= run->model_count; i++) {
        sf_job_stats *stats = i ? &summary->models[i - 1] : &summary->all;
        stats->chosen_ns = sf_quantile(samples[i].values, samples[i].count, fraction);
        free(samples[i].values);
    }
    free(samples);
    return ok;
}

bool sf_measure_percentile(sf_summaries *summaries, sf_database *database, double fraction,
                           sf_error *error) {
    for (size_t i = 0; i < summaries->count; i++)
        if (!measure(&summaries->items[i], database, fraction, error)) return false;
    return true;
}
