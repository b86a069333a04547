#include "policies/core/loop.h"

static bool drive(sf_fleet *fleet, const sf_job_source *source, sf_error *error) {
    void *context = source->hook.context;
    if (source->begin && !source->begin(context, error)) return false;
    while (!source->stop || !atomic_load_explicit(source->stop, memory_order_relaxed)) {
        if (!source->submit_due(context, error)) return false;
        sf_fleet_gpu *gpu = sf_fleet_next(fleet);
        bool acted = false;
        if (!gpu->asleep && !sf_dispatcher_decide(gpu->dispatcher, &acted, error)) return false;
        // Each launch takes the host some time, so it looks up between one and the next.
        int64_t until_ns = acted ? 0 : source->next_ns(context);
        if (until_ns == SF_NEVER && sf_fleet_open_jobs(fleet) == 0) return true;
        if (!sf_fleet_wait(gpu, until_ns, source->closed, error)) return false;
    }
    sf_error_set(error, SF_ERROR_INTERRUPTED, "interrupted");
    return false;
}

bool sf_loop_run_fleet(sf_fleet *fleet, const sf_job_source *source, sf_event_sink sink,
                       const sf_warnings *warnings, sf_error *error) {
    bool ok = sf_fleet_start(fleet, sink, source->hook, error) && drive(fleet, source, error);
    if (source->end) source->end(source->hook.context, ok ? NULL : error);
    sf_error later;
    return sf_fleet_finish(fleet, warnings, ok ? error : &later) && ok;
}

bool sf_loop_run(sf_dispatcher *dispatcher, const sf_job_source *source, sf_event_sink sink,
                 const sf_warnings *warnings, sf_error *error) {
    sf_fleet one = {&(sf_fleet_gpu){dispatcher}, 1};
    return sf_loop_run_fleet(&one, source, sink, warnings, error);
}

typedef struct list_source {
    sf_dispatcher *dispatcher;
    sf_job_list list;
    size_t submitted;
} list_source;

static int64_t next_listed_ns(void *context) {
    const list_source *source = context;
    if (source->submitted == source->list.count) return SF_NEVER;
    if (!source->list.one_at_a_time) return source->list.jobs[source->submitted].arrival_ns;
    if (sf_dispatcher_open_jobs(source->dispatcher) > 0) return SF_NEVER;
    return sf_dispatcher_now_ns(source->dispatcher);
}

static bool submit_listed(void *context, sf_error *error) {
    list_source *source = context;
    int64_t now_ns = sf_dispatcher_now_ns(source->dispatcher);
    for (int64_t due_ns; (due_ns = next_listed_ns(source)) <= now_ns;) {
        sf_arrival arrival = source->list.jobs[source->submitted++];
        arrival.arrival_ns = due_ns;
        if (!sf_dispatcher_submit(source->dispatcher, &arrival, NULL, NULL, error)) return false;
    }
    return true;
}

bool sf_loop_run_list(sf_dispatcher *dispatcher, sf_job_list list, sf_event_sink sink,
                      const sf_warnings *warnings, sf_error *error) {
    list_source listed = {dispatcher, list};
    sf_job_source source = {{.context = &listed}, submit_listed, next_listed_ns, .stop = list.stop};
    return sf_loop_run(dispatcher, &source, sink, warnings, error);
}
