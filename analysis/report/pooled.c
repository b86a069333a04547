// The table of several runs, in which those that differ only in their seed share a row.
#include "analysis/baseline.h"
#include "analysis/fleet.h"
#include "analysis/report/gpus.h"
#include "analysis/report/report.h"
#include "analysis/report/tokens.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

static void add_estimate(sf_table *table, sf_estimate estimate, int decimals) {
    if (isnan(estimate.margin))
        sf_table_real(table, estimate.mean, decimals);
    else
        sf_table_cell(table, "%.*f ±%.*f", decimals, estimate.mean, decimals, estimate.margin);
}

static void add_amount(sf_table *table, sf_estimate estimate, double unit) {
    sf_estimate scaled = {estimate.mean / unit, estimate.margin / unit};
    add_estimate(table, scaled, sf_table_decimals(scaled.mean));
}

static void add_ratio(sf_table *table, const sf_group *group, const char *model, sf_metric metric) {
    sf_ratio over = sf_over_baseline(group, model, metric);
    int decimals = over.ratio < 0.1 ? sf_table_decimals(over.ratio) - 1 : 2;
    if (group->runs[0]->baseline == group->runs[0])
        sf_table_cell(table, "baseline");
    else if (isnan(over.low))
        sf_table_real(table, over.ratio, decimals);
    else
        sf_table_cell(table, "%.*f (%.*f-%.*f)", decimals, over.ratio, decimals, over.low, decimals,
                      over.high);
}

static void add_run_ids(sf_table *table, const sf_group *group) {
    long long first = group->runs[0]->run.id, last = group->runs[group->count - 1]->run.id;
    if (group->count == 1)
        sf_table_cell(table, "%lld", first);
    else if (last - first + 1 == (long long)group->count)
        sf_table_cell(table, "%lld-%lld", first, last);
    else
        sf_table_cell(table, "%lld,%s%lld", first, group->count > 2 ? "..," : "", last);
}

static void add_remark(sf_table *table, const sf_group *group) {
    size_t overloaded = 0;
    for (size_t i = 0; i < group->count; i++) overloaded += group->runs[i]->overloaded;
    if (!group->runs[0]->run.finished)
        sf_table_cell(table, "partial");
    else if (overloaded == 0 || overloaded == group->count)
        sf_table_cell(table, "%s", overloaded ? "overloaded" : "");
    else
        sf_table_cell(table, "overloaded in %zu of %zu", overloaded, group->count);
}

const char *sf_report_key_heading(const char *key) {
    return strcmp(key, "jobs") == 0 ? "workload.jobs" : key;
}

void sf_report_key_columns(const sf_groups *groups, sf_table *table) {
    sf_table_column(table, "policy", SF_LEFT);
    for (size_t i = 0; i < groups->key_count; i++)
        sf_table_column(table, sf_report_key_heading(groups->keys[i]), SF_RIGHT);
}

void sf_report_key_cells(const sf_groups *groups, const sf_stored_run *run, sf_table *table) {
    sf_table_cell(table, "%s", run->policy);
    for (size_t i = 0; i < groups->key_count; i++) {
        sf_short_text room;
        const char *value = sf_brief_value(sf_run_setting(run, groups->keys[i]), &room);
        sf_table_cell(table, "%s", value ? value : "-");
    }
}

typedef struct columns {
    const sf_groups *groups;
    sf_report_layout asked;
    sf_optional_columns shown;
    sf_time_unit unit;
    bool seeds, ratios;
    bool saturated; // some run's throughput is the policy's doing, not the workload's
} columns;

static const sf_metric latencies[] = {SF_MEAN, SF_P50, SF_P99};
static const sf_metric token_times[] = {SF_TTFT, SF_TPOT, SF_ITL_P99};

static void add_group_row(sf_table *table, const columns *plan, const sf_group *group,
                          const char *model) {
    add_run_ids(table, group);
    sf_report_key_cells(plan->groups, sf_group_run(group), table);
    if (plan->asked.by_model) sf_table_cell(table, "%s", model ? model : "all");
    if (plan->seeds) sf_table_cell(table, "%zu", group->count);
    sf_table_real(table, sf_group_estimate(group, model, SF_JOBS).mean, 0);
    add_amount(table, sf_group_estimate(group, model, SF_THROUGHPUT), 1);
    for (size_t i = 0; i < SF_COUNT(latencies); i++)
        add_amount(table, sf_group_estimate(group, model, latencies[i]), plan->unit.ns / 1e3);
    if (plan->ratios) {
        add_ratio(table, group, model, SF_MEAN);
        add_ratio(table, group, model, SF_P99);
        if (plan->saturated) add_ratio(table, group, model, SF_THROUGHPUT);
    }
    add_estimate(table,
                 sf_group_estimate(group, model, plan->asked.by_model ? SF_SLOWDOWN : SF_FAIRNESS),
                 2);
    for (size_t i = 0; plan->shown.tokens && i < SF_COUNT(token_times); i++)
        sf_table_amount(table, sf_group_estimate(group, model, token_times[i]).mean / 1e3);
    if (plan->shown.tokens)
        sf_table_amount(table, sf_group_estimate(group, model, SF_TOKEN_RATE).mean);
    if (plan->shown.batch)
        sf_table_real(table, sf_group_estimate(group, model, SF_MEAN_BATCH).mean, 2);
    if (plan->shown.busy)
        sf_table_real(table, 100 * sf_group_estimate(group, model, SF_GPU_BUSY).mean, 0);
    if (plan->shown.not_done) add_estimate(table, sf_group_estimate(group, model, SF_NOT_DONE), 0);
    if (plan->shown.missed) add_estimate(table, sf_group_estimate(group, model, SF_MISSED), 0);
    if (plan->asked.add_columns) plan->asked.add_columns(plan->asked.context, group, model, table);
    add_remark(table, group);
}

static void add_group_columns(sf_table *table, const columns *plan) {
    sf_table_column(table, "run", SF_RIGHT);
    sf_report_key_columns(plan->groups, table);
    if (plan->asked.by_model) sf_table_column(table, "model", SF_LEFT);
    sf_table_columns(table, plan->seeds, SF_HEADINGS("seeds"));
    sf_table_columns(table, true, SF_HEADINGS("jobs", "jobs/s"));
    for (size_t i = 0; i < SF_COUNT(latencies); i++)
        sf_table_time_column(table, sf_metric_name(latencies[i]), plan->unit);
    sf_table_columns(table, plan->ratios, SF_HEADINGS("mean ratio", "p99 ratio"));
    sf_table_columns(table, plan->ratios && plan->saturated, SF_HEADINGS("jobs/s ratio"));
    sf_table_column(table, plan->asked.by_model ? "slowdown" : "fairness", SF_RIGHT);
    sf_table_columns(table, plan->shown.tokens,
                     SF_HEADINGS("ttft ms", "tpot ms", "itl p99 ms", "tokens/s"));
    sf_table_columns(table, plan->shown.batch, SF_HEADINGS("batch"));
    sf_table_columns(table, plan->shown.busy, SF_HEADINGS("busy %"));
    sf_table_columns(table, plan->shown.not_done, SF_HEADINGS("not done"));
    sf_table_columns(table, plan->shown.missed, SF_HEADINGS("missed"));
    if (plan->asked.add_columns) plan->asked.add_columns(plan->asked.context, NULL, NULL, table);
    sf_table_column(table, "", SF_LEFT);
}

sf_time_unit sf_report_latency_unit(const sf_groups *groups) {
    sf_moments logarithms = {0};
    for (size_t i = 0; i < groups->count; i++)
        sf_moments_add(&logarithms,
                       log1p(sf_group_estimate(&groups->items[i], NULL, SF_MEAN).mean));
    return sf_time_unit_for(1e3 * expm1(logarithms.mean));
}

void sf_report_groups(const sf_groups *groups, const sf_report_layout *layout, sf_table *table) {
    columns plan = {groups, *layout, .unit = sf_report_latency_unit(groups)};
    for (size_t i = 0; i < groups->count; i++) {
        const sf_group *group = &groups->items[i];
        plan.seeds |= group->count > 1;
        for (size_t k = 0; k < group->count; k++) {
            const sf_summary *each = group->runs[k];
            sf_report_note_columns(&plan.shown, each);
            plan.ratios |= each->baseline != NULL;
            plan.saturated |= each->overloaded || each->run.closed ||
                              (each->baseline && each->baseline->all.jobs != each->all.jobs);
        }
    }
    add_group_columns(table, &plan);
    for (size_t i = 0; i < groups->count; i++) {
        const sf_stored_run *run = sf_group_run(&groups->items[i]);
        for (int32_t model = 0; layout->by_model && model < run->model_count; model++)
            if (sf_run_holds(run, model))
                add_group_row(table, &plan, &groups->items[i], run->models[model].name);
        add_group_row(table, &plan, &groups->items[i], NULL);
    }
}

void sf_report_footnotes(FILE *out, const sf_groups *groups) {
    bool seeds = false, thresholds = false;
    const sf_summary *baseline = NULL, *stepped = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        const sf_summary *first = groups->items[i].runs[0];
        seeds |= groups->items[i].count > 1;
        if (first->baseline) baseline = first->baseline;
        if (sf_report_has_unbatched_steps(first)) stepped = first;
        thresholds |= sf_settings_get(&first->run.varied, "threshold") ||
                      strstr(first->run.policy, "threshold=");
    }
    if (seeds) fputs("± is the 95% confidence interval over seeds\n", out);
    if (baseline)
        fprintf(out, "a ratio is to %s on the same jobs%s\n", baseline->run.policy,
                seeds ? ": the geometric mean over seeds, and its 95% interval" : "");
    if (thresholds) fputs(SF_THRESHOLD_NOTE "\n", out);
    if (stepped) fputs(SF_UNBATCHED_NOTE "\n", out);
}

bool sf_report_pooled(FILE *out, const sf_summary *summaries, size_t count,
                      const sf_report_layout *layout, sf_error *error) {
    sf_groups groups;
    sf_table table = {0};
    bool ok = sf_groups_make(summaries, count, &groups, error);
    if (ok) sf_report_groups(&groups, layout, &table);
    ok = ok && sf_table_print(&table, out, error);
    if (ok) sf_report_footnotes(out, &groups);
    sf_groups_free(&groups);
    return ok;
}

bool sf_report_table(FILE *out, const sf_summary *summaries, size_t count, sf_error *error) {
    if (count != 1) return sf_report_pooled(out, summaries, count, &(sf_report_layout){0}, error);
    sf_report_heading(out, &summaries->run);
    fputc('\n', out);
    sf_table table = {0};
    sf_report_models(summaries, &table);
    if (!sf_table_print(&table, out, error)) return false;
    if (summaries->all.tokens.applies) {
        sf_table tokens = {0};
        sf_report_tokens(summaries, &tokens);
        fputc('\n', out);
        if (!sf_table_print(&tokens, out, error)) return false;
    }
    if (summaries->gpus) {
        sf_table gpus = {0};
        sf_report_gpus(summaries, &gpus);
        fputc('\n', out);
        if (!sf_table_print(&gpus, out, error)) return false;
    }
    sf_report_remarks(out, summaries);
    return true;
}
