#include "analysis/metrics.h"

#include "base/units.h"

#include <math.h>
#include <string.h>

const char *sf_metric_name(sf_metric metric) {
    static const char *const names[] = {
        "throughput", "mean",     "sd",       "p50",     "p90",      "p95",    "p99",
        "max",        "slowdown", "fairness", "jobs",    "not done", "missed", "mean batch",
        "GPU busy",   "ttft",     "tpot",     "itl p99", "tokens/s", "chosen"};
    return names[metric];
}

sf_metric sf_latency_metric(const char *name) {
    for (sf_metric metric = SF_MEAN; metric <= SF_MAX; metric++)
        if (metric != SF_SD && strcmp(name, sf_metric_name(metric)) == 0) return metric;
    return SF_CHOSEN;
}

bool sf_percentile_parse(const char *name, double *fraction, sf_error *error) {
    double percent = 0;
    if (name[0] != 'p' || !sf_parse_real(name + 1, &percent, error) || percent <= 0 ||
        percent > 100)
        return sf_bad_input(
            error, "unknown metric \"%s\"; use mean, max, or a percentile such as p99 or p99.9",
            name);
    *fraction = percent / 100;
    return true;
}

double sf_metric_value(const sf_summary *summary, const char *model, sf_metric metric) {
    const sf_job_stats *stats = model ? sf_summary_model(summary, model) : &summary->all;
    if (!stats) return NAN;
    const sf_distribution *latency = &stats->latency_ns;
    switch (metric) {
    case SF_THROUGHPUT: return stats->throughput;
    case SF_MEAN: return latency->mean / 1e3;
    case SF_SD: return latency->sd / 1e3;
    case SF_P50: return latency->p50 / 1e3;
    case SF_P90: return latency->p90 / 1e3;
    case SF_P95: return latency->p95 / 1e3;
    case SF_P99: return latency->p99 / 1e3;
    case SF_MAX: return latency->max / 1e3;
    case SF_SLOWDOWN: return stats->slowdown;
    case SF_FAIRNESS: return summary->fairness;
    case SF_JOBS: return (double)stats->jobs;
    case SF_NOT_DONE: return (double)(stats->jobs - stats->done);
    case SF_MISSED: return (double)stats->missed;
    case SF_MEAN_BATCH: return stats->mean_batch;
    case SF_GPU_BUSY: return stats->gpu_busy;
    case SF_TTFT: return stats->tokens.applies ? stats->first_step_ns.mean / 1e3 : NAN;
    case SF_TPOT: return stats->tokens.applies ? stats->step_ns.mean / 1e3 : NAN;
    case SF_ITL_P99: return stats->tokens.gap_ns.p99 / 1e3;
    case SF_TOKEN_RATE: return stats->tokens.tokens_per_s;
    case SF_CHOSEN: return stats->chosen_ns / 1e3;
    }
    return NAN;
}
