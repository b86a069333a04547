#include "testbed/objectives/capacity.h"

#include "base/array.h"
#include "base/hash.h"
#include "database/jobs.h"
#include "testbed/run/basis.h"

#include <math.h>
#include <stdlib.h>

// A shorter run hardly builds a queue, whatever its rate.
static const double least_jobs = 1000;
static const double most_jobs = 1e8;

// Only the shared process is lengthened, and only if it is drawn. A length given by a key is the
// user's choice.
static bool keeps_its_length(const sf_setup *setup) {
    const sf_process *shared = &setup->workload.arrivals;
    const sf_settings *keys = &setup->request->keys;
    return shared->kind == SF_TRACE || shared->kind == SF_CLOSED || shared->jobs == 0 ||
           sf_settings_get(keys, "jobs") || sf_settings_get(keys, "duration");
}

static bool replays_a_trace(const sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (workload->models[i].arrivals && workload->models[i].arrivals->trace) return true;
    return workload->arrivals.trace;
}

static bool choose_jobs(const sf_objectives *objectives, const sf_setup *setup, int64_t *jobs,
                        sf_error *error) {
    double needed = least_jobs;
    for (size_t i = 0; i < objectives->count; i++) {
        const sf_objective *objective = &objectives->items[i];
        double share;
        if (!sf_objective_share(objective, &setup->workload, &share, error)) return false;
        if (keeps_its_length(setup) || share == 0) continue;
        needed = fmax(needed, ceil(sf_objective_least_jobs(objective) / share));
        if (needed > most_jobs)
            return sf_bad_input(error,
                                "%.200s needs %.3g jobs in each run; ask for a lower percentile",
                                objective->text, needed);
    }
    if (!keeps_its_length(setup))
        *jobs = sf_max(setup->workload.arrivals.jobs, (int64_t)needed + setup->workload.warmup);
    return true;
}

// The shared process has the rate if it is open. If not, the models' own open ones share it.
static bool find_searched(const sf_workload *workload, bool **searched, sf_error *error) {
    *searched = calloc((size_t)workload->model_count, sizeof **searched);
    if (!*searched) return sf_no_memory(error);
    bool shared = workload->arrivals.jobs != 0 && workload->arrivals.kind != SF_CLOSED;
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_process *own = workload->models[i].arrivals;
        (*searched)[i] = shared ? !own : own && own->kind != SF_CLOSED;
    }
    return true;
}

static bool prepare_cell(sf_capacity_plan *plan, sf_grid *grid, size_t index, sf_error *error) {
    const sf_cell *cell = &grid->cells[index];
    if (isnan(cell->rate))
        return sf_bad_input(
            error,
            "%s: a closed loop has no rate to search; give [workload], or a model with "
            "arrivals of its own, `arrivals = poisson` and a `rate` to start from",
            cell->request.workload);
    if (sf_settings_get(&cell->request.varied, "rate"))
        return sf_bad_input(error,
                            "capacity varies the rate itself; --set rate=R chooses its start");
    sf_cell_search *own = &plan->cells[index];
    own->search.first_rate = isfinite(cell->rate) && cell->rate > 0 ? cell->rate : 1000;
    sf_setup setup;
    bool ok = sf_setup_load(&cell->request, &grid->inputs, &setup, NULL, error) &&
              choose_jobs(plan->objectives, &setup, &own->chosen_jobs, error) &&
              find_searched(&setup.workload, &own->searched, error);
    own->replays = replays_a_trace(&setup.workload);
    sf_setup_free(&setup);
    return ok;
}

bool sf_capacity_prepare(sf_capacity_plan *plan, sf_grid *grid, const sf_objectives *objectives,
                         const sf_warnings *warnings, sf_error *error) {
    *plan = (sf_capacity_plan){grid, objectives, calloc(grid->count, sizeof *plan->cells),
                               grid->identity};
    if (!plan->cells) return sf_no_memory(error);
    for (size_t i = 0; i < objectives->count; i++)
        plan->identity = sf_hash_text(plan->identity, objectives->items[i].text);
    // A search tries about ten rates, at much the same cost as the first.
    sf_forecast forecast = {0};
    for (size_t i = 0; i < grid->count; i++) {
        if (!prepare_cell(plan, grid, i, error)) return false;
        double jobs = 10.0 * (double)grid->seeds *
                      (double)sf_max(plan->cells[i].chosen_jobs, grid->cells[i].jobs);
        forecast.span_ns += jobs / plan->cells[i].search.first_rate * SF_SECOND;
        forecast.log_rows += jobs * grid->forecast.log_rows / grid->forecast.jobs;
        forecast.log_bytes += jobs * grid->forecast.log_bytes / grid->forecast.jobs;
    }
    sf_forecast_warn(&forecast, &grid->cells[0].request, warnings);
    return true;
}

static sf_standing standing_of(const sf_objective *objective, const sf_measurement *measured) {
    if (sf_objective_is_met(objective, measured->high_ns)) return SF_SURELY_MET;
    if (sf_objective_is_met(objective, measured->value_ns)) return SF_LIKELY_MET;
    return sf_objective_is_met(objective, measured->low_ns) ? SF_LIKELY_MISSED : SF_SURELY_MISSED;
}

// A low percentile can be met while other jobs starve.
static void judge_overload(const sf_summaries *runs, sf_probe *probe) {
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) count += runs->items[i].overloaded;
    sf_standing standing = count == runs->count      ? SF_SURELY_MISSED
                           : 2 * count > runs->count ? SF_LIKELY_MISSED
                           : count > 0               ? SF_LIKELY_MET
                                                     : SF_SURELY_MET;
    if (standing >= SF_LIKELY_MISSED && probe->standing < SF_LIKELY_MISSED)
        probe->cause = SF_OVERLOAD;
    if (standing >= SF_LIKELY_MISSED) probe->excess = INFINITY;
    if (standing > probe->standing) probe->standing = standing;
}

static double mean_alone_ns(const sf_summary *run) {
    double total_ns = 0;
    for (int32_t i = 0; i < run->run.model_count; i++)
        total_ns += (double)run->models[i].jobs * (double)run->run.models[i].alone_ns;
    return total_ns / (double)sf_max(run->all.jobs, 1);
}

typedef struct judge {
    const sf_objectives *objectives;
    sf_database *database;
    sf_error *error;
} judge;

static bool judge_objective(const judge *j, const sf_objective *objective, const sf_summaries *runs,
                            bool replay, sf_probe *probe) {
    sf_measurement measured;
    if (!sf_objective_measure(objective, j->database, runs, replay, &measured, j->error))
        return false;
    if (measured.jobs == 0)
        return sf_bad_input(j->error, "%.200s: the runs have no such jobs past the warm-up",
                            objective->text);
    // Jobs draw their models at random, so a model may fall somewhat short of its share.
    double each = (double)measured.jobs / (double)runs->count;
    double shortfall = 1 - each / sf_objective_least_jobs(objective);
    if (shortfall > fmax(probe->shortfall, 0.25)) {
        probe->shortfall = shortfall;
        probe->thin = objective;
        probe->thin_jobs = each;
    }
    sf_standing standing = standing_of(objective, &measured);
    if (standing > probe->standing) probe->standing = standing;
    if (measured.unsettled && standing == SF_LIKELY_MET) probe->unsettled = objective;
    double excess = measured.value_ns / (double)objective->limit_ns;
    if (excess >= probe->excess) {
        probe->excess = excess;
        probe->cause = objective->text;
    }
    return true;
}

typedef struct output {
    const bool *searched;
    int64_t done, first_arrival_ns, last_finish_ns;
} output;

static bool count_job(void *context, const sf_job_row *job, sf_error *error) {
    (void)error;
    output *run = context;
    if (!run->searched[job->model]) return true;
    run->done += job->outcome == SF_OUTCOME_DONE;
    run->first_arrival_ns = sf_min(run->first_arrival_ns, job->arrival_ns);
    run->last_finish_ns = sf_max(run->last_finish_ns, job->finish_ns);
    return true;
}

static bool measure_throughput(const judge *j, const bool *searched, const sf_summaries *runs,
                               sf_probe *probe) {
    double done = 0, span_ns = 0;
    for (size_t i = 0; i < runs->count; i++) {
        output run = {searched, .first_arrival_ns = SF_NEVER};
        if (!sf_outcomes_visit(j->database, &runs->items[i].run, 0, count_job, &run, j->error))
            return false;
        done += (double)run.done;
        span_ns += (double)sf_max(run.last_finish_ns - run.first_arrival_ns, 1);
    }
    probe->throughput = done * SF_SECOND / span_ns;
    return true;
}

// The first runs that have any speak for the search.
static bool keep_doubts(const sf_stored_run *run, sf_settings *kept, sf_error *error) {
    sf_doubts doubts = kept->count ? (sf_doubts){0} : sf_basis_of(run).doubts;
    for (size_t i = 0; i < doubts.count; i++)
        if (!sf_settings_put(kept, doubts.items[i], "", error)) return false;
    return true;
}

static bool judge_rate(const judge *j, sf_cell_search *cell, double rate, const int64_t *ids,
                       size_t seeds) {
    for (size_t i = 0; i < seeds; i++) cell->failed |= ids[i] == 0;
    if (cell->failed) return true;
    sf_summaries runs = {0};
    sf_probe probe = {rate, .standing = SF_SURELY_MET};
    bool ok = sf_summaries_add(&runs, j->database, ids, seeds, j->error) &&
              measure_throughput(j, cell->searched, &runs, &probe) &&
              keep_doubts(&runs.items->run, &cell->doubts, j->error);
    for (size_t i = 0; ok && i < j->objectives->count; i++)
        ok = judge_objective(j, &j->objectives->items[i], &runs, cell->replays, &probe);
    if (ok) judge_overload(&runs, &probe);
    if (ok) probe.load = rate * mean_alone_ns(runs.items) / SF_SECOND;
    if (ok) probe.jobs = runs.items->run.warmup + runs.items->all.jobs;
    sf_summaries_free(&runs);
    return ok && sf_search_add(&cell->search, probe, j->error);
}

// Each open search's next rate, with every seed.
static size_t list_round(const sf_capacity_plan *plan, sf_point *points) {
    size_t count = 0;
    for (size_t i = 0; i < plan->grid->count; i++) {
        const sf_cell_search *cell = &plan->cells[i];
        double rate = cell->failed ? 0 : sf_search_next(&cell->search);
        for (int64_t nth = 0; rate > 0 && nth < plan->grid->seeds; nth++) {
            sf_point point = sf_grid_point(plan->grid, i, nth);
            points[count++] = (sf_point){i, point.seed, rate, cell->chosen_jobs};
        }
    }
    return count;
}

static bool judge_round(sf_capacity_plan *plan, judge j, const char *database,
                        const sf_point *points, const int64_t *ids, size_t count) {
    j.database = sf_database_open(database, SF_DATABASE_READ, j.error);
    if (!j.database) return false;
    size_t seeds = (size_t)plan->grid->seeds;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i += seeds)
        ok = judge_rate(&j, &plan->cells[points[i].cell], points[i].rate, ids + i, seeds);
    sf_database_close(j.database);
    return ok;
}

// A run's jobs may change with its rate, so the runs at the capacity are what counts.
static void warn_of_short_runs(const sf_cell_search *cell, const char *policy,
                               const sf_warnings *warnings) {
    const sf_probe *probe = sf_search_result(&cell->search).probe;
    if (cell->failed || !probe) return;
    if (probe->thin)
        sf_warn(warnings, "%s rests on %.0f jobs in each run, where %.0f would be enough",
                probe->thin->text, probe->thin_jobs, sf_objective_least_jobs(probe->thin));
    if (probe->unsettled)
        sf_warn(warnings,
                "%s: at %.10g jobs/s the queue behind %s had not settled, so that capacity is "
                "likely too high; trust the interval, or make the runs ten times as long",
                policy, probe->rate, probe->unsettled->text);
}

bool sf_capacity_search(sf_capacity_plan *plan, sf_runner *runner, const char *database,
                        const sf_warnings *warnings, sf_error *error) {
    size_t most = plan->grid->count * (size_t)plan->grid->seeds;
    sf_point *points = calloc(most, sizeof *points);
    int64_t *ids = calloc(most, sizeof *ids);
    judge j = {plan->objectives, .error = error};
    bool ok = points && ids ? true : sf_no_memory(error);
    for (size_t count; ok && (count = list_round(plan, points)) > 0;)
        ok = sf_runner_run(runner, points, count, ids, error) &&
             judge_round(plan, j, database, points, ids, count);
    for (size_t i = 0; ok && i < plan->grid->count; i++)
        warn_of_short_runs(&plan->cells[i], plan->grid->cells[i].request.policy, warnings);
    free(points);
    free(ids);
    return ok;
}

sf_capacity sf_cell_capacity(const sf_cell_search *cell) {
    return cell->failed ? (sf_capacity){NAN, NAN, NAN} : sf_search_result(&cell->search);
}

void sf_capacity_plan_free(sf_capacity_plan *plan) {
    for (size_t i = 0; plan->cells && i < plan->grid->count; i++) {
        free(plan->cells[i].search.probes);
        free(plan->cells[i].searched);
        sf_settings_free(&plan->cells[i].doubts);
    }
    free(plan->cells);
}
