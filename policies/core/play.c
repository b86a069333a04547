#include "policies/core/play.h"

#include "base/array.h"

#include <inttypes.h>

// Hosts often stall for tens of microseconds; a millisecond shows in the latencies.
#define LATE_NS SF_MS

typedef struct playing {
    const sf_traffic *traffic;
    sf_fleet *fleet;
    sf_play_control *control;
    int64_t jobs, late_jobs, worst_lag_ns, last_finish_ns;
} playing;

// A host that is launching sees a completion a little late, so GPUs' finishes may be out of order.
static void finished(void *context, const sf_job_row *job, void *cookie) {
    (void)cookie;
    playing *play = context;
    play->last_finish_ns = sf_max(play->last_finish_ns, job->finish_ns);
    if (play->traffic->arrivals)
        sf_arrivals_finished(play->traffic->arrivals, job->model, play->last_finish_ns);
    if (play->control && job->outcome != SF_OUTCOME_FAILED)
        atomic_fetch_add_explicit(&play->control->finished_jobs, 1, memory_order_relaxed);
}

static int64_t next_ns(void *context) {
    const playing *play = context;
    if (play->traffic->arrivals) return sf_arrivals_peek(play->traffic->arrivals);
    const sf_share *share = play->traffic->share;
    return (size_t)play->jobs < share->count ? share->jobs[play->jobs].arrival.arrival_ns
                                             : SF_NEVER;
}

static bool submit_next(playing *play, sf_error *error) {
    const sf_traffic *traffic = play->traffic;
    sf_fleet_gpu *gpu = play->fleet->gpus;
    sf_routed_job job = {play->jobs};
    if (!traffic->arrivals) {
        job = traffic->share->jobs[play->jobs];
    } else if (sf_arrivals_next(traffic->arrivals, &job.arrival) && traffic->router) {
        gpu = sf_router_choose(traffic->router, &job.arrival);
        if (traffic->share && traffic->share->gpu_index == gpu->index &&
            !sf_share_add(traffic->share, job.number, &job.arrival, error))
            return false;
    }
    if (!sf_fleet_submit(gpu, job.number, job.arrival, error)) return false;
    int64_t lag_ns = sf_dispatcher_now_ns(gpu->dispatcher) - job.arrival.arrival_ns;
    play->jobs++;
    play->late_jobs += lag_ns > LATE_NS;
    play->worst_lag_ns = sf_max(play->worst_lag_ns, lag_ns);
    return true;
}

static bool submit_due(void *context, sf_error *error) {
    playing *play = context;
    while (next_ns(play) <= sf_fleet_now_ns(play->fleet))
        if (!submit_next(play, error)) return false;
    return true;
}

bool sf_play_fleet(sf_fleet *fleet, const sf_traffic *traffic, sf_event_sink sink,
                   sf_play_control *control, const sf_warnings *warnings, sf_error *error) {
    playing play = {traffic, fleet, control};
    for (int32_t i = 0; control && i < fleet->count; i++)
        sf_dispatcher_show_pulse(fleet->gpus[i].dispatcher, &control->pulse);
    sf_job_source source = {{finished, &play},
                            submit_due,
                            next_ns,
                            .stop = control ? &control->stop : NULL,
                            .closed = traffic->closed};
    bool ok = sf_loop_run_fleet(fleet, &source, sink, warnings, error);
    if (play.late_jobs > 0 && sf_dispatcher_is_live(fleet->gpus->dispatcher))
        sf_warn(warnings,
                "the dispatcher lagged: it saw %" PRId64 " of %" PRId64
                " arrivals over %s late, and one %s late; their latencies include that",
                play.late_jobs, play.jobs, sf_rough_duration(LATE_NS).text,
                sf_rough_duration(play.worst_lag_ns).text);
    return ok;
}

bool sf_play(sf_dispatcher *dispatcher, sf_arrivals *arrivals, sf_event_sink sink,
             sf_play_control *control, const sf_warnings *warnings, sf_error *error) {
    sf_fleet one = {&(sf_fleet_gpu){dispatcher}, 1};
    return sf_play_fleet(&one, &(sf_traffic){arrivals}, sink, control, warnings, error);
}
