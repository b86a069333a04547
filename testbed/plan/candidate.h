// One way to run a problem's workload: a number of GPUs, a placement, a policy and settings.
#ifndef SF_TESTBED_PLAN_CANDIDATE_H
#define SF_TESTBED_PLAN_CANDIDATE_H

#include "testbed/plan/problem.h"

// A number that is 0 leaves the workload's own.
typedef struct sf_model_choices {
    sf_gpu_set on;
    int64_t max_batch, batch_tokens, replicas, priority;
    bool held; // to the SMs that are not reserved
} sf_model_choices;

typedef struct sf_candidate {
    int32_t gpus;
    const char *policy;
    bool by_prefix; // its route
    int32_t reserved_sms;
    double traffic; // as a multiple of the workload's
    sf_model_choices models[SF_MOST_PLANNED_MODELS];
} sf_candidate;

// Batches as large as the profiles allow, and all else as it is. If `lean`, it takes the least
// memory instead. Nothing is placed yet.
sf_candidate sf_candidate_plain(const sf_plan_problem *problem, const char *policy, bool lean);

// Gives the models priorities in the order of their urgency.
void sf_candidate_prioritise(const sf_plan_problem *problem, sf_candidate *candidate);

// What the model has under these choices, whether they set it or not.
int64_t sf_choices_batch(const sf_plan_model *model, const sf_model_choices *choices);
int64_t sf_choices_replicas(const sf_plan_model *model, const sf_model_choices *choices);
double sf_choices_bytes(const sf_plan_model *model, const sf_model_choices *choices);

// Puts the keys that turn the workload into the candidate.
bool sf_candidate_keys(const sf_plan_problem *problem, const sf_candidate *candidate,
                       sf_settings *keys, sf_error *error);

// The user's request with those keys. Free it after a failure too.
bool sf_candidate_request(const sf_plan_problem *problem, const sf_candidate *candidate,
                          sf_run_request *request, sf_error *error);

#endif
