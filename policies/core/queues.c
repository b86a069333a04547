#include "policies/core/queues.h"

#include "base/array.h"

#include <stdlib.h>

struct sf_model_queues {
    sf_heap jobs[SF_NOT_ELIGIBLE]; // by need
    bool may_start;
    sf_heap_node in_running, in_waiting;
};

bool sf_job_queues_init(sf_job_queues *queues, int32_t model_count) {
    *queues = (sf_job_queues){.models = calloc((size_t)model_count, sizeof *queues->models)};
    if (!queues->models) return false;
    queues->model_count = model_count;
    return sf_heap_reserve(&queues->running, (size_t)model_count) &&
           sf_heap_reserve(&queues->waiting, (size_t)model_count);
}

bool sf_job_queues_reserve(sf_job_queues *queues, int32_t model, int64_t jobs, int64_t replicas,
                           int64_t most_in_flight) {
    sf_heap *heaps = queues->models[model].jobs;
    size_t holders = (size_t)sf_min(jobs, replicas);
    return sf_heap_reserve(&heaps[SF_NEEDS_REPLICA], (size_t)jobs) &&
           sf_heap_reserve(&heaps[SF_NEEDS_SLOT], holders) &&
           sf_heap_reserve(&heaps[SF_NEEDS_NOTHING], holders) &&
           sf_heap_reserve(&queues->slots, (size_t)most_in_flight);
}

static const sf_heap_entry *better(const sf_heap_entry *a, const sf_heap_entry *b) {
    return !b || (a && sf_heap_before(a, b)) ? a : b;
}

static const sf_heap_entry *best_running(const sf_model_queues *model) {
    return sf_heap_top(&model->jobs[SF_NEEDS_NOTHING]);
}

static const sf_heap_entry *best_waiting(const sf_model_queues *model) {
    return better(sf_heap_top(&model->jobs[SF_NEEDS_SLOT]),
                  model->may_start ? sf_heap_top(&model->jobs[SF_NEEDS_REPLICA]) : NULL);
}

static void place_model(sf_heap *heap, sf_heap_node *node, const sf_heap_entry *best) {
    if (best)
        sf_heap_place(heap, node, best->key, best->tie);
    else if (node->heap)
        sf_heap_place(NULL, node, 0, 0);
}

void sf_job_queues_update(sf_job_queues *queues, sf_queued *job, sf_need need) {
    sf_model_queues *model = &queues->models[job->model];
    sf_heap_place(need == SF_NOT_ELIGIBLE ? NULL : &model->jobs[need], &job->in_queue, job->rank,
                  job->id);
}

// Complements reverse the order, and unlike negation cannot overflow.
void sf_job_queues_update_slot(sf_job_queues *queues, sf_heap_node *batch,
                               const sf_queued *leader) {
    if (leader)
        sf_heap_place(&queues->slots, batch, ~leader->rank, ~leader->id);
    else
        sf_heap_place(NULL, batch, 0, 0);
}

void sf_job_queues_update_model(sf_job_queues *queues, int32_t model, bool may_start) {
    sf_model_queues *own = &queues->models[model];
    own->may_start = may_start;
    place_model(&queues->running, &own->in_running, best_running(own));
    place_model(&queues->waiting, &own->in_waiting, best_waiting(own));
}

sf_queued *sf_job_queues_best(const sf_job_queues *queues, int32_t model, bool only_with_slot) {
    const sf_heap_entry *running = NULL, *waiting = NULL;
    if (model >= 0) {
        running = best_running(&queues->models[model]);
        if (!only_with_slot) waiting = best_waiting(&queues->models[model]);
    } else {
        if (queues->running.count)
            running =
                best_running(SF_OWNER(queues->running.entries->node, sf_model_queues, in_running));
        if (queues->waiting.count && !only_with_slot)
            waiting =
                best_waiting(SF_OWNER(queues->waiting.entries->node, sf_model_queues, in_waiting));
    }
    const sf_heap_entry *best = better(running, waiting);
    return best ? SF_OWNER(best->node, sf_queued, in_queue) : NULL;
}

sf_queued *sf_job_queues_best_unbatched(const sf_job_queues *queues, int32_t model) {
    const sf_heap_entry *best = sf_heap_top(&queues->models[model].jobs[SF_NEEDS_REPLICA]);
    return best ? SF_OWNER(best->node, sf_queued, in_queue) : NULL;
}

sf_heap_node *sf_job_queues_worst(const sf_job_queues *queues) {
    return queues->slots.entries->node;
}

int32_t sf_job_queues_standing(const sf_job_queues *queues, const sf_queued *job) {
    sf_heap_entry reversed = {~job->rank, ~job->id, NULL};
    int32_t count = 0;
    for (size_t i = 0; i < queues->slots.count; i++)
        count += sf_heap_before(&reversed, &queues->slots.entries[i]);
    return count;
}

void sf_job_queues_free(sf_job_queues *queues) {
    for (int32_t model = 0; model < queues->model_count; model++)
        for (int need = 0; need < SF_NOT_ELIGIBLE; need++)
            sf_heap_free(&queues->models[model].jobs[need]);
    free(queues->models);
    sf_heap_free(&queues->running);
    sf_heap_free(&queues->waiting);
    sf_heap_free(&queues->slots);
}
