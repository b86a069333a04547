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

static bool submit_due(void *context, sf_error *error) {
    playing *play = context;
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

static int64_t next_ns(void *context) {
    const playing *play = context;
    return sf_arrivals_peek(play->arrivals);
}

bool sf_play(sf_dispatcher *dispatcher, sf_arrivals *arrivals, sf_event_sink sink,
             sf_play_control *control, const sf_warnings *warnings, sf_error *error) {
    playing play = {dispatcher, arrivals, control};
    if (control) sf_dispatcher_show_pulse(dispatcher, &control->pulse);
    sf_job_source source = {
        {finished, &play}, submit_due, next_ns, .stop = control ? &control->stop : NULL};
    bool ok = sf_loop_run(dispatcher, &source, sink, warnings, error);
    if (play.late_jobs > 0 && sf_dispatcher_is_live(dispatcher))
        sf_warn(warnings,
                "the dispatcher lagged: it saw %" PRId64 " of %" PRId64
                " arrivals over %s late, and one %s late; their latencies include that",
                play.late_jobs, play.jobs, sf_rough_duration(LATE_NS).text,
                sf_rough_duration(play.worst_lag_ns).text);
    return ok;
}
