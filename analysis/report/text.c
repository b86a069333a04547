#include "analysis/report/report.h"

#include "analysis/jobs.h"
#include "analysis/memory.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

// The columns that only some runs need.
typedef struct extras {
    bool not_done, missed, steps, replica_wait;
} extras;

static void note_extras(extras *shown, const sf_job_stats *all) {
    shown->not_done |= all->done < all->jobs;
    shown->missed |= all->deadlines > 0 || all->missed > 0;
    shown->steps |= all->step_ns.count > 0;
    shown->replica_wait |= all->mean_replica_wait_ns > 0;
}

static void add_columns(sf_table *table, bool shown, const char *const *headings) {
    for (; shown && *headings; headings++) sf_table_column(table, *headings, SF_RIGHT);
}

#define HEADINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_model_row(sf_table *table, const char *name, const sf_job_stats *stats,
                          const extras *shown) {
    const sf_distribution *latency = &stats->latency_ns;
    sf_table_cell(table, "%s", name);
    sf_table_real(table, (double)stats->jobs, 0);
    sf_table_amount(table, stats->throughput);
    const double times_ns[] = {latency->mean, latency->p50, latency->p90, latency->p99,
                               latency->max};
    for (size_t i = 0; i < SF_COUNT(times_ns); i++) sf_table_amount(table, times_ns[i] / 1e3);
    sf_table_real(table, stats->slowdown, 2);
    if (shown->replica_wait) sf_table_amount(table, stats->mean_replica_wait_ns / 1e3);
    if (shown->steps) {
        sf_table_amount(table, stats->first_step_ns.mean / 1e3);
        sf_table_amount(table, stats->first_step_ns.p99 / 1e3);
        sf_table_amount(table, stats->step_ns.mean / 1e3);
        sf_table_amount(table, stats->step_ns.p99 / 1e3);
    }
    if (shown->not_done) {
        sf_table_real(table, (double)stats->dropped, 0);
        sf_table_real(table, (double)stats->rejected, 0);
        sf_table_real(table, (double)stats->failed, 0);
    }
    if (shown->missed) sf_table_real(table, (double)stats->missed, 0);
}

void sf_report_models(const sf_summary *summary, sf_table *table) {
    extras shown = {0};
    note_extras(&shown, &summary->all);
    sf_table_column(table, "model", SF_LEFT);
    add_columns(
        table, true,
        HEADINGS("jobs", "jobs/s", "mean µs", "p50 µs", "p90 µs", "p99 µs", "max µs", "slowdown"));
    add_columns(table, shown.replica_wait, HEADINGS("replica wait µs"));
    add_columns(table, shown.steps, HEADINGS("first step µs", "its p99", "per step µs", "its p99"));
    add_columns(table, shown.not_done, HEADINGS("dropped", "rejected", "failed"));
    add_columns(table, shown.missed, HEADINGS("missed"));
    for (int32_t i = 0; i < summary->run.model_count; i++)
        add_model_row(table, summary->run.models[i].name, &summary->models[i], &shown);
    if (summary->run.model_count > 1) add_model_row(table, "all", &summary->all, &shown);
}

static void add_estimate(sf_table *table, sf_estimate estimate, int decimals) {
    if (isnan(estimate.margin))
        sf_table_real(table, estimate.mean, decimals);
    else
        sf_table_cell(table, "%.*f ±%.*f", decimals, estimate.mean, decimals, estimate.margin);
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
    extras shown;
    bool seeds;
} columns;

static void add_group_row(sf_table *table, const columns *plan, const sf_group *group,
                          const char *model) {
    static const sf_metric amounts[] = {SF_THROUGHPUT, SF_MEAN, SF_P50, SF_P99};
    add_run_ids(table, group);
    sf_report_key_cells(plan->groups, sf_group_run(group), table);
    if (plan->asked.by_model) sf_table_cell(table, "%s", model ? model : "all");
    if (plan->seeds) sf_table_cell(table, "%zu", group->count);
    sf_table_real(table, sf_group_estimate(group, model, SF_JOBS).mean, 0);
    for (size_t i = 0; i < SF_COUNT(amounts); i++) {
        sf_estimate estimate = sf_group_estimate(group, model, amounts[i]);
        add_estimate(table, estimate, sf_table_decimals(estimate.mean));
    }
    add_estimate(table,
                 sf_group_estimate(group, model, plan->asked.by_model ? SF_SLOWDOWN : SF_FAIRNESS),
                 2);
    if (plan->shown.not_done) add_estimate(table, sf_group_estimate(group, model, SF_NOT_DONE), 0);
    if (plan->shown.missed) add_estimate(table, sf_group_estimate(group, model, SF_MISSED), 0);
    if (plan->asked.add_columns) plan->asked.add_columns(plan->asked.context, group, table);
    add_remark(table, group);
}

static void add_group_columns(sf_table *table, const columns *plan) {
    sf_table_column(table, "run", SF_RIGHT);
    sf_report_key_columns(plan->groups, table);
    if (plan->asked.by_model) sf_table_column(table, "model", SF_LEFT);
    add_columns(table, plan->seeds, HEADINGS("seeds"));
    add_columns(table, true,
                HEADINGS("jobs", "jobs/s", "mean µs", "p50 µs", "p99 µs",
                         plan->asked.by_model ? "slowdown" : "fairness"));
    add_columns(table, plan->shown.not_done, HEADINGS("not done"));
    add_columns(table, plan->shown.missed, HEADINGS("missed"));
    if (plan->asked.add_columns) plan->asked.add_columns(plan->asked.context, NULL, table);
    sf_table_column(table, "", SF_LEFT);
}

void sf_report_groups(const sf_groups *groups, const sf_report_layout *layout, sf_table *table) {
    columns plan = {groups, *layout};
    for (size_t i = 0; i < groups->count; i++) {
        const sf_group *group = &groups->items[i];
        plan.seeds |= group->count > 1;
        for (size_t k = 0; k < group->count; k++) note_extras(&plan.shown, &group->runs[k]->all);
    }
    add_group_columns(table, &plan);
    for (size_t i = 0; i < groups->count; i++) {
        const sf_stored_run *run = &groups->items[i].runs[0]->run;
        for (int32_t model = 0; layout->by_model && model < run->model_count; model++)
            add_group_row(table, &plan, &groups->items[i], run->models[model].name);
        add_group_row(table, &plan, &groups->items[i], NULL);
    }
}

void sf_report_heading(FILE *out, const sf_stored_run *run) {
    fprintf(out, "run %lld: %s under %s, %s on %s, seed %lld", (long long)run->id, run->workload,
            run->policy, run->execution, run->gpu ? run->gpu : run->device, (long long)run->seed);
    for (size_t i = 0; i < run->varied.count; i++) {
        const sf_setting *each = &run->varied.items[i];
        if (strcmp(each->key, "seed") != 0 && strcmp(each->key, "rate") != 0)
            fprintf(out, ", %s=%s", each->key, each->value);
    }
    if (!isfinite(run->rate)) return;
    fprintf(out, ", %.6g jobs/s offered", run->rate);
    int32_t own = 0;
    for (int32_t i = 0; i < run->model_count; i++)
        own += sf_model_option(run, i, "rate") || sf_model_option(run, i, "clients");
    // A closed loop has no rate, so that of a run with one is the models' own.
    const char *arrivals = sf_settings_get(&run->options, "arrivals");
    bool closed = arrivals && strcmp(arrivals, "closed") == 0;
    if (own > 0 && own < run->model_count && !closed) fputs(" besides models' own arrivals", out);
}

void sf_report_remarks(FILE *out, const sf_summary *summary) {
    const sf_stored_run *run = &summary->run;
    if (run->model_count > 1 && !isnan(summary->fairness))
        fprintf(out, "fairness %.2f\n", summary->fairness);
    sf_memory_print(out, run);
    if (summary->overloaded)
        fputs("overloaded: jobs came faster than they were done, so latency grows with the run's "
              "length\n",
              out);
    if (run->warmup > 0 && summary->all.jobs == 0) fputs("no statistics: ", out);
    if (run->warmup == 1) fputs("the first job is warm-up, and is left out\n", out);
    if (run->warmup > 1)
        fprintf(out, "the first %lld jobs are warm-up, and are left out\n", (long long)run->warmup);
    if (run->trimmed_jobs > 0)
        fprintf(out, "the first %lld jobs were deleted to hold the log to its size\n",
                (long long)run->trimmed_jobs);
    if (!run->finished)
        fprintf(out, "partial: %s\n", run->failure ? run->failure : "running, or killed");
}

bool sf_report_pooled(FILE *out, const sf_summary *summaries, size_t count,
                      const sf_report_layout *layout, sf_error *error) {
    sf_groups groups;
    sf_table table = {0};
    bool ok = sf_groups_make(summaries, count, &groups, error);
    if (ok) sf_report_groups(&groups, layout, &table);
    ok = ok && sf_table_print(&table, out, error);
    if (ok && groups.count < count) fputs("± is the 95% confidence interval over seeds\n", out);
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
    sf_report_remarks(out, summaries);
    return true;
}
