#include "testbed/run/burst.h"

#include "policies/core/loop.h"

static bool keep_finish(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    int64_t *span_ns = context;
    if (event->kind == SF_EVENT_JOB) *span_ns = event->job.finish_ns;
    return true;
}

bool sf_time_burst(const sf_dispatcher_config *config, const sf_arrival *jobs, int32_t count,
                   int64_t *span_ns, sf_error *error) {
    sf_dispatcher *dispatcher = sf_dispatcher_open(config, error);
    if (!dispatcher) return false;
    sf_event_sink sink = {keep_finish, span_ns};
    bool ok = sf_loop_run_list(dispatcher, (sf_job_list){jobs, (size_t)count}, sink, NULL, error);
    sf_dispatcher_close(dispatcher);
    return ok;
}
