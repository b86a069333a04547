#include "testbed/plan/changes.h"

#include "base/array.h"

#include <string.h>

enum { FIRST_RESERVED_SMS = 16, LEAST_BATCH_TOKENS = 256, MOST_BATCH_TOKENS = 16384 };
enum { MOST_REPLICAS = 64, NONE = -1 };

typedef struct change {
    const sf_plan_problem *problem;
    const sf_plan_trial *trial;
    sf_candidate *candidate;
    int32_t worst;
} change;

// Whether the model is another one, and shares a GPU with the worst.
static bool is_neighbour(const change *c, int32_t model) {
    const sf_gpu_set *a = &c->candidate->models[model].on, *b = &c->candidate->models[c->worst].on;
    uint64_t common = 0;
    for (size_t i = 0; i < SF_COUNT(a->words); i++) common |= a->words[i] & b->words[i];
    return model != c->worst && common;
}

// The busiest GPU that holds the model, or the idlest that does not; NONE if there is none.
static int32_t find_gpu(const change *c, int32_t model, bool holds) {
    const double *busy = c->trial->gpus_busy;
    int32_t best = NONE;
    for (int32_t gpu = 0; gpu < c->candidate->gpus; gpu++)
        if (sf_gpu_set_has(&c->candidate->models[model].on, gpu) == holds &&
            (best == NONE || (holds ? busy[gpu] > busy[best] : busy[gpu] < busy[best])))
            best = gpu;
    return best;
}

static bool add_gpu(const change *c) {
    int32_t gpu = find_gpu(c, c->worst, false);
    if (gpu == NONE || c->problem->models[c->worst].pinned) return false;
    sf_gpu_set_put(&c->candidate->models[c->worst].on, gpu, true);
    return true;
}

// Takes a model off a GPU. If that was its only one, it moves to the idlest other.
static bool take_off(const change *c, int32_t model, int32_t gpu) {
    sf_gpu_set *on = &c->candidate->models[model].on;
    if (c->problem->models[model].pinned || gpu == NONE) return false;
    if (sf_gpu_set_count(on) == 1) {
        int32_t other = find_gpu(c, model, false);
        if (other == NONE) return false;
        sf_gpu_set_put(on, other, true);
    }
    sf_gpu_set_put(on, gpu, false);
    return true;
}

static bool leave_gpu(const change *c) {
    return take_off(c, c->worst, find_gpu(c, c->worst, true));
}

// Of the neighbours that can move, the one with the greatest weight; NONE if there is none.
static int32_t find_neighbour(const change *c, double (*weigh)(const sf_model_result *)) {
    int32_t best = NONE;
    for (int32_t i = 0; i < c->problem->model_count; i++)
        if (is_neighbour(c, i) && !c->problem->models[i].pinned &&
            (best == NONE || weigh(&c->trial->models[i]) > weigh(&c->trial->models[best])))
            best = i;
    return best;
}

static bool evict(const change *c, int32_t model) {
    for (int32_t gpu = 0; model != NONE && gpu < c->candidate->gpus; gpu++)
        if (sf_gpu_set_has(&c->candidate->models[model].on, gpu) &&
            sf_gpu_set_has(&c->candidate->models[c->worst].on, gpu))
            return take_off(c, model, gpu);
    return false;
}

static double slack_of(const sf_model_result *model) {
    return -model->strain;
}

static double length_of(const sf_model_result *model) {
    return model->alone_ns;
}

static bool evict_easiest(const change *c) {
    return evict(c, find_neighbour(c, slack_of));
}

static bool evict_longest(const change *c) {
    return evict(c, find_neighbour(c, length_of));
}

// Takes a GPU from the model that has the most slack, of those that have several.
static bool take_over_gpu(const change *c) {
    sf_model_choices *models = c->candidate->models;
    int32_t giver = NONE, given = NONE;
    for (int32_t i = 0; i < c->problem->model_count; i++) {
        if (c->problem->models[i].pinned || sf_gpu_set_count(&models[i].on) == 1 ||
            (giver != NONE && c->trial->models[i].strain >= c->trial->models[giver].strain))
            continue;
        for (int32_t gpu = 0; giver != i && gpu < c->candidate->gpus; gpu++)
            if (sf_gpu_set_has(&models[i].on, gpu) && !sf_gpu_set_has(&models[c->worst].on, gpu))
                giver = i, given = gpu;
    }
    if (given == NONE || c->problem->models[c->worst].pinned) return false;
    sf_gpu_set_put(&models[giver].on, given, false);
    sf_gpu_set_put(&models[c->worst].on, given, true);
    return true;
}

static int64_t priority_of(const change *c, int32_t model) {
    const sf_plan_model *own = &c->problem->models[model];
    return own->free_priority ? c->candidate->models[model].priority : own->model->priority;
}

static bool raise_priority(const change *c) {
    int64_t top = INT64_MIN;
    for (int32_t i = 0; i < c->problem->model_count; i++)
        if (is_neighbour(c, i)) top = sf_max(top, priority_of(c, i));
    if (!c->problem->models[c->worst].free_priority || priority_of(c, c->worst) > top ||
        top >= INT32_MAX)
        return false;
    c->candidate->models[c->worst].priority = top + 1;
    return true;
}

static bool scale_replicas(const change *c, int32_t model, double factor) {
    const sf_plan_model *own = &c->problem->models[model];
    sf_model_choices *choices = &c->candidate->models[model];
    int64_t before = sf_choices_replicas(own, choices);
    int64_t after = sf_clamp((int64_t)((double)before * factor), 1, MOST_REPLICAS);
    if (!own->free_replicas || after == before) return false;
    choices->replicas = after;
    return true;
}

// A token model's steps are held to a number of tokens, and any other's batches to one of jobs.
static bool scale_batches(const change *c, int32_t model, double factor) {
    const sf_plan_model *own = &c->problem->models[model];
    sf_model_choices *choices = &c->candidate->models[model];
    const sf_token_model *tokens = own->model->tokens;
    if (tokens) {
        int64_t before = choices->batch_tokens ? choices->batch_tokens : tokens->max_tokens;
        int64_t after = sf_max(
            sf_clamp((int64_t)((double)before * factor), LEAST_BATCH_TOKENS, MOST_BATCH_TOKENS),
            sf_choices_batch(own, choices));
        if (!own->free_batch_tokens || after == before) return false;
        choices->batch_tokens = after;
        return true;
    }
    int64_t before = sf_choices_batch(own, choices);
    int64_t after = sf_clamp((int64_t)((double)before * factor), 1, own->largest_batch);
    if (!own->free_batch || after == before) return false;
    choices->max_batch = after > 1 ? after : 0;
    return true;
}

static bool more_replicas(const change *c) {
    return scale_replicas(c, c->worst, 2);
}

static bool fewer_replicas(const change *c) {
    return scale_replicas(c, c->worst, 0.25);
}

static bool larger_batches(const change *c) {
    return scale_batches(c, c->worst, 4);
}

static bool smaller_batches(const change *c) {
    return scale_batches(c, c->worst, 0.25);
}

static bool scale_neighbours(const change *c, bool (*scale)(const change *, int32_t, double)) {
    bool changed = false;
    for (int32_t i = 0; i < c->problem->model_count; i++)
        changed |= is_neighbour(c, i) && scale(c, i, 0.25);
    return changed;
}

static bool fewer_replicas_beside(const change *c) {
    return scale_neighbours(c, scale_replicas);
}

static bool smaller_batches_beside(const change *c) {
    return scale_neighbours(c, scale_batches);
}

// Holds the neighbours that are less urgent off some SMs, or off twice as many as before.
static bool reserve_sms(const change *c) {
    sf_candidate *candidate = c->candidate;
    const sf_plan_model *models = c->problem->models;
    int32_t sms = candidate->reserved_sms ? 2 * candidate->reserved_sms : FIRST_RESERVED_SMS;
    bool any = false;
    for (int32_t i = 0; i < c->problem->model_count; i++) {
        candidate->models[i].held =
            is_neighbour(c, i) && models[i].urgency < models[c->worst].urgency;
        any |= candidate->models[i].held;
    }
    candidate->reserved_sms = sms;
    return any && c->problem->free_partitions && sms <= c->problem->setup.device.sms / 2;
}

static bool route_by_prefix(const change *c) {
    const sf_token_model *tokens = c->problem->models[c->worst].model->tokens;
    c->candidate->by_prefix ^= true;
    return c->problem->free_route && tokens && tokens->prefix_block > 0 && c->candidate->gpus > 1;
}

// `priority` has nothing to go by unless the models have priorities.
static bool change_policy(const change *c, const char *policy) {
    if (strcmp(policy, c->candidate->policy) == 0) return false;
    c->candidate->policy = policy;
    bool has_priorities = false;
    for (int32_t i = 0; i < c->problem->model_count; i++)
        has_priorities |= c->candidate->models[i].priority != 0;
    if (!has_priorities && strcmp(policy, "priority") == 0)
        sf_candidate_prioritise(c->problem, c->candidate);
    return true;
}

static bool (*const changes[])(const change *) = {
    route_by_prefix, add_gpu,        take_over_gpu,          evict_easiest,  evict_longest,
    leave_gpu,       raise_priority, smaller_batches_beside, fewer_replicas, more_replicas,
    smaller_batches, larger_batches, fewer_replicas_beside,  reserve_sms,
};

size_t sf_change_count(const sf_plan_problem *problem) {
    return SF_COUNT(changes) + problem->policy_count;
}

bool sf_change_make(const sf_plan_problem *problem, const sf_plan_trial *trial, size_t nth,
                    sf_candidate *candidate) {
    const change c = {problem, trial, candidate, trial->worst};
    return nth < SF_COUNT(changes) ? changes[nth](&c)
                                   : change_policy(&c, problem->policies[nth - SF_COUNT(changes)]);
}
