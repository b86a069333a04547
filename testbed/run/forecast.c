#include "testbed/run/forecast.h"

#include "base/array.h"
#include "workloads/arrivals.h"

#include <math.h>
#include <stdlib.h>

// What a row takes in the database, by the level that first logs it.
static const double row_bytes[] = {
    [SF_LOG_JOBS] = 38, [SF_LOG_SLICES] = 29, [SF_LOG_KERNELS] = 23, [SF_LOG_BLOCKS] = 25};

static const double step_row_bytes = 45; // a token model logs its steps at every level

static const double large_log_bytes = 1e9, long_span_ns = 60e9;

// Of one step. Its rows are those below the level of jobs.
typedef struct step_cost {
    double alone_ns, rows, bytes;
} step_cost;

static step_cost cost_of(const sf_setup *setup, const sf_profile *profile, int64_t grain_ns) {
    step_cost cost = {0};
    double rows[SF_COUNT(row_bytes)] = {[SF_LOG_KERNELS] = profile->stage_count};
    for (int32_t i = 0; i < profile->stage_count; i++) {
        const sf_stage *stage = &profile->stages[i];
        cost.alone_ns += (double)sf_stage_alone_ns(&setup->device, stage);
        if (stage->kind == SF_KERNEL) rows[SF_LOG_BLOCKS] += (double)stage->blocks;
    }
    rows[SF_LOG_SLICES] = grain_ns == SF_GRAIN_KERNEL
                              ? profile->stage_count
                              : fmin(ceil(cost.alone_ns / (double)grain_ns), profile->stage_count);
    for (size_t level = SF_LOG_SLICES; level < SF_COUNT(rows); level++) {
        if (level > setup->request->scope.level) break;
        cost.rows += rows[level];
        cost.bytes += rows[level] * row_bytes[level];
    }
    return cost;
}

// Profile p of model m is at m * stride + p.
typedef struct cost_table {
    step_cost *costs;
    size_t stride;
} cost_table;

static bool fill_costs(cost_table *table, const sf_setup *setup, sf_error *error) {
    const sf_workload *workload = &setup->workload;
    int64_t grain_ns = sf_spec_grain_ns(setup->spec);
    table->stride = 1;
    for (int32_t m = 0; m < workload->model_count; m++)
        table->stride = (size_t)sf_max((int64_t)table->stride, workload->models[m].profile_count);
    table->costs = calloc((uint32_t)workload->model_count, table->stride * sizeof *table->costs);
    if (!table->costs) return sf_no_memory(error);
    for (int32_t m = 0; m < workload->model_count; m++) {
        const sf_model *model = &workload->models[m];
        for (int32_t p = 0; p < model->profile_count; p++)
            table->costs[m * table->stride + p] =
                cost_of(setup, &model->profiles[p], model->grain_ns ? model->grain_ns : grain_ns);
        // A batched job is taken to log as much as one on its own, and to be as quick as it can be.
        step_cost *costs = &table->costs[m * table->stride];
        for (int32_t p = 0; model->batch_sizes && p < model->profile_count; p++)
            costs[0].alone_ns = fmin(costs[0].alone_ns, costs[p].alone_ns / model->batch_sizes[p]);
    }
    return true;
}

static step_cost job_cost(const cost_table *table, const sf_arrival *job) {
    const step_cost *steps = &table->costs[job->model * table->stride];
    step_cost total = job->phase_count ? (step_cost){0} : steps[0];
    for (int32_t i = 0; i < job->phase_count; i++) {
        const sf_phase *phase = &job->phases[i];
        total.alone_ns += phase->steps * steps[phase->profile].alone_ns;
        total.rows += phase->steps * steps[phase->profile].rows;
        total.bytes += phase->steps * steps[phase->profile].bytes;
    }
    return total;
}

// Token jobs share the steps that they overlap in. `busy_ns` is when the earlier ones' steps end.
static step_cost token_job_cost(const sf_workload *workload, const cost_table *table,
                                const sf_arrival *job, double *busy_ns, double *steps) {
    const sf_model *model = &workload->models[job->model];
    const sf_process *process = model->arrivals ? model->arrivals : &workload->arrivals;
    sf_lone_jobs lone = {0};
    sf_lone_jobs_add(&lone, model->tokens, job->tokens);
    double end_ns = (double)job->arrival_ns + lone.ns;
    *steps = lone.steps * fmin(fmax(end_ns - *busy_ns, 0) / lone.ns, 1);
    *busy_ns = fmax(*busy_ns, end_ns);
    const step_cost *shape = &table->costs[job->model * table->stride];
    return (step_cost){lone.ns / (double)sf_min(process->clients, model->tokens->max_jobs),
                       *steps * shape->rows, *steps * shape->bytes};
}

// Serves the jobs one at a time, which keeps closed loops turning.
static sf_forecast walk(const sf_workload *workload, sf_arrivals *arrivals, const cost_table *table,
                        sf_log_scope scope) {
    sf_forecast run = {0};
    double free_ns = 0, busy_ns = 0;
    for (sf_arrival job; sf_arrivals_next(arrivals, &job);) {
        double steps = 0;
        step_cost cost = workload->models[job.model].tokens
                             ? token_job_cost(workload, table, &job, &busy_ns, &steps)
                             : job_cost(table, &job);
        bool logged = job.arrival_ns >= scope.from_ns && job.arrival_ns < scope.until_ns;
        run.jobs++;
        run.span_ns = (double)job.arrival_ns;
        run.log_rows += 1 + steps + (logged ? cost.rows : 0);
        run.log_bytes +=
            row_bytes[SF_LOG_JOBS] + steps * step_row_bytes + (logged ? cost.bytes : 0);
        free_ns = fmin(fmax(free_ns, run.span_ns) + fmax(cost.alone_ns, SF_US), 0x1p62);
        sf_arrivals_finished(arrivals, job.model, (int64_t)free_ns);
    }
    return run;
}

bool sf_forecast_add(sf_forecast *total, const sf_setup *setup, int64_t runs, sf_error *error) {
    cost_table table;
    if (!fill_costs(&table, setup, error)) return false;
    sf_arrivals *arrivals = sf_arrivals_open(&setup->workload, error);
    bool ok = arrivals;
    if (ok) {
        sf_forecast run = walk(&setup->workload, arrivals, &table, setup->request->scope);
        total->jobs += (double)runs * run.jobs;
        total->span_ns += (double)runs * run.span_ns;
        total->log_rows += (double)runs * run.log_rows;
        total->log_bytes += (double)runs * run.log_bytes;
        sf_arrivals_close(arrivals);
    }
    free(table.costs);
    return ok;
}

sf_forecast sf_forecast_profiles(const sf_setup *setup, int steps) {
    sf_forecast total = {0};
    for (int32_t m = 0; m < setup->workload.model_count; m++) {
        const sf_model *model = &setup->workload.models[m];
        for (int32_t p = 0; !model->supplied && p < model->profile_count; p++) {
            step_cost cost = cost_of(setup, &model->profiles[p], sf_spec_grain_ns(setup->spec));
            total.log_rows += steps * cost.rows;
            total.log_bytes += steps * cost.bytes;
        }
    }
    return total;
}

void sf_forecast_warn(const sf_forecast *forecast, const sf_run_request *request,
                      const sf_warnings *warnings) {
    if (forecast->log_bytes >= large_log_bytes)
        sf_warn(warnings, "the log will take about %s (%.0f million rows)%s",
                sf_rough_bytes(forecast->log_bytes).text, forecast->log_rows / 1e6,
                request->scope.level == SF_LOG_JOBS
                    ? ""
                    : "; choose a coarser --log, or hold it to a time with --log-window 0..10ms");
    if (request->backend == SF_BACKEND_GPU && forecast->span_ns >= long_span_ns)
        sf_warn(warnings, "live jobs arrive in real time, so this will take about %s or more",
                sf_rough_duration((int64_t)fmin(forecast->span_ns, 0x1p62)).text);
}
