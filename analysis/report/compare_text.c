#include "analysis/fleet.h"
#include "analysis/ranking.h"
#include "analysis/report/report.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

static const sf_metric metrics[] = {SF_MEAN, SF_P50, SF_P99, SF_THROUGHPUT};

static void add_error(sf_table *table, double percent) {
    if (isnan(percent))
        sf_table_cell(table, "-");
    else
        sf_table_cell(table, "%+.1f%%", percent);
}

static bool has_tokens(const sf_comparison *comparison) {
    for (size_t i = 0; i < comparison->live.count; i++)
        if (comparison->live.items[i].all.tokens.applies) return true;
    return false;
}

static void add_pair_row(sf_table *table, const sf_comparison *comparison, const sf_group *group,
                         const char *model, bool by_model, sf_time_unit unit) {
    sf_report_key_cells(&comparison->groups, sf_group_run(group), table);
    if (by_model) sf_table_cell(table, "%s", model ? model : "all");
    for (size_t i = 0; i < SF_COUNT(metrics); i++) {
        double simulated = sf_partner_estimate(comparison, group, model, metrics[i]).mean;
        double live = sf_group_estimate(group, model, metrics[i]).mean;
        if (metrics[i] != SF_P50) {
            double scale = metrics[i] == SF_THROUGHPUT ? 1 : 1e3 / unit.ns;
            sf_table_amount(table, simulated * scale);
            sf_table_amount(table, live * scale);
        }
        add_error(table, sf_error_percent(simulated, live));
    }
    for (sf_metric metric = SF_TTFT; has_tokens(comparison) && metric <= SF_TPOT; metric++)
        add_error(table,
                  sf_error_percent(sf_partner_estimate(comparison, group, model, metric).mean,
                                   sf_group_estimate(group, model, metric).mean));
    sf_table_cell(table, "%s", sf_pair_is_overloaded(comparison, group) ? "overloaded" : "");
}

static bool print_pairs(FILE *out, const sf_comparison *comparison, bool by_model,
                        sf_error *error) {
    sf_time_unit unit = sf_report_latency_unit(&comparison->groups);
    char mean[32], p99[32];
    snprintf(mean, sizeof mean, "mean %s: sim", unit.name);
    snprintf(p99, sizeof p99, "p99 %s: sim", unit.name);
    sf_table table = {0};
    sf_report_key_columns(&comparison->groups, &table);
    if (by_model) sf_table_column(&table, "model", SF_LEFT);
    sf_table_columns(&table, true,
                     SF_HEADINGS(mean, "gpu", "error", "p50 error", p99, "gpu", "error",
                                 "jobs/s: sim", "gpu", "error"));
    sf_table_columns(&table, has_tokens(comparison), SF_HEADINGS("ttft error", "tpot error"));
    sf_table_column(&table, "", SF_RIGHT);
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const sf_group *group = &comparison->groups.items[i];
        const sf_stored_run *run = sf_group_run(group);
        for (int32_t model = 0; by_model && model < run->model_count; model++)
            if (sf_run_holds(run, model))
                add_pair_row(&table, comparison, group, run->models[model].name, true, unit);
        add_pair_row(&table, comparison, group, NULL, by_model, unit);
    }
    return sf_table_print(&table, out, error);
}

static bool print_models(FILE *out, const sf_comparison *comparison, sf_error *error) {
    if (isnan(sf_mean_error_percent(comparison, NULL, SF_MEAN))) return true;
    const sf_groups *groups = &comparison->groups;
    sf_table table = {0};
    sf_table_column(&table, "model", SF_LEFT);
    for (size_t i = 0; i < SF_COUNT(metrics); i++)
        sf_table_column(&table, sf_metric_name(metrics[i]), SF_RIGHT);
    for (size_t row = 0; row <= groups->model_count; row++) {
        const char *model = row < groups->model_count ? groups->models[row] : NULL;
        sf_table_cell(&table, "%s", model ? model : "all");
        for (size_t i = 0; i < SF_COUNT(metrics); i++)
            sf_table_real(&table, sf_mean_error_percent(comparison, model, metrics[i]), 1);
    }
    fputs("\nMean absolute error in %, where neither side is overloaded:\n", out);
    return sf_table_print(&table, out, error);
}

static void print_order(FILE *out, sf_ranking *ranking, bool live) {
    sf_ranking_sort(ranking, live);
    for (size_t i = 0; i < ranking->count; i++)
        fprintf(out, "%s%s", i ? " < " : "", ranking->contenders[i].label);
}

static bool print_rankings(FILE *out, const sf_comparison *comparison, sf_error *error) {
    sf_rankings rankings;
    bool ok = sf_rank(comparison, &rankings, error);
    if (ok && rankings.count) fputs("\nOrder of the policies by mean latency:\n", out);
    for (size_t i = 0; ok && i < rankings.count; i++) {
        sf_ranking *ranking = &rankings.items[i];
        if (*ranking->scenario) fprintf(out, "%s: ", ranking->scenario);
        if (ranking->same_order) {
            fputs("the same: ", out);
        } else {
            if (ranking->agrees)
                fprintf(out, "the same but for policies within %d%%: sim ", SF_CLEAR_PERCENT);
            else
                fputs("different: sim ", out);
            print_order(out, ranking, false);
            fputs("; gpu ", out);
        }
        print_order(out, ranking, true);
        fputc('\n', out);
    }
    sf_rankings_free(&rankings);
    return ok;
}

static const char *kernels_in_words(const char *kind) {
    return strcmp(kind, "real") == 0       ? "real models"
           : strcmp(kind, "stand-in") == 0 ? "stand-ins"
                                           : "real models and stand-ins";
}

static void describe_pair(const sf_comparison *comparison, size_t index, char *text, size_t size) {
    const sf_stored_run *live = &comparison->live.items[index].run;
    const sf_stored_run *simulated = &comparison->simulated.items[index].run;
    if (strcmp(live->execution, SF_IMPORTED) == 0) {
        snprintf(text, size, "another server's log, beside a simulation under %.200s on %.100s",
                 simulated->policy, simulated->device);
        return;
    }
    const char *kernels = sf_simulated_kernels(simulated);
    bool unlike = strcmp(live->execution, "mixed") != 0 && strcmp(live->execution, kernels) != 0;
    snprintf(text, size, "%s on %.100s, beside a simulation of %s on %.100s%s%s",
             kernels_in_words(live->execution), live->gpu ? live->gpu : live->device,
             kernels_in_words(kernels), simulated->device,
             unlike ? "; for like with like, simulate with --set sim.kernels=" : "",
             unlike ? live->execution : "");
}

static bool print_kinds(FILE *out, const sf_comparison *comparison, sf_error *error) {
    sf_settings seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < comparison->live.count; i++) {
        char text[512];
        describe_pair(comparison, i, text, sizeof text);
        if (!sf_settings_get(&seen, text)) fprintf(out, "Live: %s\n", text);
        ok = sf_settings_put(&seen, text, "", error);
    }
    sf_settings_free(&seen);
    if (comparison->groups.count < comparison->live.count)
        fprintf(out, "%zu pairs; a row is the mean over its seeds\n", comparison->live.count);
    fputc('\n', out);
    return ok;
}

bool sf_comparison_table(FILE *out, const sf_comparison *comparison, bool by_model,
                         sf_error *error) {
    bool one = comparison->groups.count == 1;
    return print_kinds(out, comparison, error) &&
           print_pairs(out, comparison, by_model || one, error) &&
           (one || print_models(out, comparison, error)) && print_rankings(out, comparison, error);
}
