// Asks the policy what goes next, and waits for what the backend and the clock bring.
#include "policies/core/state.h"

#include <inttypes.h>

enum { MOST_IDLE_WAKES = 10000000 };

static bool host_is_well(const sf_dispatcher *dispatcher, sf_error *error) {
    if (dispatcher->host_error.kind == SF_ERROR_NONE) return true;
    *error = dispatcher->host_error;
    return false;
}

void sf_dispatcher_show_pulse(sf_dispatcher *dispatcher, _Atomic int64_t *pulse) {
    dispatcher->pulse = pulse;
}

void sf_dispatcher_number_with(sf_dispatcher *dispatcher, sf_dispatcher *first) {
    dispatcher->numberer = first;
}

void sf_dispatcher_number_next(sf_dispatcher *dispatcher, int64_t job) {
    dispatcher->next_job = job;
}

bool sf_dispatcher_start(sf_dispatcher *dispatcher, sf_event_sink sink, sf_finish_hook hook,
                         sf_error *error) {
    dispatcher->sink = sink;
    dispatcher->hook = hook;
    sf_backend *backend = dispatcher->config.backend;
    return host_is_well(dispatcher, error) && backend->ops->start(backend, sink, error);
}

// Leaves the order with a job unless it is to wait.
static bool check_order(sf_dispatcher *dispatcher, sf_order *order, sf_error *error) {
    const sf_host *host = &dispatcher->host;
    const char *name = dispatcher->policy.name;
    if ((unsigned)order->action > SF_DROP)
        return sf_fail(error, "policy \"%s\" made an invalid choice: action %d is unknown", name,
                       (int)order->action);
    const sf_job *job = order->action == SF_WAIT ? NULL : order->job;
    if (!job) {
        order->action = SF_WAIT;
        return true;
    }
    if (job->host != host || job != sf_best(host, job->model))
        return sf_fail(error,
                       "policy \"%s\" made an invalid choice: job %" PRId64
                       " is not the best eligible one of its model; pick what sf_best gives",
                       name, job->id);
    if (order->partition != SF_MODEL_PARTITION &&
        (!dispatcher->policy.chooses_partitions || order->partition < 0 ||
         order->partition > dispatcher->plan.partition_count))
        return sf_fail(error,
                       "policy \"%s\" made an invalid choice: partition %d; the workload has %d, "
                       "and choosing one needs .chooses_partitions = true",
                       name, order->partition, dispatcher->plan.partition_count);
    return true;
}

static bool ask_policy(sf_dispatcher *dispatcher, sf_order *order, sf_error *error) {
    const sf_policy *policy = &dispatcher->policy;
    const sf_host *host = &dispatcher->host;
    sf_decision decision = {SF_DISPATCH, 0, sf_best(host, SF_ANY_MODEL)};
    bool any_eligible = decision.job;
    if (!any_eligible)
        decision.action = SF_WAIT;
    else if (policy->pick)
        decision = policy->pick(dispatcher->policy_state, host);
    else if (policy->priority)
        decision.stream_priority = policy->priority(dispatcher->policy_state, decision.job);
    *order = (sf_order){sizeof *order, decision.action, decision.stream_priority, decision.job,
                        .partition = SF_MODEL_PARTITION};
    if (any_eligible && policy->schedule) policy->schedule(dispatcher->policy_state, host, order);
    return !(policy->pick || policy->schedule) || check_order(dispatcher, order, error);
}

static int32_t stream_group_of(const sf_dispatcher *dispatcher, const sf_order *order) {
    int32_t partition = order->partition == SF_MODEL_PARTITION ? sf_model_of(order->job)->partition
                                                               : order->partition;
    return partition * dispatcher->priorities +
           (int32_t)sf_clamp(order->stream_priority, 0, dispatcher->priorities - 1);
}

static int32_t choose_cut(const sf_dispatcher *dispatcher, const sf_position *position,
                          sf_action action) {
    const sf_cutting *cutting = &dispatcher->cuttings[position->program];
    bool whole = action == SF_DISPATCH_WHOLE && position->cut == 0;
    return whole && cutting->cut_count > cutting->grains ? cutting->grains : position->cut;
}

// Launches the job's next slice, unless the gate is shut.
static bool dispatch(sf_dispatcher *dispatcher, const sf_order *order, bool *acted,
                     sf_error *error) {
    job_record *job = job_of(order->job);
    sf_position position = sf_batch_position(dispatcher, job, order->batch_size);
    const sf_cut_estimate *estimates = dispatcher->cuttings[position.program].estimates;
    *acted = sf_gate_admits(dispatcher,
                            &estimates[choose_cut(dispatcher, &position, order->action)].demand);
    if (!*acted) return true;
    batch_record *batch = job->batch      ? job->batch
                          : job->sequence ? sf_token_batch_form(dispatcher, job->view.model)
                                          : sf_batch_form(dispatcher, job, position);
    if (!batch) return sf_no_memory(error);
    return sf_slice_launch(dispatcher, batch,
                           choose_cut(dispatcher, &batch->position, order->action),
                           stream_group_of(dispatcher, order), error);
}

static void hold(sf_dispatcher *dispatcher, batch_record *batch, bool held) {
    batch->held = held;
    sf_job_requeue(dispatcher, batch->leader);
}

// Asks until there is something to do or nothing. `yielding` is held for this decision only.
static bool decide(sf_dispatcher *dispatcher, batch_record **yielding, bool *acted,
                   sf_error *error) {
    for (;;) {
        sf_order order;
        if (!ask_policy(dispatcher, &order, error)) return false;
        if (order.action == SF_WAIT) return true;
        job_record *job = job_of(order.job);
        if (order.action == SF_DROP) {
            *acted = true;
            return sf_job_drop(dispatcher, job, error);
        }

        bool has_slot = job->view.slices_in_flight > 0;
        if (!has_slot && dispatcher->host.jobs_in_flight >= dispatcher->limits.slots) {
            // The policy put this job before those in flight that are still eligible, so the worst
            // of them gets no slice. The others go on.
            dispatcher->slots_closed = true;
            batch_record *worst =
                SF_OWNER(sf_job_queues_worst(&dispatcher->queues), batch_record, in_slots);
            if (worst->leader->queued.in_queue.heap) hold(dispatcher, *yielding = worst, true);
        } else if (has_slot && stream_group_of(dispatcher, &order) != job->batch->stream_group) {
            hold(dispatcher, job->batch, true);
            if (!sf_batch_flush(dispatcher, job->batch, error)) return false;
        } else {
            return dispatch(dispatcher, &order, acted, error);
        }
    }
}

bool sf_dispatcher_decide(sf_dispatcher *dispatcher, bool *acted, sf_error *error) {
    batch_record *yielding = NULL;
    *acted = false;
    bool ok = decide(dispatcher, &yielding, acted, error);
    dispatcher->slots_closed = false;
    if (yielding) hold(dispatcher, yielding, false);
    if (*acted) dispatcher->idle_wakes = 0;
    return ok && host_is_well(dispatcher, error);
}

static bool wake(sf_dispatcher *dispatcher, sf_error *error) {
    dispatcher->wake_ns = SF_NEVER;
    if (dispatcher->host.open_jobs > 0 && ++dispatcher->idle_wakes > MOST_IDLE_WAKES)
        return sf_fail(error,
                       "policy \"%s\" " SF_WAKES_WITHOUT_END
                       ": %d times with no arrival, dispatch or "
                       "completion between",
                       dispatcher->policy.name, MOST_IDLE_WAKES);
    if (dispatcher->policy.on_wake)
        dispatcher->policy.on_wake(dispatcher->policy_state, &dispatcher->host);
    return true;
}

int64_t sf_dispatcher_timer_ns(const sf_dispatcher *dispatcher) {
    return sf_min(dispatcher->wake_ns, sf_delays_next_ns(dispatcher));
}

int64_t sf_dispatcher_next_ns(const sf_dispatcher *dispatcher) {
    sf_backend *backend = dispatcher->config.backend;
    return sf_min(sf_dispatcher_timer_ns(dispatcher), backend->ops->next_ns(backend));
}

bool sf_dispatcher_wait(sf_dispatcher *dispatcher, int64_t until_ns, sf_error *error) {
    sf_host *host = &dispatcher->host;
    until_ns = sf_min(until_ns, sf_dispatcher_timer_ns(dispatcher));
    if (until_ns == SF_NEVER && host->slices_in_flight == 0)
        return host->open_jobs == 0 ||
               sf_fail(error,
                       "policy \"%s\" " SF_STALLED " %" PRId64
                       " jobs waiting on an idle GPU, with no arrival or wake-up to come",
                       dispatcher->policy.name, host->open_jobs);

    sf_backend *backend = dispatcher->config.backend;
    const int32_t *tickets;
    int32_t count;
    beat(dispatcher, false);
    if (!backend->ops->wait(backend, until_ns, &tickets, &count, error)) return false;
    beat(dispatcher, true);
    host->now_ns = backend->ops->now_ns(backend);
    if (count > 0) dispatcher->idle_wakes = 0;
    for (int32_t i = 0; i < count; i++)
        if (!sf_slice_complete(dispatcher, tickets[i], error)) return false;
    sf_delays_expire(dispatcher);
    if (host->now_ns >= dispatcher->wake_ns && !wake(dispatcher, error)) return false;
    return host_is_well(dispatcher, error);
}

int64_t sf_dispatcher_now_ns(const sf_dispatcher *dispatcher) {
    return dispatcher->host.now_ns;
}

bool sf_dispatcher_is_live(const sf_dispatcher *dispatcher) {
    return dispatcher->config.backend->live;
}

int64_t sf_dispatcher_open_jobs(const sf_dispatcher *dispatcher) {
    return dispatcher->host.open_jobs;
}

int32_t sf_dispatcher_slices_in_flight(const sf_dispatcher *dispatcher) {
    return dispatcher->host.slices_in_flight;
}

// Every job gets its outcome even if the log has failed, since someone may be waiting for it.
bool sf_dispatcher_finish(sf_dispatcher *dispatcher, const sf_warnings *warnings, sf_error *error) {
    sf_backend *backend = dispatcher->config.backend;
    beat(dispatcher, false);
    bool ok = backend->ops->finish(backend, warnings, error);
    dispatcher->host.slices_in_flight = 0;
    sf_token_models_warn(dispatcher, warnings);
    sf_error later;
    for (int32_t model = 0; model < dispatcher->host.model_count; model++)
        for (job_record *job; (job = first_open_job(dispatcher, model));)
            ok = sf_job_finish(dispatcher, job, SF_OUTCOME_FAILED, ok ? error : &later) && ok;
    return ok;
}
