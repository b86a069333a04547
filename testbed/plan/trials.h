// Simulates candidates through a runner, and judges each run as `sofrito run --slo` does. A
// candidate is run once with each seed, however often it is asked for.
#ifndef SF_TESTBED_PLAN_TRIALS_H
#define SF_TESTBED_PLAN_TRIALS_H

#include "testbed/objectives/verdict.h"
#include "testbed/plan/candidate.h"
#include "testbed/sweep/runner.h"

typedef struct sf_objective_result {
    sf_measurement measured;
    int64_t least_jobs;
    double strain; // about the top of its range over its limit; over 1 if that is not met
    int32_t model; // or SF_ALL_MODELS
} sf_objective_result;

typedef struct sf_model_result {
    double strain; // the most of the objectives that it counts in
    double busy;   // how many GPUs its kernels fill
    double alone_ns;
} sf_model_result;

// One run of a candidate. If `run` is 0 it did not load or finish, and only `problem` is of use.
typedef struct sf_plan_trial {
    int64_t run;
    char *problem; // why there is no run, or the run's first doubt; else NULL
    bool passes, overloaded;
    double score;   // lower is better, among those that pass too
    size_t limit;   // the objective under most strain
    int32_t slowed; // the model whose jobs have lost the most time in all
    int32_t worst;  // the model that most needs help
    sf_objective_result *objectives;
    sf_model_result *models;
    double *gpus_busy;
} sf_plan_trial;

typedef struct sf_plan_trials sf_plan_trials;

// The problem, and what `config` points to, outlive the result.
sf_plan_trials *sf_plan_trials_open(sf_plan_problem *problem, const sf_runner_config *config,
                                    sf_error *error);

// Runs each candidate, side by side, with `seeds` seeds from the `first_seed`th after the
// workload's. `results` gets a trial for each, a candidate at a time; they last until the close.
bool sf_plan_trials_run(sf_plan_trials *trials, const sf_candidate *candidates, size_t count,
                        int64_t first_seed, int64_t seeds, const sf_plan_trial **results,
                        sf_error *error);

// How many run at once.
size_t sf_plan_trials_width(const sf_plan_trials *trials);

sf_tally sf_plan_trials_tally(const sf_plan_trials *trials);

void sf_plan_trials_close(sf_plan_trials *trials);

#endif
