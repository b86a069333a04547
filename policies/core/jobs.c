// A job's way from its arrival to its outcome.
#include "policies/core/state.h"

#include <stdlib.h>

static int64_t deadline_of(const sf_dispatcher *dispatcher, const sf_arrival *arrival) {
    int64_t allowed_ns = dispatcher->models[arrival->model].view.deadline_ns;
    return allowed_ns >= SF_NEVER - arrival->arrival_ns ? SF_NEVER
                                                        : arrival->arrival_ns + allowed_ns;
}

// Records are reused, and kept until the end, so a policy's stale pointer can be caught.
static job_record *new_job(sf_dispatcher *dispatcher, const sf_arrival *arrival) {
    job_record *job = TAILQ_FIRST(&dispatcher->spare_jobs);
    if (job)
        TAILQ_REMOVE(&dispatcher->spare_jobs, job, link);
    else if (!(job = malloc(sizeof *job)))
        return NULL;
    *job = (job_record){
        .view = {.size = sizeof job->view,
                 .model = arrival->model,
                 .id = dispatcher->next_job,
                 .arrival_ns = arrival->arrival_ns,
                 .deadline_ns = deadline_of(dispatcher, arrival),
                 .word = &job->word,
                 .host = &dispatcher->host},
        .queued = {.id = dispatcher->next_job, .model = arrival->model},
        .has_work = true,
        .source_row = arrival->source_row,
    };
    return job;
}

static void retire(sf_dispatcher *dispatcher, job_record *job) {
    free_steps(job);
    TAILQ_INSERT_HEAD(&dispatcher->spare_jobs, job, link);
}

// The row of a job that ends now, without having started.
static sf_job_row row_of(const sf_dispatcher *dispatcher, const sf_job *job, sf_outcome outcome,
                         int64_t source_row) {
    return (sf_job_row){
        .job = job->id,
        .model = job->model,
        .outcome = outcome,
        .arrival_ns = job->arrival_ns,
        .start_ns = SF_ABSENT,
        .first_step_ns = SF_ABSENT,
        .finish_ns = dispatcher->host.now_ns,
        .deadline_ns = job->deadline_ns == SF_NEVER ? SF_ABSENT : job->deadline_ns,
        .source_row = source_row,
        .batch = SF_ABSENT,
    };
}

static sf_event rejection_of(sf_dispatcher *dispatcher, const sf_arrival *arrival) {
    sf_job job = {.model = arrival->model,
                  .id = dispatcher->next_job++,
                  .arrival_ns = arrival->arrival_ns,
                  .deadline_ns = deadline_of(dispatcher, arrival)};
    return (sf_event){.kind = SF_EVENT_JOB,
                      .job = row_of(dispatcher, &job, SF_OUTCOME_REJECTED, arrival->source_row)};
}

bool sf_dispatcher_reject(sf_dispatcher *dispatcher, const sf_arrival *arrival, sf_error *error) {
    sf_event event = rejection_of(dispatcher, arrival);
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

// Gives a new job its steps or its tokens, and its first estimate.
static bool plan(sf_dispatcher *dispatcher, job_record *job, const sf_arrival *arrival,
                 sf_error *error) {
    const sf_sequences *sequences = dispatcher->models[arrival->model].sequences;
    if (sequences) {
        if (!(job->sequence = malloc(sizeof *job->sequence))) return sf_no_memory(error);
        *job->sequence = sf_sequence_of(sequences->model, arrival->tokens, &job->queued);
        sf_token_job_estimate(dispatcher, job);
        return true;
    }
    if (!sf_position_plan(dispatcher, job, arrival, error)) return false;
    sf_position start = sf_position_start(dispatcher, job, 0);
    job->view.remaining_ns = start.remaining_ns;
    job->view.remaining_sm_ns = start.remaining_sm_ns;
    return true;
}

// The policy never hears of a job that no KV pool of this size could hold.
static bool turn_away(sf_dispatcher *dispatcher, job_record *job, const sf_arrival *arrival,
                      void *cookie, sf_error *error) {
    sf_event event = rejection_of(dispatcher, arrival);
    event.job.prompt_tokens = job->sequence->asked.prompt;
    retire(dispatcher, job);
    if (dispatcher->hook.finished)
        dispatcher->hook.finished(dispatcher->hook.context, &event.job, cookie);
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

bool sf_dispatcher_submit(sf_dispatcher *dispatcher, const sf_arrival *arrival, void *payload,
                          void *cookie, sf_error *error) {
    sf_host *host = &dispatcher->host;
    if (arrival->model < 0 || arrival->model >= host->model_count || arrival->arrival_ns < 0)
        return sf_fail(error, "a job has no model, or arrives before the run");
    model_record *model = &dispatcher->models[arrival->model];
    if (!sf_job_queues_reserve(&dispatcher->queues, arrival->model, model->view.open_jobs + 1,
                               model->view.replicas,
                               sf_min(host->open_jobs + 1, dispatcher->limits.slots)))
        return sf_no_memory(error);
    job_record *job = new_job(dispatcher, arrival);
    if (!job) return sf_no_memory(error);
    if (!plan(dispatcher, job, arrival, error)) {
        retire(dispatcher, job);
        return false;
    }
    if (job->sequence && !sf_tokens_fit(model->sequences->model, job->sequence->asked.prompt,
                                        job->sequence->asked.output))
        return turn_away(dispatcher, job, arrival, cookie, error);

    job->payload = payload;
    job->cookie = cookie;
    job->replica_wait_ns = -sf_replica_shortage_ns(model, host->now_ns);
    beat(dispatcher, true);
    dispatcher->next_job++;
    dispatcher->idle_wakes = 0;
    TAILQ_INSERT_TAIL(&model->waiting, job, link);
    host->open_jobs++;
    model->view.open_jobs++;
    model->view.waiting_jobs++;
    if (model->view.jobs_with_work++ == 0) host->models_with_work++;
    if (dispatcher->policy.on_arrival)
        dispatcher->policy.on_arrival(dispatcher->policy_state, &job->view);
    sf_job_rerank(dispatcher, job);
    return true;
}

int64_t sf_dispatcher_cached_tokens(const sf_dispatcher *dispatcher, const sf_arrival *arrival) {
    const sf_sequences *sequences = dispatcher->models[arrival->model].sequences;
    return sequences ? sf_sequences_cached_tokens(sequences, arrival->tokens) : 0;
}

void sf_job_end_work(sf_dispatcher *dispatcher, job_record *job) {
    if (!job->has_work) return;
    job->has_work = false;
    job->view.remaining_ns = job->view.remaining_sm_ns = 0;
    if (job->batch) job->batch->jobs_with_work--;
    if (--dispatcher->models[job->view.model].view.jobs_with_work == 0)
        dispatcher->host.models_with_work--;
}

static void note_batch(const sf_dispatcher *dispatcher, const job_record *job, sf_job_row *row) {
    const batch_record *batch = job->batch;
    row->steps = batch->steps_finished;
    row->start_ns = batch->start_ns;
    row->first_step_ns = batch->first_step_ns;
    row->batch = batch->id;
    row->batch_jobs = batch->row_count;
    row->batch_size = dispatcher->programs[batch->position.program].batch_size;
    row->sm_ns = batch->rows[job->row].sm_ns;
}

// A token model has one replica by its nature, so nothing counts as a wait for one.
static void note_sequence(const sf_sequence *sequence, sf_job_row *row) {
    row->steps = sequence->generated;
    row->start_ns = sequence->start_ns;
    row->first_step_ns = sequence->first_token_ns;
    row->replica_wait_ns = 0;
    row->sm_ns = sequence->sm_ns;
    row->prompt_tokens = sequence->asked.prompt;
    row->cached_tokens = sequence->cached_tokens;
    row->preemptions = sequence->preemptions;
}

bool sf_job_finish(sf_dispatcher *dispatcher, job_record *job, sf_outcome outcome,
                   sf_error *error) {
    model_record *model = &dispatcher->models[job->view.model];
    sf_event event = {.kind = SF_EVENT_JOB,
                      .job = row_of(dispatcher, &job->view, outcome, job->source_row)};
    sf_job_end_work(dispatcher, job);
    if (!job->started) {
        job->replica_wait_ns += sf_replica_shortage_ns(model, dispatcher->host.now_ns);
        model->view.waiting_jobs--;
    }
    event.job.replica_wait_ns = job->replica_wait_ns;
    if (job->sequence) {
        note_sequence(job->sequence, &event.job);
        sf_sequence_stop(model->sequences, job->sequence);
    } else if (job->batch) {
        note_batch(dispatcher, job, &event.job);
    }
    if (job->batch) sf_batch_leave(dispatcher, job);
    TAILQ_REMOVE(job->started ? &model->started : &model->waiting, job, link);
    job->view.slices_in_flight = 0;
    sf_job_requeue(dispatcher, job);
    model->view.open_jobs--;
    dispatcher->host.open_jobs--;
    if (dispatcher->policy.on_finish)
        dispatcher->policy.on_finish(dispatcher->policy_state, &job->view);
    if (dispatcher->hook.finished)
        dispatcher->hook.finished(dispatcher->hook.context, &event.job, job->cookie);
    retire(dispatcher, job);
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

// The batch runs on at its size, with the dropped job's row as padding.
static void go_on_without(sf_dispatcher *dispatcher, batch_record *batch, job_record *dropped) {
    for (int32_t i = 0; i < batch->row_count; i++) {
        job_record *job = batch->rows[i].job;
        if (!job || !job->has_work) continue;
        job->view.batch_jobs = batch->jobs_with_work;
        if (batch->leader != dropped) continue;
        batch->leader = job;
        sf_job_requeue(dispatcher, dropped);
    }
    sf_job_rerank(dispatcher, batch->leader);
}

static bool abandon(sf_dispatcher *dispatcher, batch_record *batch, sf_error *error) {
    sf_backend *backend = dispatcher->config.backend;
    sf_job_requeue(dispatcher, batch->leader);
    return sf_batch_flush(dispatcher, batch, error) &&
           (!backend->ops->abandon || batch->launched ||
            backend->ops->abandon(backend, batch->position.program, batch->replica, error));
}

bool sf_job_drop(sf_dispatcher *dispatcher, job_record *job, sf_error *error) {
    batch_record *batch = job->batch;
    job->dropped = true;
    sf_job_end_work(dispatcher, job);
    if (batch) {
        batch->payloads[job->row] = NULL;
        if (batch->jobs_with_work > 0)
            go_on_without(dispatcher, batch, job);
        else if (!abandon(dispatcher, batch, error))
            return false;
    }
    return job->view.slices_in_flight > 0 ||
           sf_job_finish(dispatcher, job, SF_OUTCOME_DROPPED, error);
}

bool sf_dispatcher_withdraw(sf_dispatcher *dispatcher, bool (*is_unwanted)(const void *cookie),
                            sf_error *error) {
    for (int32_t model = 0; model < dispatcher->host.model_count; model++)
        for (job_record *job = first_open_job(dispatcher, model), *next; job; job = next) {
            next = next_open_job(dispatcher, job);
            if (job->has_work && is_unwanted(job->cookie) && !sf_job_drop(dispatcher, job, error))
                return false;
        }
    return true;
}
