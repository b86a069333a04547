// Triton's statistics extension. What it calls a request is here a job, of any front end.
#include "serve/http/service.h"

#include "base/array.h"
#include "base/units.h"

#include <time.h>

static void put_duration(sf_json *json, const char *key, int64_t count, int64_t ns) {
    sf_json_object(json, key);
    sf_json_integer(json, "count", count);
    sf_json_integer(json, "ns", ns);
    sf_json_object_end(json);
}

// A job's copies are part of its slices, and are not timed apart.
static void put_compute(sf_json *json, int64_t count, int64_t ns) {
    put_duration(json, "compute_input", count, 0);
    put_duration(json, "compute_infer", count, ns);
    put_duration(json, "compute_output", count, 0);
}

static int64_t unix_time_ms(int64_t clock_ns) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (now.tv_sec * SF_SECOND + now.tv_nsec - (sf_clock_ns() - clock_ns)) / SF_MS;
}

static void put_job_statistics(sf_json *json, const sf_model_metrics *model) {
    int64_t done = model->outcomes[SF_OUTCOME_DONE].count;
    int64_t wait_ns = model->wait.ns, latency_ns = model->latency.ns, failed = 0, failed_ns = 0;
    for (int outcome = SF_OUTCOME_DONE + 1; outcome < SF_OUTCOME_COUNT; outcome++) {
        failed += model->outcomes[outcome].count;
        failed_ns += model->outcomes[outcome].ns;
    }
    sf_json_integer(json, "inference_count", done);
    sf_json_object(json, "inference_stats");
    put_duration(json, "success", done, latency_ns);
    put_duration(json, "fail", failed, failed_ns);
    put_duration(json, "queue", done, wait_ns);
    put_compute(json, done, sf_max(latency_ns - wait_ns, 0));
    put_duration(json, "cache_hit", 0, 0);
    put_duration(json, "cache_miss", 0, 0);
    sf_json_object_end(json);
}

static void put_batch_statistics(sf_json *json, const sf_model_metrics *model, int64_t max_batch) {
    int64_t all_batches = 0;
    sf_json_array(json, "batch_stats");
    for (int64_t jobs = 1; jobs <= max_batch; jobs++) {
        int64_t batches = sf_metrics_batches(model, jobs);
        if (batches == 0) continue;
        all_batches += batches;
        sf_json_object(json, NULL);
        sf_json_integer(json, "batch_size", jobs);
        put_compute(json, batches, model->by_batch[jobs].ns / jobs);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
    sf_json_integer(json, "execution_count", all_batches);
}

void sf_http_answer_statistics(sf_http_service *service, const sf_http_call *call,
                               sf_http_answer *answer) {
    const sf_metrics *metrics = service->metrics;
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_object(&json, NULL);
    sf_json_array(&json, "model_stats");
    for (int32_t i = 0; i < metrics->model_count; i++) {
        if (call->model != SF_EVERY_MODEL && call->model != i) continue;
        const sf_model_metrics *model = &metrics->by_model[i];
        int64_t last_ns = model->last_arrival_ns;
        sf_json_object(&json, NULL);
        sf_json_text(&json, "name", metrics->models[i].name);
        sf_json_text(&json, "version", SF_HTTP_MODEL_VERSION);
        sf_json_integer(&json, "last_inference", last_ns ? unix_time_ms(last_ns) : 0);
        put_job_statistics(&json, model);
        put_batch_statistics(&json, model, metrics->models[i].max_batch);
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}
