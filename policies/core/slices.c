// Launches slices and takes in their completions, and tells the policy of both.
#include "policies/core/state.h"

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
bool sf_gate_admits(const sf_dispatcher *dispatcher, const sf_resources *demand) {
    return dispatcher->slices_over_capacity < dispatcher->limits.gate ||
           dispatcher->host.slices_in_flight == 0 || fits(&dispatcher->host, demand);
}

static int64_t share(int64_t whole, int32_t count, bool first) {
    return whole / count + (first ? whole % count : 0);
}

// What falls to one of the jobs that share the slice. The first takes what does not divide.
static sf_slice share_of(const sf_slice *whole, bool first) {
    sf_slice part = *whole;
    int32_t count = whole->batch_jobs;
    if (count == 1) return part;
    part.kernels = (int32_t)share(whole->kernels, count, first);
    part.duration_ns = share(whole->duration_ns, count, first);
    part.service_ns = share(whole->service_ns, count, first);
    part.sm_ns = share(whole->sm_ns, count, first);
    part.demand = (sf_resources){share(whole->demand.blocks, count, first),
                                 share(whole->demand.threads, count, first),
                                 share(whole->demand.registers, count, first),
                                 share(whole->demand.shared_bytes, count, first)};
    return part;
}

// Gives a batch with no slice in flight its slot and a stream.
static bool take_stream(sf_dispatcher *dispatcher, batch_record *batch, int32_t group) {
    if (!sf_numbers_take(&dispatcher->streams[group], &batch->stream)) return false;
    batch->stream_group = group;
    batch->served_until_ns = dispatcher->host.now_ns;
    dispatcher->host.jobs_in_flight++;
    return true;
}

static slice_record *open_slice(sf_dispatcher *dispatcher, batch_record *batch, int32_t cut,
                                int32_t *ticket) {
    if (!sf_numbers_take(&dispatcher->tickets, ticket) ||
        !SF_RESERVE(dispatcher->slices, dispatcher->slice_capacity, dispatcher->tickets.issued) ||
        !SF_RESERVE(dispatcher->flying, dispatcher->flying_capacity, dispatcher->tickets.issued))
        return NULL;
    sf_host *host = &dispatcher->host;
    const sf_log_scope *scope = &dispatcher->config.scope;
    const sf_stream_group *group = &dispatcher->plan.stream_groups[batch->stream_group];
    slice_record *slice = &dispatcher->slices[*ticket];
    slice->view = sf_position_slice(dispatcher, &batch->position, cut, batch->leader);
    slice->view.stream_priority = group->priority;
    slice->view.partition = group->partition;
    slice->view.batch_jobs = batch->jobs_with_work;
    slice->view.dispatch_ns = host->now_ns;
    slice->batch = batch;
    slice->program = batch->position.program;
    slice->stream = group->first + batch->stream;
    slice->place = host->slices_in_flight++;
    slice->ends_step = slice->view.first_stage + slice->view.stages ==
                       dispatcher->cuttings[slice->program].profile.stage_count;
    slice->over_capacity = !fits(host, &slice->view.demand);
    slice->logged = scope->level >= SF_LOG_SLICES && host->now_ns >= scope->from_ns &&
                    host->now_ns < scope->until_ns;
    dispatcher->flying[slice->place] = *ticket;
    dispatcher->slices_over_capacity += slice->over_capacity;
    charge(&host->demand, &slice->view.demand, 1);
    batch->slices_in_flight++;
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
    batch_record *batch = slice->batch;
    if (--batch->slices_in_flight > 0) return;
    sf_numbers_give(&dispatcher->streams[batch->stream_group], batch->stream);
    sf_job_queues_update_slot(&dispatcher->queues, &batch->in_slots, NULL);
    batch->held = false;
    dispatcher->host.jobs_in_flight--;
}

static void tell_of_ending(const sf_dispatcher *dispatcher, const batch_record *batch) {
    int64_t due_ns = batch->served_until_ns;
    for (int32_t i = 0; i < dispatcher->host.slices_in_flight; i++) {
        const slice_record *slice = &dispatcher->slices[dispatcher->flying[i]];
        if (slice->batch == batch) due_ns += slice->view.duration_ns;
    }
    for (int32_t i = 0; i < batch->row_count; i++) {
        const job_record *job = batch->rows[i].job;
        if (job && !job->dropped && batch->rows[i].later_ns == 0)
            dispatcher->hook.ending(dispatcher->hook.context, due_ns, job->cookie);
    }
}

// Whether nothing waits for the slice's completion. If the batch must drain after all, for a change
// of priority or because it is dropped, it is flushed.
static bool may_be_quiet(const sf_dispatcher *dispatcher, const slice_record *slice) {
    const sf_dispatch_limits *limits = &dispatcher->limits;
    const sf_policy *policy = &dispatcher->policy;
    return !slice->ends_step && limits->slots == SF_ALL && limits->gate == SF_ALL &&
           dispatcher->models[slice->batch->model].depth == SF_ALL && !policy->pick &&
           !policy->schedule && !policy->on_completion;
}

// Jobs move on one by one, so that the policy sees each as it would a job on its own.
static void tell_of_dispatch(sf_dispatcher *dispatcher, const slice_record *slice) {
    batch_record *batch = slice->batch;
    sf_slice part;
    for (int32_t i = 0, sharers = 0; i < batch->row_count; i++) {
        job_record *job = batch->rows[i].job;
        if (!job || !job->has_work) continue;
        if (sharers++ < 2) part = share_of(&slice->view, sharers == 1);
        part.job = &job->view;
        batch->rows[i].sm_ns += part.sm_ns;
        job->view.dispatched_ns += part.duration_ns;
        job->view.remaining_ns = batch->position.remaining_ns + batch->rows[i].later_ns;
        job->view.remaining_sm_ns = batch->position.remaining_sm_ns + batch->rows[i].later_sm_ns;
        job->view.step += slice->ends_step;
        job->view.stream_priority = part.stream_priority;
        job->view.batch_jobs = part.batch_jobs;
        job->view.slices_in_flight++;
        if (batch->launched && batch->rows[i].later_ns == 0) sf_job_end_work(dispatcher, job);
        if (dispatcher->policy.on_dispatch)
            dispatcher->policy.on_dispatch(dispatcher->policy_state, &part);
    }
}

bool sf_slice_launch(sf_dispatcher *dispatcher, batch_record *batch, int32_t cut,
                     int32_t stream_group, sf_error *error) {
    if (batch->slices_in_flight == 0 && !take_stream(dispatcher, batch, stream_group))
        return sf_no_memory(error);
    int32_t ticket;
    const slice_record *slice = open_slice(dispatcher, batch, cut, &ticket);
    if (!slice) return sf_no_memory(error);
    batch->ends_quietly = may_be_quiet(dispatcher, slice);
    bool stretched = batch->position.unstretched_ns > 0;
    const sf_sequences *sequences = dispatcher->models[batch->model].sequences;
    batch->launched = !sf_position_advance(dispatcher, &batch->position, &slice->view);
    sf_launch launch = {
        .ticket = ticket,
        .program = slice->program,
        .cut = cut,
        .replica = batch->replica,
        .stream = slice->stream,
        .job = batch->first_job,
        .step = slice->view.step,
        .first = (sequences || slice->view.step == 0) && slice->view.first_stage == 0,
        .last = batch->launched,
        .quiet = batch->ends_quietly,
        .logged = slice->logged && dispatcher->config.scope.level >= SF_LOG_KERNELS,
        .payloads = batch->payloads,
        .rows = batch->row_count,
        .duration_ns = stretched ? sf_max(slice->view.duration_ns, 1) : 0,
        .step_io = sequences && sequences->model->engine ? &sequences->io : NULL,
    };
    sf_backend *backend = dispatcher->config.backend;
    if (!backend->ops->launch(backend, &launch, error)) return false;
    if (launch.last && dispatcher->hook.ending) tell_of_ending(dispatcher, batch);
    tell_of_dispatch(dispatcher, slice);
    sf_job_rerank(dispatcher, batch->leader);
    return true;
}

static bool log_slice(const sf_dispatcher *dispatcher, const slice_record *slice, sf_error *error) {
    sf_event event = {
        .kind = SF_EVENT_SLICE,
        .slice = {.job = slice->batch->first_job,
                  .step = slice->view.step,
                  .batch = slice->batch->id,
                  .profile = dispatcher->programs[slice->program].profile_index,
                  .first_stage = slice->view.first_stage,
                  .stages = slice->view.stages,
                  .stream = slice->stream,
                  .priority = slice->view.stream_priority,
                  .partition = slice->view.partition,
                  .dispatch_ns = slice->view.dispatch_ns,
                  .finish_ns = slice->view.finish_ns},
    };
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

// The job goes on in its token model's next batch.
static void release(sf_dispatcher *dispatcher, job_record *job) {
    sf_batch_leave(dispatcher, job);
    job->view.batch_jobs = 0;
}

// A batch's slices complete in order, so the jobs with any in flight are those that share this one.
static bool tell_of_completion(sf_dispatcher *dispatcher, const slice_record *slice,
                               sf_error *error) {
    batch_record *batch = slice->batch;
    bool ended = batch->launched && batch->slices_in_flight == 0;
    if (ended && dispatcher->models[batch->model].sequences &&
        !sf_token_batch_end(dispatcher, batch, error))
        return false;
    sf_slice part;
    for (int32_t i = 0, sharers = 0; i < batch->row_count; i++) {
        job_record *job = batch->rows[i].job;
        if (!job || job->view.slices_in_flight == 0) continue;
        if (sharers++ < 2) part = share_of(&slice->view, sharers == 1);
        part.job = &job->view;
        job->view.service_ns += part.service_ns;
        job->view.slices_in_flight--;
        if (dispatcher->policy.on_completion)
            dispatcher->policy.on_completion(dispatcher->policy_state, &part);
        if (job->has_work && ended) release(dispatcher, job);
        if (job->has_work || job->view.slices_in_flight > 0)
            sf_job_rerank(dispatcher, job);
        else if (!sf_job_finish(dispatcher, job,
                                job->dropped ? SF_OUTCOME_DROPPED : SF_OUTCOME_DONE, error))
            return false;
    }
    return true;
}

bool sf_slice_complete(sf_dispatcher *dispatcher, int32_t ticket, sf_error *error) {
    slice_record *slice = &dispatcher->slices[ticket];
    batch_record *batch = slice->batch;
    int64_t now_ns = dispatcher->host.now_ns;
    slice->view.finish_ns = now_ns;
    slice->view.service_ns = now_ns - batch->served_until_ns;
    batch->served_until_ns = now_ns;
    if (slice->ends_step && batch->steps_finished++ == 0) batch->first_step_ns = now_ns;
    close_slice(dispatcher, ticket);
    return (!slice->logged || log_slice(dispatcher, slice, error)) &&
           tell_of_completion(dispatcher, slice, error);
}
