#include "testbed/plan/candidate.h"

#include <stdlib.h>

sf_candidate sf_candidate_plain(const sf_plan_problem *problem, const char *policy, bool lean) {
    sf_candidate plain = {.policy = policy, .traffic = 1};
    for (int32_t i = 0; i < problem->model_count; i++) {
        const sf_plan_model *model = &problem->models[i];
        if (lean && model->free_replicas) plain.models[i].replicas = 1;
        if (!lean && model->free_batch && !model->model->tokens)
            plain.models[i].max_batch = model->largest_batch;
    }
    return plain;
}

void sf_candidate_prioritise(const sf_plan_problem *problem, sf_candidate *candidate) {
    for (int32_t i = 0; i < problem->model_count; i++)
        if (problem->models[i].free_priority)
            candidate->models[i].priority = problem->models[i].urgency;
}

int64_t sf_choices_batch(const sf_plan_model *model, const sf_model_choices *choices) {
    if (choices->max_batch) return choices->max_batch;
    return model->model->tokens ? model->model->tokens->max_jobs : model->model->max_batch;
}

int64_t sf_choices_replicas(const sf_plan_model *model, const sf_model_choices *choices) {
    if (choices->replicas) return choices->replicas;
    return model->free_replicas && choices->max_batch > 1 ? SF_BATCHED_REPLICAS
                                                          : model->model->replicas;
}

double sf_choices_bytes(const sf_plan_model *model, const sf_model_choices *choices) {
    sf_model chosen = *model->model;
    chosen.replicas = sf_choices_replicas(model, choices);
    if (choices->max_batch > 1 && !chosen.tokens)
        chosen.replica_bytes = model->batched_replica_bytes;
    return sf_model_bytes(&chosen);
}

static bool put_number(sf_settings *keys, const char *owner, const char *key, int64_t number,
                       sf_error *error) {
    return number == 0 ||
           sf_plan_put_key(keys, owner, key, sf_real_text((double)number).text, error);
}

static bool put_model(const sf_plan_model *model, const sf_model_choices *choices, int32_t gpus,
                      sf_settings *keys, sf_error *error) {
    const char *name = model->model->name;
    char *on = sf_gpu_set_text(&choices->on);
    bool ok = (model->pinned || gpus == 1 || sf_plan_put_key(keys, name, "on", on, error)) &&
              put_number(keys, name, "max_batch", choices->max_batch, error) &&
              put_number(keys, name, "max_batch_tokens", choices->batch_tokens, error) &&
              put_number(keys, name, "replicas", choices->replicas, error) &&
              put_number(keys, name, "priority", choices->priority, error) &&
              (!choices->held || sf_plan_put_key(keys, name, "partition", "others", error));
    free(on);
    return ok;
}

bool sf_candidate_keys(const sf_plan_problem *problem, const sf_candidate *candidate,
                       sf_settings *keys, sf_error *error) {
    bool ok =
        sf_settings_put_all(keys, &problem->lengths, error) &&
        put_number(keys, NULL, "gpus", candidate->gpus, error) &&
        (!candidate->by_prefix || sf_keys_put(keys, "route", "prefix", error)) &&
        put_number(keys, "partition.reserved", "sms", candidate->reserved_sms, error) &&
        (!candidate->reserved_sms || sf_keys_put(keys, "partition.others.sms", "rest", error));
    for (int32_t i = 0; ok && i < problem->model_count; i++)
        ok = put_model(&problem->models[i], &candidate->models[i], candidate->gpus, keys, error);
    return ok && (candidate->traffic == 1 ||
                  sf_plan_traffic_keys(problem, candidate->traffic, keys, error));
}

bool sf_candidate_request(const sf_plan_problem *problem, const sf_candidate *candidate,
                          sf_run_request *request, sf_error *error) {
    if (!sf_run_request_copy(request, &problem->request->run, error)) return false;
    request->policy = candidate->policy;
    request->default_policy = false;
    return sf_candidate_keys(problem, candidate, &request->keys, error);
}
