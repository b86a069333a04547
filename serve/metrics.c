#include "serve/metrics.h"

#include "base/units.h"

#include <stdlib.h>

const int64_t sf_duration_bounds_ns[SF_DURATION_BOUNDS] = {
    50 * SF_US,    100 * SF_US,    250 * SF_US,    500 * SF_US,    SF_MS,
    2500 * SF_US,  5 * SF_MS,      10 * SF_MS,     25 * SF_MS,     50 * SF_MS,
    100 * SF_MS,   250 * SF_MS,    500 * SF_MS,    SF_SECOND,      2500 * SF_MS,
    5 * SF_SECOND, 10 * SF_SECOND, 25 * SF_SECOND, 50 * SF_SECOND,
};

bool sf_metrics_init(sf_metrics *metrics, const sf_model *models, int32_t model_count,
                     sf_error *error) {
    *metrics = (sf_metrics){models, 0, calloc((size_t)model_count, sizeof *metrics->by_model)};
    if (!metrics->by_model) return sf_no_memory(error);
    metrics->model_count = model_count;
    for (int32_t i = 0; i < model_count; i++) {
        sf_model_metrics *model = &metrics->by_model[i];
        model->by_batch = calloc((size_t)models[i].max_batch + 1, sizeof *model->by_batch);
        if (!model->by_batch) return sf_no_memory(error);
    }
    return true;
}

static void set(_Atomic int64_t *value, int64_t to) {
    atomic_store_explicit(value, to, memory_order_relaxed);
}

// There is one writer, so this needs no locked instruction.
static void add(_Atomic int64_t *value, int64_t more) {
    set(value, atomic_load_explicit(value, memory_order_relaxed) + more);
}

static void add_to_total(sf_duration_total *total, int64_t ns) {
    add(&total->count, 1);
    add(&total->ns, ns);
}

static void add_to_histogram(sf_duration_histogram *histogram, int64_t ns) {
    int bucket = 0;
    while (bucket < SF_DURATION_BOUNDS && ns > sf_duration_bounds_ns[bucket]) bucket++;
    add(&histogram->counts[bucket], 1);
    add(&histogram->ns, ns);
}

void sf_metrics_count_arrival(sf_metrics *metrics, int32_t model, int64_t arrival_ns) {
    add(&metrics->by_model[model].waiting_jobs, 1);
    set(&metrics->by_model[model].last_arrival_ns, arrival_ns);
}

void sf_metrics_count_start(sf_metrics *metrics, int32_t model) {
    add(&metrics->by_model[model].waiting_jobs, -1);
    add(&metrics->by_model[model].running_jobs, 1);
}

void sf_metrics_count_end(sf_metrics *metrics, int32_t model, const sf_job_row *job) {
    sf_model_metrics *own = &metrics->by_model[model];
    bool has_started = job->batch_jobs > 0;
    add_to_total(&own->outcomes[job->outcome], job->finish_ns - job->arrival_ns);
    add(has_started ? &own->running_jobs : &own->waiting_jobs, -1);
    if (has_started) add_to_total(&own->by_batch[job->batch_jobs], job->finish_ns - job->start_ns);
    if (job->outcome != SF_OUTCOME_DONE) return;
    add_to_histogram(&own->latency, job->finish_ns - job->arrival_ns);
    add_to_histogram(&own->wait, job->start_ns - job->arrival_ns);
}

void sf_metrics_free(sf_metrics *metrics) {
    for (int32_t i = 0; i < metrics->model_count; i++) free(metrics->by_model[i].by_batch);
    free(metrics->by_model);
}
