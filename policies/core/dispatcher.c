// Decisions, launches and completions.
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

bool sf_dispatcher_start(sf_dispatcher *dispatcher, sf_event_sink sink, sf_finish_hook hook,
                         sf_error *error) {
    dispatcher->sink = sink;
    dispatcher->hook = hook;
    sf_backend *backend = dispatcher->config.backend;
    return host_is_well(dispatcher, error) && backend->ops->start(backend, sink, error);
}

static void charge(sf_resources *total, const sf_resources *demand, int64_t sign) {
    total->blocks += sign * demand->blocks;
    total->threads += sign * demand->threads;
    total->registers += sign * demand->registers;
    total->shared_bytes += sign * demand->shared_bytes;
}

static bool fits(const sf_host *host, const sf_resources *demand) {
    const sf_resources *used = &host->demand, *capacity = &host->device->capacity;
    return used->blocks + demand->blocks <= capacity->blocks &&
           used->threads + demand->threads <= capacity->threads &&
           used->registers + demand->registers <= capacity->registers &&
           used->shared_bytes + demand->shared_bytes <= capacity->shared_bytes;
}

// An idle GPU admits anything: else gate=0 would never run a kernel that is larger than the GPU.
static bool gate_admits(const sf_dispatcher *dispatcher, const job_record *job, int32_t cut) {
    return dispatcher->slices_over_capacity < dispatcher->limits.gate ||
           dispatcher->host.slices_in_flight == 0 ||
           fits(&dispatcher->host, &dispatcher->cuttings[job->program].estimates[cut].demand);
}

// Gives a job with no slice in flight its slot, a stream and, the first time, a replica.
static bool seat(sf_dispatcher *dispatcher, job_record *job, int32_t priority) {
    if (job->replica == SF_ABSENT && !sf_job_take_replica(dispatcher, job)) return false;
    job_progress *progress = progress_of(dispatcher, job);
    if (!sf_numbers_take(&dispatcher->streams[priority], &progress->stream)) return false;
    job->view.stream_priority = priority;
    progress->served_until_ns = dispatcher->host.now_ns;
    dispatcher->host.jobs_in_flight++;
    return true;
}

static slice_record *open_slice(sf_dispatcher *dispatcher, const job_record *job, int32_t cut,
                                int32_t *ticket) {
    if (!sf_numbers_take(&dispatcher->tickets, ticket) ||
        !SF_RESERVE(dispatcher->slices, dispatcher->slice_capacity, dispatcher->tickets.issued) ||
        !SF_RESERVE(dispatcher->flying, dispatcher->flying_capacity, dispatcher->tickets.issued))
        return NULL;
    sf_host *host = &dispatcher->host;
    const sf_log_scope *scope = &dispatcher->config.scope;
    slice_record *slice = &dispatcher->slices[*ticket];
    slice->view = sf_job_slice(dispatcher, job, cut);
    slice->view.dispatch_ns = host->now_ns;
    slice->program = job->program;
    slice->stream = job->view.stream_priority * dispatcher->plan.streams_per_priority +
                    progress_of(dispatcher, job)->stream;
    slice->place = host->slices_in_flight++;
    slice->ends_step = slice->view.first_stage + slice->view.stages ==
                       dispatcher->cuttings[job->program].stage_count;
    slice->over_capacity = !fits(host, &slice->view.demand);
    slice->logged = scope->level >= SF_LOG_SLICES && host->now_ns >= scope->from_ns &&
                    host->now_ns < scope->until_ns;
    dispatcher->flying[slice->place] = *ticket;
    dispatcher->slices_over_capacity += slice->over_capacity;
    charge(&host->demand, &slice->view.demand, 1);
    return slice;
}

static void close_slice(sf_dispatcher *dispatcher, int32_t ticket) {
    const slice_record *slice = &dispatcher->slices[ticket];
    int32_t moved = dispatcher->flying[--dispatcher->host.slices_in_flight];
    dispatcher->flying[slice->place] = moved;
    dispatcher->slices[moved].place = slice->place;
    dispatcher->slices_over_capacity -= slice->over_capacity;
    charge(&dispatcher->host.demand, &slice->view.demand, -1);
    sf_numbers_give(&dispatcher->tickets, ticket);
}

static void tell_of_ending(const sf_dispatcher *dispatcher, const job_record *job) {
    int64_t due_ns = progress_of(dispatcher, job)->served_until_ns;
    for (int32_t i = 0; i < dispatcher->host.slices_in_flight; i++) {
        const sf_slice *slice = &dispatcher->slices[dispatcher->flying[i]].view;
        if (slice->job == &job->view) due_ns += slice->duration_ns;
    }
    dispatcher->hook.ending(dispatcher->hook.context, due_ns, job->payload);
}

// Whether the job's next slice is sure to follow without this one's completion.
// A job with a payload may be withdrawn.
static bool may_be_quiet(const sf_dispatcher *dispatcher, const job_record *job,
                         const slice_record *slice) {
    const sf_dispatch_limits *limits = &dispatcher->limits;
    return !slice->ends_step && !job->payload && limits->slots == SF_ALL &&
           limits->gate == SF_ALL && dispatcher->models[job->view.model].depth == SF_ALL &&
           !dispatcher->policy.pick && !dispatcher->policy.on_completion;
}

static bool dispatch(sf_dispatcher *dispatcher, job_record *job, int32_t cut, int32_t priority,
                     sf_error *error) {
    bool first = job->replica == SF_ABSENT;
    if (job->view.slices_in_flight == 0 && !seat(dispatcher, job, priority))
        return sf_no_memory(error);
    int32_t ticket;
    const slice_record *slice = open_slice(dispatcher, job, cut, &ticket);
    if (!slice) return sf_no_memory(error);
    job->view.slices_in_flight++;
    sf_job_advance(dispatcher, job, &slice->view);

    sf_launch launch = {
        .ticket = ticket,
        .program = slice->program,
        .cut = cut,
        .replica = job->replica,
        .stream = slice->stream,
        .job = job->view.id,
        .step = slice->view.step,
        .first = first,
        .last = !job->has_work,
        .quiet = may_be_quiet(dispatcher, job, slice),
        .logged = slice->logged && dispatcher->config.scope.level >= SF_LOG_KERNELS,
        .payload = job->payload,
    };
    sf_backend *backend = dispatcher->config.backend;
    if (!backend->ops->launch(backend, &launch, error)) return false;
    if (launch.last && dispatcher->hook.ending) tell_of_ending(dispatcher, job);
    if (dispatcher->policy.on_dispatch)
        dispatcher->policy.on_dispatch(dispatcher->policy_state, &slice->view);
    sf_job_rerank(dispatcher, job);
    return true;
}

static bool drop(sf_dispatcher *dispatcher, job_record *job, sf_error *error) {
    job->dropped = true;
    if (job->view.slices_in_flight == 0)
        return sf_job_finish(dispatcher, job, SF_OUTCOME_DROPPED, error);
    sf_job_end_work(dispatcher, job);
    sf_job_requeue(dispatcher, job);
    return true;
}

bool sf_dispatcher_withdraw(sf_dispatcher *dispatcher, bool (*is_unwanted)(const void *payload),
                            sf_error *error) {
    for (int32_t model = 0; model < dispatcher->host.model_count; model++)
        for (job_record *job = TAILQ_FIRST(&dispatcher->models[model].jobs), *next; job;
             job = next) {
            next = TAILQ_NEXT(job, link);
            if (job->has_work && is_unwanted(job->payload) && !drop(dispatcher, job, error))
                return false;
        }
    return true;
}

// Gives the policy's decision, with a job unless it is to wait, and a priority within range.
static bool ask_policy(sf_dispatcher *dispatcher, sf_decision *decision, sf_error *error) {
    const sf_policy *policy = &dispatcher->policy;
    const sf_host *host = &dispatcher->host;
    *decision = (sf_decision){SF_DISPATCH, 0, sf_best(host, SF_ANY_MODEL)};
    if (decision->job && policy->pick) {
        *decision = policy->pick(dispatcher->policy_state, host);
        if ((unsigned)decision->action > SF_DROP)
            return sf_fail(error, "policy \"%s\" made an invalid choice: action %d is unknown",
                           policy->name, (int)decision->action);
        const sf_job *job = decision->action == SF_WAIT ? NULL : decision->job;
        if (job && (job->host != host || job != sf_best(host, job->model)))
            return sf_fail(error,
                           "policy \"%s\" made an invalid choice: job %" PRId64
                           " is not the best eligible one of its model; pick what sf_best gives",
                           policy->name, job->id);
    } else if (decision->job && policy->priority) {
        decision->stream_priority = policy->priority(dispatcher->policy_state, decision->job);
    }
    if (!decision->job) decision->action = SF_WAIT;
    decision->stream_priority =
        (int32_t)sf_clamp(decision->stream_priority, 0, dispatcher->plan.priorities - 1);
    return true;
}

static int32_t choose_cut(const sf_dispatcher *dispatcher, const job_record *job,
                          sf_action action) {
    const sf_cutting *cutting = &dispatcher->cuttings[job->program];
    bool whole = action == SF_DISPATCH_WHOLE;
    return whole && job->cut == 0 && cutting->cut_count > cutting->grains ? cutting->grains
                                                                          : job->cut;
}

static void hold(sf_dispatcher *dispatcher, job_record *job, bool held) {
    job->held = held;
    sf_job_requeue(dispatcher, job);
}

// Asks until there is something to do or nothing. `yielding` is a job held for this decision only.
static bool decide(sf_dispatcher *dispatcher, job_record **yielding, bool *acted, sf_error *error) {
    for (;;) {
        sf_decision decision;
        if (!ask_policy(dispatcher, &decision, error)) return false;
        if (decision.action == SF_WAIT) return true;
        job_record *job = job_of(decision.job);
        if (decision.action == SF_DROP) {
            *acted = true;
            return drop(dispatcher, job, error);
        }

        bool has_slot = job->view.slices_in_flight > 0;
        if (!has_slot && dispatcher->host.jobs_in_flight >= dispatcher->limits.slots) {
            // The policy put this job before those in flight that are still eligible, so the worst
            // of them gets no slice. The others go on.
            dispatcher->slots_closed = true;
            job_record *worst =
                SF_OWNER(sf_job_queues_worst(&dispatcher->queues), job_record, queued);
            if (worst->queued.in_queue.heap) hold(dispatcher, *yielding = worst, true);
        } else if (has_slot && decision.stream_priority != job->view.stream_priority) {
            hold(dispatcher, job, true);
        } else {
            int32_t cut = choose_cut(dispatcher, job, decision.action);
            *acted = gate_admits(dispatcher, job, cut);
            return !*acted || dispatch(dispatcher, job, cut, decision.stream_priority, error);
        }
    }
}

bool sf_dispatcher_decide(sf_dispatcher *dispatcher, bool *acted, sf_error *error) {
    job_record *yielding = NULL;
    *acted = false;
    bool ok = decide(dispatcher, &yielding, acted, error);
    dispatcher->slots_closed = false;
    if (yielding) hold(dispatcher, yielding, false);
    if (*acted) dispatcher->idle_wakes = 0;
    return ok && host_is_well(dispatcher, error);
}

static bool log_slice(const sf_dispatcher *dispatcher, const slice_record *slice, sf_error *error) {
    sf_event event = {
        .kind = SF_EVENT_SLICE,
        .slice = {.job = slice->view.job->id,
                  .step = slice->view.step,
                  .profile = dispatcher->programs[slice->program].profile_index,
                  .first_stage = slice->view.first_stage,
                  .stages = slice->view.stages,
                  .stream = slice->stream,
                  .priority = slice->view.stream_priority,
                  .dispatch_ns = slice->view.dispatch_ns,
                  .finish_ns = slice->view.finish_ns},
    };
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

static bool complete(sf_dispatcher *dispatcher, int32_t ticket, sf_error *error) {
    slice_record *slice = &dispatcher->slices[ticket];
    job_record *job = job_of(slice->view.job);
    int64_t now_ns = dispatcher->host.now_ns;
    job_progress *progress = progress_of(dispatcher, job);
    slice->view.finish_ns = now_ns;
    slice->view.service_ns = now_ns - progress->served_until_ns;
    job->view.service_ns += slice->view.service_ns;
    progress->served_until_ns = now_ns;
    if (slice->ends_step && progress->steps_finished++ == 0) progress->first_step_ns = now_ns;
    close_slice(dispatcher, ticket);
    if (--job->view.slices_in_flight == 0) {
        sf_numbers_give(&dispatcher->streams[job->view.stream_priority], progress->stream);
        job->held = false;
        dispatcher->host.jobs_in_flight--;
    }

    if (dispatcher->policy.on_completion)
        dispatcher->policy.on_completion(dispatcher->policy_state, &slice->view);
    if (slice->logged && !log_slice(dispatcher, slice, error)) return false;
    if (!job->has_work && job->view.slices_in_flight == 0)
        return sf_job_finish(dispatcher, job, job->dropped ? SF_OUTCOME_DROPPED : SF_OUTCOME_DONE,
                             error);
    sf_job_rerank(dispatcher, job);
    return true;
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

bool sf_dispatcher_wait(sf_dispatcher *dispatcher, int64_t until_ns, sf_error *error) {
    sf_host *host = &dispatcher->host;
    until_ns = sf_min(until_ns, dispatcher->wake_ns);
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
        if (!complete(dispatcher, tickets[i], error)) return false;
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
    sf_error later;
    for (int32_t model = 0; model < dispatcher->host.model_count; model++)
        for (job_record *job; (job = TAILQ_FIRST(&dispatcher->models[model].jobs));)
            ok = sf_job_finish(dispatcher, job, SF_OUTCOME_FAILED, ok ? error : &later) && ok;
    return ok;
}
