#include "testbed/plan/trials.h"

#include "analysis/jobs.h"
#include "base/array.h"
#include "base/hash.h"
#include "testbed/sweep/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A range has no top under heavy queueing. The figure itself then has to show the way.
static const double widest_range = 4, least_unmet_strain = 1.05, most_strain = 1e6;

typedef struct kept_trial {
    uint64_t candidate; // a hash of its policy and keys
    int64_t nth_seed;
    size_t cell; // unless it did not load
    int32_t gpus;
    sf_plan_trial trial;
} kept_trial;

struct sf_plan_trials {
    sf_plan_problem *problem;
    sf_runner_config config;
    sf_runner *runner; // opened once the grid has a cell
    kept_trial **kept;
    size_t count, capacity;
};

sf_plan_trials *sf_plan_trials_open(sf_plan_problem *problem, const sf_runner_config *config,
                                    sf_error *error) {
    sf_plan_trials *trials = malloc(sizeof *trials);
    if (trials)
        *trials = (sf_plan_trials){problem, *config};
    else
        sf_no_memory(error);
    return trials;
}

static double strain_of(const sf_objective *objective, const sf_measurement *measured) {
    if (measured->jobs == 0) return most_strain;
    double strain =
        fmin(measured->high_ns, widest_range * measured->value_ns) / (double)objective->limit_ns;
    if (!sf_objective_is_met(objective, measured->high_ns))
        strain = fmax(strain, least_unmet_strain);
    return fmin(fmax(strain, 1 / most_strain), most_strain);
}

static bool judge_objective(const sf_objective *objective, sf_database *database,
                            const sf_summary *run, sf_plan_trial *trial,
                            sf_objective_result *result, sf_error *error) {
    sf_verdict verdict;
    if (!sf_verdict_reach(objective, database, run, &verdict, error)) return false;
    *result = (sf_objective_result){
        verdict.measured, verdict.least_jobs, strain_of(objective, &verdict.measured),
        objective->model ? sf_model_index(&run->run, objective->model) : SF_ALL_MODELS};
    trial->passes &= verdict.answer == SF_PASS;
    trial->score += log(fmax(result->strain, 1));
    if (result->strain > trial->objectives[trial->limit].strain)
        trial->limit = (size_t)(result - trial->objectives);
    for (int32_t i = 0; i < run->run.model_count; i++)
        if (result->model == SF_ALL_MODELS || result->model == i)
            trial->models[i].strain = fmax(trial->models[i].strain, result->strain);
    return verdict.doubts.count == 0 || trial->problem ||
           (trial->problem = strdup(verdict.doubts.items[0])) || sf_no_memory(error);
}

static int32_t find_slowed(const sf_summary *run, const sf_plan_trial *trial) {
    int32_t worst = 0;
    double most_ns = -INFINITY;
    for (int32_t i = 0; i < run->run.model_count; i++) {
        const sf_job_stats *stats = &run->models[i];
        double lost_ns = (double)stats->done * (stats->latency_ns.mean - trial->models[i].alone_ns);
        if (lost_ns > most_ns) worst = i, most_ns = lost_ns;
    }
    return worst;
}

static bool judge_summary(const sf_objectives *objectives, sf_database *database,
                          const sf_summary *run, kept_trial *kept, sf_error *error) {
    sf_plan_trial *trial = &kept->trial;
    trial->objectives = calloc(objectives->count, sizeof *trial->objectives);
    trial->models = calloc((size_t)run->run.model_count, sizeof *trial->models);
    trial->gpus_busy = calloc((size_t)kept->gpus, sizeof *trial->gpus_busy);
    if (!trial->objectives || !trial->models || !trial->gpus_busy) return sf_no_memory(error);
    for (int32_t i = 0; i < run->run.model_count; i++)
        trial->models[i] = (sf_model_result){0, fmax(run->models[i].gpu_busy, 0) * kept->gpus,
                                             (double)run->run.models[i].alone_ns};
    for (int32_t i = 0; run->gpus && i < kept->gpus; i++)
        trial->gpus_busy[i] = fmax(run->gpus[i].gpu_busy, 0);
    trial->passes = true;
    trial->overloaded = run->overloaded;
    trial->score = run->overloaded;
    for (size_t i = 0; i < objectives->count; i++)
        if (!judge_objective(&objectives->items[i], database, run, trial, &trial->objectives[i],
                             error))
            return false;
    trial->score += log(trial->objectives[trial->limit].strain) / 2;
    const sf_objective_result *limit = &trial->objectives[trial->limit];
    bool is_named = limit->model != SF_ALL_MODELS && (limit->strain > 1 || !run->overloaded);
    trial->slowed = find_slowed(run, trial);
    trial->worst = is_named ? limit->model : trial->slowed;
    return true;
}

static bool judge(const sf_objectives *objectives, sf_database *database, kept_trial *kept,
                  sf_error *error) {
    if (kept->trial.run == 0)
        return (kept->trial.problem = strdup("its run failed")) || sf_no_memory(error);
    sf_summary run;
    bool ok = sf_summarize(database, kept->trial.run, &run, error) &&
              judge_summary(objectives, database, &run, kept, error);
    sf_summary_free(&run);
    return ok;
}

static uint64_t hash_request(const sf_run_request *request) {
    uint64_t hash = sf_hash_text(SF_HASH_START, request->policy);
    for (size_t i = 0; i < request->keys.count; i++)
        hash = sf_hash_text(sf_hash_text(hash, request->keys.items[i].key),
                            request->keys.items[i].value);
    return hash;
}

// A candidate that is refused, as for its memory, is a trial with no run.
static bool add_cell(sf_plan_trials *trials, const sf_run_request *request, kept_trial *kept,
                     sf_error *error) {
    sf_grid *grid = &trials->problem->grid;
    kept->cell = grid->count;
    sf_error refusal;
    if (sf_grid_add(grid, request, &refusal)) return true;
    if (refusal.kind == SF_ERROR_INPUT)
        return (kept->trial.problem = strdup(refusal.message)) || sf_no_memory(error);
    *error = refusal;
    return false;
}

static bool find_or_add(sf_plan_trials *trials, const sf_run_request *request, int32_t gpus,
                        int64_t nth_seed, const sf_plan_trial **result, sf_error *error) {
    uint64_t candidate = hash_request(request);
    const kept_trial *twin = NULL;
    for (size_t i = 0; i < trials->count; i++) {
        const kept_trial *each = trials->kept[i];
        if (each->candidate != candidate) continue;
        if (each->trial.run) twin = each;
        *result = &each->trial;
        if (each->nth_seed == nth_seed) return true;
    }
    kept_trial *kept =
        SF_RESERVE(trials->kept, trials->capacity, trials->count + 1) ? malloc(sizeof *kept) : NULL;
    if (!kept) return sf_no_memory(error);
    *kept = (kept_trial){candidate, nth_seed, twin ? twin->cell : 0, gpus, {.score = INFINITY}};
    trials->kept[trials->count++] = kept;
    *result = &kept->trial;
    return twin || add_cell(trials, request, kept, error);
}

// Runs and judges the kept trials from `first` on.
static bool run_new(sf_plan_trials *trials, size_t first, sf_point *points, int64_t *runs,
                    sf_error *error) {
    sf_grid *grid = &trials->problem->grid;
    size_t count = 0;
    for (size_t i = first; i < trials->count; i++)
        if (!trials->kept[i]->trial.problem)
            points[count++] = sf_grid_point(grid, trials->kept[i]->cell, trials->kept[i]->nth_seed);
    if (count == 0) return true;
    if (!trials->runner) trials->runner = sf_runner_open(grid, &trials->config, error);
    if (!trials->runner || !sf_runner_run(trials->runner, points, count, runs, error)) return false;
    sf_database *database = sf_database_open(trials->config.database, SF_DATABASE_READ, error);
    bool ok = database;
    for (size_t i = first; ok && i < trials->count; i++) {
        if (trials->kept[i]->trial.problem) continue;
        trials->kept[i]->trial.run = *runs++;
        ok = judge(trials->problem->objectives, database, trials->kept[i], error);
    }
    sf_database_close(database);
    return ok;
}

bool sf_plan_trials_run(sf_plan_trials *trials, const sf_candidate *candidates, size_t count,
                        int64_t first_seed, int64_t seeds, const sf_plan_trial **results,
                        sf_error *error) {
    size_t first = trials->count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        sf_run_request request;
        ok = sf_candidate_request(trials->problem, &candidates[i], &request, error);
        for (int64_t nth = first_seed; ok && nth < first_seed + seeds; nth++)
            ok = find_or_add(trials, &request, candidates[i].gpus, nth, results++, error);
        sf_run_request_free(&request);
    }
    sf_point *points = calloc(trials->count - first + 1, sizeof *points);
    int64_t *runs = calloc(trials->count - first + 1, sizeof *runs);
    ok = ok && (points && runs ? run_new(trials, first, points, runs, error) : sf_no_memory(error));
    free(points);
    free(runs);
    return ok;
}

size_t sf_plan_trials_width(const sf_plan_trials *trials) {
    return (size_t)(trials->config.workers ? trials->config.workers : sf_usable_cores());
}

sf_tally sf_plan_trials_tally(const sf_plan_trials *trials) {
    return trials->runner ? sf_runner_tally(trials->runner) : (sf_tally){0};
}

void sf_plan_trials_close(sf_plan_trials *trials) {
    if (trials->runner) sf_runner_close(trials->runner);
    for (size_t i = 0; i < trials->count; i++) {
        sf_plan_trial *trial = &trials->kept[i]->trial;
        free(trial->problem);
        free(trial->objectives);
        free(trial->models);
        free(trial->gpus_busy);
        free(trials->kept[i]);
    }
    free((void *)trials->kept);
    free(trials);
}
