#include "analysis/report/gpus.h"
#include "analysis/report/report.h"

#include "analysis/baseline.h"
#include "analysis/memory.h"
#include "analysis/report/tokens.h"
#include "base/array.h"

#include <math.h>

static void put_times(sf_json *json, const char *key, const sf_distribution *ns) {
    sf_json_object(json, key);
    sf_json_real(json, "mean", ns->mean / 1e3);
    sf_json_real(json, "sd", ns->sd / 1e3);
    sf_json_real(json, "p50", ns->p50 / 1e3);
    sf_json_real(json, "p90", ns->p90 / 1e3);
    sf_json_real(json, "p95", ns->p95 / 1e3);
    sf_json_real(json, "p99", ns->p99 / 1e3);
    sf_json_real(json, "max", ns->max / 1e3);
    sf_json_object_end(json);
}

static void put_tokens(sf_json *json, const sf_token_stats *tokens) {
    put_times(json, "itl_us", &tokens->gap_ns);
    sf_json_integer(json, "prompt_tokens", tokens->totals.prompt_tokens);
    sf_json_integer(json, "output_tokens", tokens->totals.output_tokens);
    sf_json_real(json, "tokens_per_s", tokens->tokens_per_s);
    sf_json_real(json, "peak_kv_tokens", tokens->peak_kv_tokens);
    sf_json_real(json, "preemptions", sf_preemptions(tokens));
    sf_json_real(json, "prefix_hit_rate", sf_prefix_hit_rate(tokens));
}

static void put_cost_fit(sf_json *json, sf_cost_fit fit) {
    if (isnan(fit.samples)) return;
    sf_json_object(json, "cost_fit");
    sf_json_real(json, "samples", fit.samples);
    sf_json_real(json, "mean_error", fit.mean_error);
    sf_json_real(json, "worst_error", fit.worst_error);
    sf_json_object_end(json);
}

static void put_stats(sf_json *json, const sf_job_stats *stats) {
    sf_json_integer(json, "jobs", stats->jobs);
    sf_json_integer(json, "done", stats->done);
    sf_json_integer(json, "dropped", stats->dropped);
    sf_json_integer(json, "rejected", stats->rejected);
    sf_json_integer(json, "failed", stats->failed);
    sf_json_integer(json, "missed_deadlines", stats->missed);
    sf_json_real(json, "throughput", stats->throughput);
    sf_json_real(json, "slowdown", stats->slowdown);
    sf_json_real(json, "mean_wait_us", stats->mean_wait_ns / 1e3);
    sf_json_real(json, "mean_replica_wait_us", stats->mean_replica_wait_ns / 1e3);
    sf_json_real(json, "mean_batch", stats->mean_batch);
    sf_json_real(json, "gpu_busy", stats->gpu_busy);
    put_times(json, "latency_us", &stats->latency_ns);
    if (stats->step_ns.count == 0 && !stats->tokens.applies) return;
    put_times(json, "first_step_us", &stats->first_step_ns);
    put_times(json, "step_us", &stats->step_ns);
    if (stats->tokens.applies) put_tokens(json, &stats->tokens);
}

static void put_run(sf_json *json, const sf_stored_run *run) {
    sf_json_integer(json, "run", run->id);
    sf_json_text(json, "experiment", run->experiment);
    sf_json_text(json, "workload", run->workload);
    sf_json_text(json, "backend", run->backend);
    sf_json_text(json, "execution", run->execution);
    sf_json_text(json, "device", run->device);
    sf_json_text(json, "gpu", run->gpu);
    sf_json_text(json, "policy", run->policy);
    sf_json_integer(json, "seed", run->seed);
    sf_json_real(json, "rate", run->rate);
    sf_json_integer(json, "warmup", run->warmup);
    sf_json_settings(json, "varied", &run->varied);
    sf_json_bool(json, "partial", !run->finished);
    if (!run->finished) sf_json_text(json, "failure", run->failure);
}

static void put_ratios(sf_json *json, const sf_group *group, const char *model) {
    static const sf_metric metrics[] = {SF_MEAN, SF_P50, SF_P90,       SF_P95,
                                        SF_P99,  SF_MAX, SF_THROUGHPUT};
    sf_json_object(json, "over_baseline");
    for (size_t i = 0; i < SF_COUNT(metrics); i++) {
        sf_ratio over = sf_over_baseline(group, model, metrics[i]);
        sf_json_object(json, sf_metric_name(metrics[i]));
        sf_json_real(json, "ratio", over.ratio);
        sf_json_real(json, "low", over.low);
        sf_json_real(json, "high", over.high);
        sf_json_object_end(json);
    }
    sf_json_object_end(json);
}

// With the run's group, it gives the group's ratios to the baseline too.
static void put_members(sf_json *json, const sf_summary *summary, const sf_group *group) {
    const sf_stored_run *run = &summary->run;
    put_run(json, run);
    sf_json_bool(json, "overloaded", summary->overloaded);
    sf_json_real(json, "fairness", summary->fairness);
    put_stats(json, &summary->all);
    if (summary->baseline) sf_json_integer(json, "baseline_run", summary->baseline->run.id);
    if (group) put_ratios(json, group, NULL);
    if (summary->gpus) sf_report_gpu_members(json, summary, put_stats);
    sf_json_object(json, "models");
    for (int32_t i = 0; i < run->model_count; i++) {
        sf_json_object(json, run->models[i].name);
        sf_json_real(json, "alone_us", (double)run->models[i].alone_ns / 1e3);
        sf_model_memory memory = sf_memory_of(run, i);
        sf_json_real(json, "weights_bytes", memory.weights_bytes);
        sf_json_real(json, "replica_bytes", memory.replica_bytes);
        sf_json_real(json, "memory_bytes", memory.total_bytes);
        put_stats(json, &summary->models[i]);
        put_cost_fit(json, sf_cost_fit_of(run, i));
        if (group) put_ratios(json, group, run->models[i].name);
        sf_json_object_end(json);
    }
    sf_json_object_end(json);
    sf_json_array(json, "warnings");
    for (size_t i = 0; i < run->warning_count; i++) sf_json_text(json, NULL, run->warnings[i]);
    sf_json_array_end(json);
}

void sf_report_members(sf_json *json, const sf_summary *summary) {
    put_members(json, summary, NULL);
}

bool sf_report_json_object(FILE *out, const sf_summary *summary, sf_error *error) {
    sf_json json = sf_json_begin(out, true);
    sf_json_object(&json, NULL);
    sf_report_members(&json, summary);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

bool sf_report_json_array(FILE *out, const sf_summary *summaries, size_t count,
                          const sf_report_layout *layout, sf_error *error) {
    sf_groups groups = {0};
    bool ratios = sf_have_baseline(summaries, count);
    bool ok = !ratios || sf_groups_make(summaries, count, &groups, error);
    sf_json json = sf_json_begin(out, true);
    sf_json_array(&json, NULL);
    for (size_t i = 0; ok && i < count; i++) {
        sf_json_object(&json, NULL);
        put_members(&json, &summaries[i], ratios ? sf_group_of(&groups, &summaries[i]) : NULL);
        if (layout->add_members) layout->add_members(layout->context, &summaries[i], &json);
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    sf_groups_free(&groups);
    return sf_json_end(&json, error) && ok;
}
