// Which jobs the policy may choose, and in what order.
#include "policies/core/state.h"

// Whatever the depth: else a long job would be in flight whole, and take memory for every step.
enum { MOST_STEPS_IN_FLIGHT = 8 };

static bool follows(const job_record *job) {
    return job->batch && job->batch->leader != job;
}

static sf_need need_of(const job_record *job, const model_record *model) {
    const batch_record *batch = job->batch;
    if (!job->has_work || follows(job)) return SF_NOT_ELIGIBLE;
    if (!batch) return SF_NEEDS_REPLICA;
    if (batch->launched || batch->held || batch->slices_in_flight >= model->depth)
        return SF_NOT_ELIGIBLE;
    if (batch->slices_in_flight == 0) return SF_NEEDS_SLOT;
    return batch->position.step - batch->steps_finished < MOST_STEPS_IN_FLIGHT ? SF_NEEDS_NOTHING
                                                                               : SF_NOT_ELIGIBLE;
}

// Triton's rule: a model waits for a full batch, but no longer than its oldest job may.
static bool waits_for_more(sf_dispatcher *dispatcher, model_record *model) {
    if (model->delay_ns == 0) return false;
    const job_record *oldest = TAILQ_FIRST(&model->waiting);
    int64_t until_ns = 0;
    if (oldest && model->view.waiting_jobs < model->view.max_batch)
        until_ns = oldest->view.arrival_ns +
                   sf_min(model->delay_ns, SF_NEVER - 1 - oldest->view.arrival_ns);
    bool waits = until_ns > dispatcher->host.now_ns;
    sf_heap_place(waits ? &dispatcher->delays : NULL, &model->in_delays, until_ns, 0);
    return waits;
}

static void requeue_model(sf_dispatcher *dispatcher, model_record *model) {
    bool may_start =
        !waits_for_more(dispatcher, model) && model->view.batches < model->view.replicas;
    sf_job_queues_update_model(&dispatcher->queues, (int32_t)(model - dispatcher->models),
                               may_start);
}

void sf_job_requeue(sf_dispatcher *dispatcher, job_record *job) {
    model_record *model = &dispatcher->models[job->view.model];
    batch_record *batch = job->batch;
    sf_job_queues_update(&dispatcher->queues, &job->queued, need_of(job, model));
    if (batch && batch->leader == job && batch->slices_in_flight > 0)
        sf_job_queues_update_slot(&dispatcher->queues, &batch->in_slots, &job->queued);
    requeue_model(dispatcher, model);
}

void sf_job_rerank(sf_dispatcher *dispatcher, job_record *job) {
    if (follows(job)) return;
    if (dispatcher->policy.rank) {
        dispatcher->ranking = true;
        job->queued.rank = dispatcher->policy.rank(dispatcher->policy_state, &job->view);
        dispatcher->ranking = false;
    }
    sf_job_requeue(dispatcher, job);
}

int64_t sf_dispatcher_find_stale_rank(sf_dispatcher *dispatcher) {
    const sf_policy *policy = &dispatcher->policy;
    for (int32_t model = 0; policy->rank && model < dispatcher->host.model_count; model++)
        for (job_record *job = first_open_job(dispatcher, model); job;
             job = next_open_job(dispatcher, job))
            if (job->has_work && !follows(job) &&
                policy->rank(dispatcher->policy_state, &job->view) != job->queued.rank)
                return job->view.id;
    return SF_ABSENT;
}

int64_t sf_delays_next_ns(const sf_dispatcher *dispatcher) {
    const sf_heap_entry *next = sf_heap_top(&dispatcher->delays);
    return next ? next->key : SF_NEVER;
}

void sf_delays_expire(sf_dispatcher *dispatcher) {
    while (sf_delays_next_ns(dispatcher) <= dispatcher->host.now_ns)
        requeue_model(dispatcher,
                      SF_OWNER(sf_heap_top(&dispatcher->delays)->node, model_record, in_delays));
}
