// Answers the calls that a policy makes.
#include "policies/core/state.h"

#include <stdio.h>
#include <string.h>

static sf_dispatcher *dispatcher_of(const sf_host *host) {
    return SF_OWNER(host, sf_dispatcher, host);
}

static bool check_model(sf_dispatcher *dispatcher, int32_t model, int32_t least) {
    return (model >= least && model < dispatcher->host.model_count) ||
           sf_fail(&dispatcher->host_error, "policy \"%s\" asked about model %d, of %d",
                   dispatcher->policy.name, model, dispatcher->host.model_count);
}

static const sf_job *best(const sf_host *host, int32_t model) {
    sf_dispatcher *dispatcher = dispatcher_of(host);
    if (!check_model(dispatcher, model, SF_ANY_MODEL)) return NULL;
    sf_queued *queued = sf_job_queues_best(&dispatcher->queues, model, dispatcher->slots_closed);
    return queued ? &SF_OWNER(queued, job_record, queued)->view : NULL;
}

static const sf_slice *slice_in_flight(const sf_host *host, int32_t index) {
    const sf_dispatcher *dispatcher = dispatcher_of(host);
    if (index < 0 || index >= host->slices_in_flight) return NULL;
    return &dispatcher->slices[dispatcher->flying[index]].view;
}

static const sf_slice *next_slice(const sf_job *view) {
    sf_dispatcher *dispatcher = dispatcher_of(view->host);
    const job_record *job = job_of(view);
    if (!job->has_work) return NULL;
    sf_position position = sf_batch_position(dispatcher, job, 0);
    dispatcher->peeked = sf_position_slice(dispatcher, &position, position.cut, job);
    dispatcher->peeked.batch_jobs =
        job->batch ? view->batch_jobs
                   : (int32_t)sf_clamp(sf_model_of(view)->waiting_jobs, 1,
                                       dispatcher->programs[position.program].batch_size);
    return &dispatcher->peeked;
}

static const sf_stage_info *coming_stage(const sf_job *view, int64_t ahead) {
    const sf_dispatcher *dispatcher = dispatcher_of(view->host);
    if (!job_of(view)->has_work) return NULL;
    sf_position position = sf_batch_position(dispatcher, job_of(view), 0);
    const sf_cutting *cutting = &dispatcher->cuttings[position.program];
    int32_t first = cutting->cuts[position.cut].first_stage;
    if (ahead < 0 || ahead >= cutting->profile.stage_count - first) return NULL;
    return &cutting->stages[first + ahead];
}

static const sf_job *next_waiting(const sf_host *host, int32_t model, const sf_job *after) {
    sf_dispatcher *dispatcher = dispatcher_of(host);
    if (!check_model(dispatcher, model, 0) || (after && job_of(after)->started)) return NULL;
    const job_record *job =
        after ? TAILQ_NEXT(job_of(after), link) : TAILQ_FIRST(&dispatcher->models[model].waiting);
    return job ? &job->view : NULL;
}

static int32_t standing(const sf_job *view) {
    return sf_job_queues_standing(&dispatcher_of(view->host)->queues, &job_of(view)->queued);
}

static void rerank(const sf_host *host, int32_t model) {
    sf_dispatcher *dispatcher = dispatcher_of(host);
    if (!check_model(dispatcher, model, SF_ANY_MODEL)) return;
    if (dispatcher->ranking) {
        sf_fail(&dispatcher->host_error, "policy \"%s\" called sf_rerank from its rank function",
                dispatcher->policy.name);
        return;
    }
    int32_t end = model == SF_ANY_MODEL ? host->model_count : model + 1;
    for (int32_t each = model == SF_ANY_MODEL ? 0 : model; each < end; each++)
        for (job_record *job = first_open_job(dispatcher, each); job;
             job = next_open_job(dispatcher, job))
            sf_job_rerank(dispatcher, job);
}

// A wake-up is never in the past, so that simulated time goes on.
static void wake_at(const sf_host *host, int64_t time_ns) {
    dispatcher_of(host)->wake_ns = sf_max(time_ns, host->now_ns + 1);
}

static void log_counter(const sf_host *host, const char *name, double value) {
    sf_dispatcher *dispatcher = dispatcher_of(host);
    if (dispatcher->host_error.kind != SF_ERROR_NONE) return;
    sf_event event = {.kind = SF_EVENT_COUNTER, .counter = {host->now_ns, value}};
    size_t length = strlen(name);
    if (length >= sizeof event.counter.name) {
        sf_fail(&dispatcher->host_error, "policy \"%s\": the counter name \"%s\" is over %zu bytes",
                dispatcher->policy.name, name, sizeof event.counter.name - 1);
    } else if (!dispatcher->sink.put) {
        sf_fail(&dispatcher->host_error, "policy \"%s\" logged a counter before the first arrival",
                dispatcher->policy.name);
    } else {
        memcpy(event.counter.name, name, length + 1);
        dispatcher->sink.put(dispatcher->sink.context, &event, &dispatcher->host_error);
    }
}

static const char *user_key(const sf_host *host, int32_t model, const char *key) {
    sf_dispatcher *dispatcher = dispatcher_of(host);
    if (!check_model(dispatcher, model, 0)) return NULL;
    return sf_settings_get(&dispatcher->config.models[model].user, key);
}

void sf_host_connect(sf_host *host) {
    host->best = best;
    host->slice_in_flight = slice_in_flight;
    host->next_slice = next_slice;
    host->coming_stage = coming_stage;
    host->standing = standing;
    host->rerank = rerank;
    host->wake_at = wake_at;
    host->log_counter = log_counter;
    host->user_key = user_key;
    host->next_waiting = next_waiting;
}
