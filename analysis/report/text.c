// The table of one run, with a row for each model.
#include "analysis/fleet.h"
#include "analysis/jobs.h"
#include "analysis/memory.h"
#include "analysis/report/report.h"
#include "analysis/report/tokens.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

void sf_report_note_columns(sf_optional_columns *shown, const sf_summary *summary) {
    const sf_job_stats *all = &summary->all;
    shown->not_done |= all->done < all->jobs;
    shown->missed |= all->deadlines > 0 || all->missed > 0;
    for (int32_t i = 0; i < summary->run.model_count; i++)
        shown->steps |= summary->models[i].step_ns.count > 0 && !summary->models[i].tokens.applies;
    shown->tokens |= all->tokens.applies;
    shown->replica_wait |= all->mean_replica_wait_ns > 0;
    shown->batch |= all->mean_batch > 1;
    shown->busy |= !isnan(all->gpu_busy);
}

typedef struct columns {
    sf_optional_columns shown;
    sf_time_unit latency, replica_wait, first_step, step;
} columns;

static void add_model_row(sf_table *table, const char *name, const sf_job_stats *stats,
                          const columns *plan) {
    const sf_optional_columns *shown = &plan->shown;
    const sf_distribution *latency = &stats->latency_ns;
    sf_table_cell(table, "%s", name);
    sf_table_real(table, (double)stats->jobs, 0);
    sf_table_amount(table, stats->throughput);
    const double times_ns[] = {latency->mean, latency->p50, latency->p90, latency->p99,
                               latency->max};
    for (size_t i = 0; i < SF_COUNT(times_ns); i++)
        sf_table_amount(table, times_ns[i] / plan->latency.ns);
    sf_table_real(table, stats->slowdown, 2);
    if (shown->batch) sf_table_real(table, stats->mean_batch, 2);
    if (shown->busy) sf_table_real(table, 100 * stats->gpu_busy, 1);
    if (shown->replica_wait)
        sf_table_amount(table, stats->mean_replica_wait_ns / plan->replica_wait.ns);
    if (shown->steps) {
        sf_table_amount(table, stats->first_step_ns.mean / plan->first_step.ns);
        sf_table_amount(table, stats->first_step_ns.p99 / plan->first_step.ns);
        sf_table_amount(table, stats->step_ns.mean / plan->step.ns);
        sf_table_amount(table, stats->step_ns.p99 / plan->step.ns);
    }
    if (shown->not_done) {
        sf_table_real(table, (double)stats->dropped, 0);
        sf_table_real(table, (double)stats->rejected, 0);
        sf_table_real(table, (double)stats->failed, 0);
    }
    if (shown->missed) sf_table_real(table, (double)stats->missed, 0);
}

static void add_model_columns(sf_table *table, const columns *plan) {
    static const char *const latencies[] = {"mean", "p50", "p90", "p99", "max"};
    const sf_optional_columns *shown = &plan->shown;
    sf_table_column(table, "model", SF_LEFT);
    sf_table_columns(table, true, SF_HEADINGS("jobs", "jobs/s"));
    for (size_t i = 0; i < SF_COUNT(latencies); i++)
        sf_table_time_column(table, latencies[i], plan->latency);
    sf_table_column(table, "slowdown", SF_RIGHT);
    sf_table_columns(table, shown->batch, SF_HEADINGS("batch"));
    sf_table_columns(table, shown->busy, SF_HEADINGS("busy %"));
    if (shown->replica_wait) sf_table_time_column(table, "replica wait", plan->replica_wait);
    if (shown->steps) {
        sf_table_time_column(table, "first step", plan->first_step);
        sf_table_column(table, "its p99", SF_RIGHT);
        sf_table_time_column(table, "per step", plan->step);
        sf_table_column(table, "its p99", SF_RIGHT);
    }
    sf_table_columns(table, shown->not_done, SF_HEADINGS("dropped", "rejected", "failed"));
    sf_table_columns(table, shown->missed, SF_HEADINGS("missed"));
}

void sf_report_models(const sf_summary *summary, sf_table *table) {
    const sf_job_stats *all = &summary->all;
    columns plan = {.latency = sf_time_unit_for(all->latency_ns.mean),
                    .replica_wait = sf_time_unit_for(all->mean_replica_wait_ns),
                    .first_step = sf_time_unit_for(all->first_step_ns.mean),
                    .step = sf_time_unit_for(all->step_ns.mean)};
    sf_report_note_columns(&plan.shown, summary);
    add_model_columns(table, &plan);
    int32_t rows = 0;
    for (int32_t i = 0; i < summary->run.model_count; i++) {
        if (!sf_run_holds(&summary->run, i)) continue;
        add_model_row(table, summary->run.models[i].name, &summary->models[i], &plan);
        rows++;
    }
    if (rows != 1) add_model_row(table, "all", all, &plan);
}

bool sf_report_has_unbatched_steps(const sf_summary *summary) {
    for (int32_t i = 0; i < summary->run.model_count; i++)
        if (summary->models[i].step_ns.count > 0 && !(summary->models[i].mean_batch > 1) &&
            sf_model_option(&summary->run, i, "steps"))
            return true;
    return false;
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
    sf_report_cost_fits(out, run);
    if (sf_report_has_unbatched_steps(summary)) fputs(SF_UNBATCHED_NOTE "\n", out);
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
