#include "policies/core/play.h"

#include "base/array.h"

#include <inttypes.h>

// Hosts often stall for tens of microseconds; a millisecond shows in the latencies.
#define LATE_NS SF_MS

typedef struct playing {
    sf_dispatcher *dispatcher;
    sf_arrivals *arrivals;
    sf_play_control *control;
    int64_t jobs, late_jobs, worst_lag_ns;
} playing;

static void finished(void *context, const sf_job_row *job, void *cookie) {
    (void)cookie;
    playing *play = context;
    sf_arrivals_finished(play->arrivals, job->model, job->finish_ns);
    if (play->control && job->outcome != SF_OUTCOME_FAILED)
        atomic_fetch_add_explicit(&play->control->finished_jobs, 1, memory_order_relaxed);
}

static bool submit_due(playing *play, sf_error *error) {
    int64_t now_ns = sf_dispatcher_now_ns(play->dispatcher);
    sf_arrival arrival;
    while (sf_arrivals_peek(play->arrivals) <= now_ns &&
           sf_arrivals_next(play->arrivals, &arrival)) {
        if (!sf_dispatcher_submit(play->dispatcher, &arrival, NULL, NULL, error)) return false;
        play->jobs++;
        play->late_jobs += now_ns - arrival.arrival_ns > LATE_NS;
        play->worst_lag_ns = sf_max(play->worst_lag_ns, now_ns - arrival.arrival_ns);
    }
    return true;
}

static bool play_all(playing *play, sf_error *error) {
    for (;;) {
        if (play->control && atomic_load_explicit(&play->control->stop, memory_order_relaxed)) {
            sf_error_set(error, SF_ERROR_INTERRUPTED, "interrupted");
            return false;
        }
        bool acted;
        if (!submit_due(play, error) || !sf_dispatcher_decide(play->dispatcher, &acted, error))
            return false;
        int64_t next_ns = sf_arrivals_peek(play->arrivals);
        if (next_ns == SF_NEVER && sf_dispatcher_open_jobs(play->dispatcher) == 0) return true;
        // Each launch takes the host some time, so it looks up between one and the next.
        if (!sf_dispatcher_wait(play->dispatcher, acted ? 0 : next_ns, error)) return false;
    }
}

bool sf_play(sf_dispatcher *dispatcher, sf_arrivals *arrivals, sf_event_sink sink,
             sf_play_control *control, const sf_warnings *warnings, sf_error *error) {
    playing play = {dispatcher, arrivals, control};
    if (control) sf_dispatcher_show_pulse(dispatcher, &control->pulse);
    if (!sf_dispatcher_start(dispatcher, sink, (sf_finish_hook){finished, &play}, error))
        return false;
    bool ok = play_all(&play, error);
    sf_error later;
    ok = sf_dispatcher_finish(dispatcher, warnings, ok ? error : &later) && ok;
    if (play.late_jobs > 0 && sf_dispatcher_is_live(dispatcher))
        sf_warn(warnings,
                "the dispatcher lagged: it saw %" PRId64 " of %" PRId64
                " arrivals over %s late, and one %s late; their latencies include that",
                play.late_jobs, play.jobs, sf_rough_duration(LATE_NS).text,
                sf_rough_duration(play.worst_lag_ns).text);
    return ok;
}
