#include "analysis/json.h"
#include "analysis/ranking.h"
#include "base/array.h"

static const sf_metric metrics[] = {SF_MEAN, SF_P50, SF_P99, SF_THROUGHPUT};

static void put_figures(sf_json *json, const sf_summary *simulated, const sf_summary *live,
                        const char *model) {
    static const struct {
        const char *key;
        sf_metric metric;
    } figures[] = {{"mean_us", SF_MEAN},
                   {"p50_us", SF_P50},
                   {"p99_us", SF_P99},
                   {"throughput", SF_THROUGHPUT},
                   {"first_step_mean_us", SF_TTFT},
                   {"step_mean_us", SF_TPOT}};
    size_t count = live->all.tokens.applies ? SF_COUNT(figures) : SF_COUNT(metrics);
    for (size_t i = 0; i < count; i++) {
        double predicted = sf_metric_value(simulated, model, figures[i].metric);
        double measured = sf_metric_value(live, model, figures[i].metric);
        sf_json_object(json, figures[i].key);
        sf_json_real(json, "sim", predicted);
        sf_json_real(json, "gpu", measured);
        sf_json_real(json, "error_percent", sf_error_percent(predicted, measured));
        sf_json_object_end(json);
    }
}

static void put_pair(sf_json *json, const sf_summary *simulated, const sf_summary *live) {
    const sf_stored_run *run = &live->run;
    sf_json_object(json, NULL);
    sf_json_integer(json, "sim_run", simulated->run.id);
    sf_json_integer(json, "gpu_run", run->id);
    sf_json_text(json, "workload", run->workload);
    sf_json_text(json, "policy", run->policy);
    sf_json_integer(json, "seed", run->seed);
    sf_json_real(json, "rate", run->rate);
    sf_json_settings(json, "varied", &run->varied);
    sf_json_text(json, "gpu", run->gpu);
    sf_json_text(json, "execution", run->execution);
    sf_json_text(json, "device", simulated->run.device);
    sf_json_text(json, "sim_kernels", sf_simulated_kernels(&simulated->run));
    sf_json_bool(json, "overloaded", simulated->overloaded || live->overloaded);
    put_figures(json, simulated, live, NULL);
    sf_json_object(json, "models");
    for (int32_t i = 0; i < run->model_count; i++) {
        sf_json_object(json, run->models[i].name);
        put_figures(json, simulated, live, run->models[i].name);
        sf_json_object_end(json);
    }
    sf_json_object_end(json);
    sf_json_object_end(json);
}

static void put_errors(sf_json *json, const sf_comparison *comparison, const char *model) {
    for (size_t i = 0; i < SF_COUNT(metrics); i++)
        sf_json_real(json, sf_metric_name(metrics[i]),
                     sf_mean_error_percent(comparison, model, metrics[i]));
}

static void put_mean_errors(sf_json *json, const sf_comparison *comparison) {
    sf_json_object(json, "mean_absolute_error_percent");
    put_errors(json, comparison, NULL);
    sf_json_object(json, "models");
    for (size_t i = 0; i < comparison->groups.model_count; i++) {
        sf_json_object(json, comparison->groups.models[i]);
        put_errors(json, comparison, comparison->groups.models[i]);
        sf_json_object_end(json);
    }
    sf_json_object_end(json);
    sf_json_object_end(json);
}

static void put_order(sf_json *json, sf_ranking *ranking, bool live) {
    sf_ranking_sort(ranking, live);
    sf_json_array(json, live ? "gpu" : "sim");
    for (size_t i = 0; i < ranking->count; i++)
        sf_json_text(json, NULL, ranking->contenders[i].label);
    sf_json_array_end(json);
}

static void put_rankings(sf_json *json, sf_rankings *rankings) {
    sf_json_array(json, "rankings");
    for (size_t i = 0; i < rankings->count; i++) {
        sf_ranking *ranking = &rankings->items[i];
        sf_json_object(json, NULL);
        sf_json_text(json, "scenario", ranking->scenario);
        put_order(json, ranking, false);
        put_order(json, ranking, true);
        sf_json_bool(json, "same_order", ranking->same_order);
        sf_json_bool(json, "agrees", ranking->agrees);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

bool sf_comparison_json(FILE *out, const sf_comparison *comparison, sf_error *error) {
    sf_rankings rankings;
    bool ok = sf_rank(comparison, &rankings, error);
    if (ok) {
        sf_json json = sf_json_begin(out, true);
        sf_json_object(&json, NULL);
        sf_json_array(&json, "pairs");
        for (size_t i = 0; i < comparison->live.count; i++)
            put_pair(&json, &comparison->simulated.items[i], &comparison->live.items[i]);
        sf_json_array_end(&json);
        sf_json_integer(&json, "unpaired", (int64_t)comparison->unpaired);
        put_mean_errors(&json, comparison);
        put_rankings(&json, &rankings);
        sf_json_object_end(&json);
        ok = sf_json_end(&json, error);
    }
    sf_rankings_free(&rankings);
    return ok;
}
