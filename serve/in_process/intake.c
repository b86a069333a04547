// The in-process front end, on the dispatcher's thread: it takes the program's submissions, and
// reports their outcomes.
#include "serve/in_process/scheduler.h"

#include <stdlib.h>

static sf_scheduler *own(sf_front_end *front_end) {
    return (sf_scheduler *)front_end;
}

static bool begin(sf_front_end *front_end, sf_error *error) {
    (void)error;
    sem_post(&own(front_end)->started);
    return true;
}

static void look(sf_front_end *front_end) {
    own(front_end)->noted = own(front_end)->submissions;
}

static bool peek(sf_front_end *front_end, int64_t *submitted_ns) {
    sf_scheduler *scheduler = own(front_end);
    if (scheduler->taken == scheduler->noted) return false;
    if (!scheduler->next) scheduler->next = sf_channel_take(&scheduler->submitted);
    *submitted_ns = scheduler->next->submitted_ns;
    return true;
}

static sf_served_job *take(sf_front_end *front_end, sf_arrival *arrival) {
    sf_scheduler *scheduler = own(front_end);
    sf_slot *slot = scheduler->next;
    scheduler->next = NULL;
    scheduler->taken++;
    arrival->model = slot->model;
    arrival->phase_count = slot->phase_count;
    arrival->phases = slot->phases;
    return &slot->served;
}

static void report(sf_scheduler *scheduler, sf_slot *slot) {
    free(slot->phases);
    if (atomic_exchange(&slot->served.state, SF_SERVED_STARTED) == SF_SERVED_WITHDRAWN)
        slot->completion.ending = SF_JOB_CANCELLED;
    bool is_awaited = atomic_exchange(&slot->claim, 0) & 1;
    if (!is_awaited) sf_channel_put(&scheduler->finished, slot);
}

static void fail(sf_scheduler *scheduler, const sf_error *failure) {
    if (scheduler->failed) return;
    scheduler->failure = *failure;
    if (failure->kind == SF_ERROR_INTERRUPTED)
        sf_error_set(&scheduler->failure, SF_ERROR_INTERRUPTED,
                     "the scheduler was stopped before its jobs ended");
    scheduler->failed = true;
}

static void finished(sf_served_job *job, const sf_job_row *row) {
    sf_slot *slot = (sf_slot *)job;
    slot->completion.job = row->job;
    slot->completion.latency_ns = row->finish_ns - row->arrival_ns;
    slot->completion.ending = row->outcome == SF_OUTCOME_DONE     ? SF_JOB_DONE
                              : row->outcome == SF_OUTCOME_FAILED ? SF_JOB_FAILED
                                                                  : SF_JOB_DROPPED;
    report(own(job->front_end), slot);
}

static int32_t fall_asleep(sf_front_end *front_end, struct pollfd *files, bool *has_news) {
    sf_scheduler *scheduler = own(front_end);
    files[0] = sf_doorbell_fall_asleep(&scheduler->doorbell);
    *has_news |= scheduler->submissions != scheduler->noted;
    return 1;
}

static void wake(sf_front_end *front_end, const struct pollfd *files) {
    sf_doorbell_wake(&own(front_end)->doorbell, files[0]);
}

static void end(sf_front_end *front_end, const sf_error *failure) {
    sf_scheduler *scheduler = own(front_end);
    if (failure) fail(scheduler, failure);
    sf_scheduler_stop(scheduler, false);
}

static void keep_warning(void *context, const char *message) {
    sf_scheduler *scheduler = context;
    sf_settings_put(&scheduler->late_warnings, message, "", &(sf_error){0});
}

static void fail_the_rest(sf_scheduler *scheduler) {
    if (scheduler->next) report(scheduler, scheduler->next);
    for (void *slot; sf_channel_poll(&scheduler->submitted, &slot);) report(scheduler, slot);
}

void *sf_scheduler_dispatch(void *context) {
    static const sf_front_end_ops ops = {begin,    look,        peek, take, NULL,
                                         finished, fall_asleep, wake, NULL, end};
    sf_scheduler *scheduler = context;
    sf_front_end *front_end = &scheduler->front_end;
    *front_end = (sf_front_end){&ops, .most_files = 1};
    // The slots bound the queue.
    sf_engine_config config = {&front_end, 1, INT64_MAX, &scheduler->stopped,
                               &scheduler->abandoned};
    sf_error error;
    if (!sf_engine_run(&scheduler->engine, &config, &(sf_warnings){keep_warning, scheduler},
                       &error))
        fail(scheduler, &error);
    sem_post(&scheduler->started); // in case the run never began
    fail_the_rest(scheduler);
    sf_channel_put(&scheduler->finished, NULL);
    return NULL;
}
