#include "analysis/report/tokens.h"

#include "analysis/fleet.h"
#include "analysis/jobs.h"
#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static double number_in(const char *text) {
    return text ? strtod(text, NULL) : NAN;
}

static void add_row(sf_table *table, const sf_summary *summary, int32_t model, sf_time_unit first,
                    sf_time_unit later) {
    const sf_job_stats *stats = &summary->models[model];
    const sf_token_stats *tokens = &stats->tokens;
    sf_table_cell(table, "%s", summary->run.models[model].name);
    sf_table_amount(table, tokens->tokens_per_s);
    sf_table_amount(table, stats->first_step_ns.mean / first.ns);
    sf_table_amount(table, stats->first_step_ns.p99 / first.ns);
    const double later_ns[] = {stats->step_ns.mean, stats->step_ns.p99, tokens->gap_ns.p99,
                               tokens->gap_ns.max};
    for (size_t i = 0; i < SF_COUNT(later_ns); i++) sf_table_amount(table, later_ns[i] / later.ns);
    double pool_tokens = number_in(sf_model_option(&summary->run, model, "kv_tokens"));
    sf_table_real(table, tokens->peak_kv_tokens, 0);
    sf_table_real(table, 100 * tokens->peak_kv_tokens / pool_tokens, 0);
    sf_table_real(table, sf_preemptions(tokens), 0);
    bool caches = sf_model_option(&summary->run, model, "prefix_hashes");
    sf_table_real(table, caches ? 100 * sf_prefix_hit_rate(tokens) : NAN, 1);
}

void sf_report_tokens(const sf_summary *summary, sf_table *table) {
    sf_time_unit first = sf_time_unit_for(summary->all.first_step_ns.mean);
    sf_time_unit later = sf_time_unit_for(summary->all.step_ns.mean);
    sf_table_column(table, "model", SF_LEFT);
    sf_table_column(table, "tokens/s", SF_RIGHT);
    sf_table_time_column(table, "ttft", first);
    sf_table_column(table, "its p99", SF_RIGHT);
    sf_table_time_column(table, "tpot", later);
    sf_table_column(table, "its p99", SF_RIGHT);
    sf_table_time_column(table, "itl p99", later);
    sf_table_columns(
        table, true,
        SF_HEADINGS("its max", "KV peak", "of pool %", "preemptions", "prefix hits %"));
    for (int32_t i = 0; i < summary->run.model_count; i++)
        if (summary->models[i].tokens.applies) add_row(table, summary, i, first, later);
}

static double note_of(const sf_stored_run *run, int32_t model, const char *name) {
    char *key = sf_format("%s.%s", run->models[model].name, name);
    double value = number_in(key ? sf_settings_get(&run->notes, key) : NULL);
    free(key);
    return value;
}

sf_cost_fit sf_cost_fit_of(const sf_stored_run *run, int32_t model) {
    return (sf_cost_fit){note_of(run, model, "cost_samples"),
                         note_of(run, model, "cost_mean_error"),
                         note_of(run, model, "cost_worst_error")};
}

void sf_report_cost_fits(FILE *out, const sf_stored_run *run) {
    for (int32_t i = 0; i < run->model_count; i++) {
        sf_cost_fit fit = sf_cost_fit_of(run, i);
        if (isnan(fit.samples) || !sf_run_holds(run, i)) continue;
        fprintf(out,
                "the step costs of %s fit their %.0f samples to %.1f%% on average, and %.1f%% at "
                "worst\n",
                run->models[i].name, fit.samples, 100 * fit.mean_error, 100 * fit.worst_error);
    }
}
