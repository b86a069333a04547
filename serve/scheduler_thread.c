// The scheduler's own thread: it feeds submissions to the dispatcher, and reports their outcomes.
#include "serve/scheduler.h"

#include <stdlib.h>
#include <time.h>

#define POLL_NS (2 * SF_US)     // between looks for new submissions, while jobs run on a GPU
#define LINGER_NS (200 * SF_US) // of spinning before an idle thread sleeps, since waking is slow
#define NAP_NS (20 * SF_US)     // for the wall clock to get ahead of a simulation

typedef struct feeder {
    sf_scheduler *scheduler;
    sf_dispatcher *dispatcher;
    bool live;
    int64_t origin_ns; // sf_clock_ns at the run's time 0
    sf_slot *next;     // taken from the channel, and not yet given to the dispatcher
    bool ended;        // no more will be submitted
} feeder;

static void report(sf_scheduler *scheduler, sf_slot *slot) {
    slot->reported = true;
    free(slot->phases);
    sf_channel_put(&scheduler->finished, slot);
}

static void finished(void *scheduler, const sf_job_row *job, void *cookie) {
    sf_slot *slot = cookie;
    slot->completion.job = job->job;
    slot->completion.latency_ns = job->finish_ns - job->arrival_ns;
    slot->completion.ending = job->outcome == SF_OUTCOME_DONE     ? SF_JOB_DONE
                              : job->outcome == SF_OUTCOME_FAILED ? SF_JOB_FAILED
                                                                  : SF_JOB_DROPPED;
    report(scheduler, slot);
}

static void receive(feeder *f, sf_slot *slot) {
    f->next = slot;
    f->ended = !slot;
}

// Gives whether anything has come: a job, or the end.
static bool look(feeder *f) {
    void *slot;
    if (!f->next && !f->ended && sf_channel_poll(&f->scheduler->submitted, &slot)) receive(f, slot);
    return f->next || f->ended;
}

static void sleep_until_submission(feeder *f) {
    for (int64_t until_ns = sf_clock_ns() + LINGER_NS; f->live && sf_clock_ns() < until_ns;)
        if (look(f)) return;
    receive(f, sf_channel_take(&f->scheduler->submitted));
}

static int64_t next_arrival_ns(const feeder *f) {
    return f->next->submitted_ns - f->origin_ns;
}

static bool submit_due(feeder *f, sf_error *error) {
    while (look(f) && f->next && next_arrival_ns(f) <= sf_dispatcher_now_ns(f->dispatcher)) {
        sf_arrival arrival = {next_arrival_ns(f), f->next->model, f->next->phase_count, SF_ABSENT,
                              f->next->phases};
        if (!sf_dispatcher_submit(f->dispatcher, &arrival, &f->next->payload, f->next, error))
            return false;
        f->next = NULL;
    }
    return true;
}

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

// A simulation moves only as far as the wall clock has.
static bool wait_for_news(feeder *f, sf_error *error) {
    if (!look(f) && sf_dispatcher_open_jobs(f->dispatcher) == 0) sleep_until_submission(f);
    if (f->next) return sf_dispatcher_wait(f->dispatcher, next_arrival_ns(f), error);
    if (f->ended) return sf_dispatcher_wait(f->dispatcher, SF_NEVER, error);
    int64_t until_ns = sf_clock_ns() - f->origin_ns + (f->live ? POLL_NS : 0);
    if (!sf_dispatcher_wait(f->dispatcher, until_ns, error)) return false;
    if (!f->live && sf_dispatcher_now_ns(f->dispatcher) >= until_ns) nap();
    return true;
}

static bool serve(feeder *f, sf_error *error) {
    while (!atomic_load_explicit(&f->scheduler->abandoned, memory_order_relaxed)) {
        if (!f->live && sf_dispatcher_now_ns(f->dispatcher) > sf_clock_ns() - f->origin_ns) {
            nap();
            continue;
        }
        bool acted;
        if (!submit_due(f, error) || !sf_dispatcher_decide(f->dispatcher, &acted, error))
            return false;
        if (f->ended && sf_dispatcher_open_jobs(f->dispatcher) == 0) return true;
        if (!(acted ? sf_dispatcher_wait(f->dispatcher, 0, error) : wait_for_news(f, error)))
            return false;
    }
    sf_error_set(error, SF_ERROR_INTERRUPTED, "the scheduler was stopped before its jobs ended");
    return false;
}

static void keep_warning(void *context, const char *message) {
    sf_scheduler *scheduler = context;
    sf_settings_put(&scheduler->late_warnings, message, "", &(sf_error){0});
}

static bool start(feeder *f, sf_error *error) {
    sf_scheduler *scheduler = f->scheduler;
    sf_run_log *log = scheduler->run.log;
    sf_event_sink sink = log ? sf_run_log_sink(log) : (sf_event_sink){sf_discard_event};
    if (!sf_dispatcher_start(f->dispatcher, sink, (sf_finish_hook){finished, scheduler}, error))
        return false;
    sf_backend *backend = sf_runtime_backend(scheduler->runtime);
    int64_t now_ns = backend->ops->now_ns(backend);
    f->origin_ns = sf_clock_ns() - now_ns;
    return true;
}

static void fail_the_rest(feeder *f) {
    if (f->next && !f->next->reported) report(f->scheduler, f->next);
    for (sf_slot *slot; !f->ended && (slot = sf_channel_take(&f->scheduler->submitted));)
        report(f->scheduler, slot);
}

void *sf_scheduler_dispatch(void *context) {
    sf_scheduler *scheduler = context;
    sf_dispatcher *dispatcher = scheduler->run.dispatcher;
    feeder f = {scheduler, dispatcher, sf_dispatcher_is_live(dispatcher)};
    bool started = start(&f, &scheduler->failure);
    atomic_store(&scheduler->failed, !started);
    sem_post(&scheduler->started);

    bool ok = started && serve(&f, &scheduler->failure);
    atomic_store(&scheduler->failed, !ok);
    sf_scheduler_stop(scheduler, false);
    sf_error later;
    if (started && !sf_dispatcher_finish(dispatcher, &(sf_warnings){keep_warning, scheduler},
                                         ok ? &scheduler->failure : &later))
        atomic_store(&scheduler->failed, true);
    fail_the_rest(&f);
    sf_channel_put(&scheduler->finished, NULL);
    return NULL;
}
