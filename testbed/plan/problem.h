// What a plan is asked for: a workload and its objectives, and which choices the user left open.
#ifndef SF_TESTBED_PLAN_PROBLEM_H
#define SF_TESTBED_PLAN_PROBLEM_H

#include "testbed/objectives/objective.h"
#include "testbed/sweep/grid.h"

enum { SF_MOST_PLANNED_MODELS = 256 };

typedef struct sf_plan_model {
    const sf_model *model; // as the user gave it
    bool pinned;           // its `on` is fixed,
    bool everywhere;       // and is `all`
    bool free_batch, free_batch_tokens, free_replicas, free_priority;
    int64_t largest_batch;         // that it has a profile for, if `free_batch`
    int64_t batched_replica_bytes; // at that size
    int64_t urgency;               // 0 if it has no objective; a tighter one is higher
} sf_plan_model;

// It must not move.
typedef struct sf_plan_problem {
    const sf_grid_request *request;
    const sf_objectives *objectives;
    sf_grid grid; // a cell for each candidate; its inputs serve `setup` too
    sf_run_request parsed;
    sf_setup setup;

    sf_plan_model models[SF_MOST_PLANNED_MODELS];
    int32_t model_count;
    const char *const *policies; // to choose from
    size_t policy_count;
    bool free_policy, free_route, free_partitions;
    int32_t least_gpus;  // that the pinned models need
    int32_t fixed_gpus;  // or 0
    sf_settings lengths; // keys that lengthen the runs, if the objectives need more jobs
} sf_plan_problem;

// `request` and `objectives` outlive the problem. Free it after a failure too.
bool sf_plan_problem_load(sf_plan_problem *problem, const sf_grid_request *request,
                          const sf_objectives *objectives, sf_error *error);

// Fills `lengths` for runs `factor` times as long. A trace, or a length that --set gave, stays.
bool sf_plan_problem_lengthen(sf_plan_problem *problem, double factor, sf_error *error);

// Puts the keys for `factor` times the rate of every open process. There may be none.
bool sf_plan_traffic_keys(const sf_plan_problem *problem, double factor, sf_settings *keys,
                          sf_error *error);

// Puts OWNER.KEY, or the bare key if `owner` is NULL.
bool sf_plan_put_key(sf_settings *keys, const char *owner, const char *key, const char *value,
                     sf_error *error);

void sf_plan_problem_free(sf_plan_problem *problem);

#endif
