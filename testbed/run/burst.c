#include "testbed/run/burst.h"

static bool keep_finish(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    int64_t *span_ns = context;
    if (event->kind == SF_EVENT_JOB) *span_ns = event->job.finish_ns;
    return true;
}

static bool run(sf_dispatcher *dispatcher, const sf_arrival *jobs, int32_t count, sf_error *error) {
    for (int32_t i = 0; i < count; i++)
        if (!sf_dispatcher_submit(dispatcher, &jobs[i], NULL, NULL, error)) return false;
    for (bool acted; sf_dispatcher_open_jobs(dispatcher) > 0;)
        if (!sf_dispatcher_decide(dispatcher, &acted, error) ||
            !sf_dispatcher_wait(dispatcher, acted ? 0 : SF_NEVER, error))
            return false;
    return true;
}

bool sf_time_burst(const sf_dispatcher_config *config, const sf_arrival *jobs, int32_t count,
                   int64_t *span_ns, sf_error *error) {
    sf_dispatcher *dispatcher = sf_dispatcher_open(config, error);
    if (!dispatcher) return false;
    sf_event_sink sink = {keep_finish, span_ns};
    bool ok = sf_dispatcher_start(dispatcher, sink, (sf_finish_hook){0}, error);
    if (ok) {
        ok = run(dispatcher, jobs, count, error);
        sf_error later;
        ok = sf_dispatcher_finish(dispatcher, NULL, ok ? error : &later) && ok;
    }
    sf_dispatcher_close(dispatcher);
    return ok;
}
