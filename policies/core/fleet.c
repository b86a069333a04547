#include "policies/core/fleet.h"

// The turn of a GPU that has jobs and will do nothing more about them. It comes before those of
// idle GPUs, so that its wait reports the policy.
#define STALLED_NS (SF_NEVER - 1)

static void translate(const sf_fleet_gpu *gpu, int32_t *model) {
    if (gpu->workload_models) *model = gpu->workload_models[*model];
}

static bool put_event(void *context, const sf_event *event, sf_error *error) {
    const sf_fleet_gpu *gpu = context;
    sf_event own = *event;
    switch (own.kind) {
    case SF_EVENT_JOB:
        own.job.gpu_index = gpu->index;
        translate(gpu, &own.job.model);
        break;
    case SF_EVENT_STEP:
        own.step.gpu_index = gpu->index;
        translate(gpu, &own.step.model);
        break;
    case SF_EVENT_STALL: translate(gpu, &own.stall.model); break;
    case SF_EVENT_COUNTER: own.counter.gpu_index = gpu->index; break;
    default: break;
    }
    return gpu->fleet->sink.put(gpu->fleet->sink.context, &own, error);
}

static void tell_finished(void *context, const sf_job_row *job, void *cookie) {
    const sf_fleet_gpu *gpu = context;
    const sf_finish_hook *hook = &gpu->fleet->hook;
    sf_job_row own = *job;
    own.gpu_index = gpu->index;
    translate(gpu, &own.model);
    if (hook->finished) hook->finished(hook->context, &own, cookie);
}

static void count_jobs(sf_fleet_gpu *gpu) {
    int64_t open_jobs = sf_dispatcher_open_jobs(gpu->dispatcher);
    gpu->fleet->open_jobs += open_jobs - gpu->open_jobs;
    gpu->open_jobs = open_jobs;
}

// At one instant, the GPUs that have news to take in go before those that have a choice to make.
// A GPU with no jobs has no turn; its policy's wake-ups are caught up with when it gets one.
static void queue_turn(sf_fleet_gpu *gpu) {
    int64_t turn_ns = !gpu->asleep ? sf_dispatcher_now_ns(gpu->dispatcher)
                      : gpu->open_jobs > 0
                          ? sf_min(sf_dispatcher_next_ns(gpu->dispatcher), STALLED_NS)
                          : SF_NEVER;
    sf_heap_place(&gpu->fleet->turns, &gpu->turn, turn_ns,
                  gpu->index + (gpu->asleep ? 0 : INT32_MAX + 1L));
}

bool sf_fleet_start(sf_fleet *fleet, sf_event_sink sink, sf_finish_hook hook, sf_error *error) {
    fleet->sink = sink;
    fleet->hook = hook;
    if (!sf_heap_reserve(&fleet->turns, (size_t)fleet->count)) return sf_no_memory(error);
    for (; fleet->started < fleet->count; fleet->started++) {
        sf_fleet_gpu *gpu = &fleet->gpus[fleet->started];
        gpu->fleet = fleet;
        bool as_they_are = gpu->index == 0 && !gpu->workload_models;
        sf_dispatcher_number_with(gpu->dispatcher, fleet->gpus->dispatcher);
        if (!sf_dispatcher_start(gpu->dispatcher,
                                 as_they_are ? sink : (sf_event_sink){put_event, gpu},
                                 as_they_are ? hook : (sf_finish_hook){tell_finished, gpu}, error))
            return false;
        queue_turn(gpu);
    }
    return true;
}

int64_t sf_fleet_now_ns(const sf_fleet *fleet) {
    const sf_fleet_gpu *gpu = sf_fleet_next(fleet);
    return gpu->asleep ? fleet->turns.entries->key - 1 : sf_dispatcher_now_ns(gpu->dispatcher);
}

int64_t sf_fleet_open_jobs(const sf_fleet *fleet) {
    return fleet->count == 1 ? sf_dispatcher_open_jobs(fleet->gpus->dispatcher) : fleet->open_jobs;
}

static sf_arrival as_own(const sf_fleet_gpu *gpu, sf_arrival arrival) {
    if (gpu->own_models) arrival.model = gpu->own_models[arrival.model];
    return arrival;
}

bool sf_fleet_submit(sf_fleet_gpu *gpu, int64_t number, sf_arrival arrival, sf_error *error) {
    while (sf_dispatcher_now_ns(gpu->dispatcher) < arrival.arrival_ns)
        if (!sf_dispatcher_wait(gpu->dispatcher, arrival.arrival_ns, error)) return false;
    arrival = as_own(gpu, arrival);
    sf_dispatcher_number_next(gpu->dispatcher, number);
    if (!sf_dispatcher_submit(gpu->dispatcher, &arrival, NULL, NULL, error)) return false;
    if (gpu->fleet->count == 1) return true;
    gpu->asleep = false;
    count_jobs(gpu);
    queue_turn(gpu);
    return true;
}

// When the next of the other GPUs has its turn.
static int64_t others_turn_ns(const sf_heap *turns) {
    int64_t turn_ns = turns->entries[1].key;
    if (turns->count > 2) turn_ns = sf_min(turn_ns, turns->entries[2].key);
    return turn_ns < STALLED_NS ? turn_ns : SF_NEVER;
}

bool sf_fleet_wait(sf_fleet_gpu *gpu, int64_t until_ns, bool closed, sf_error *error) {
    sf_fleet *fleet = gpu->fleet;
    sf_dispatcher *dispatcher = gpu->dispatcher;
    if (fleet->count == 1) return sf_dispatcher_wait(dispatcher, until_ns, error);

    bool launching = until_ns == 0;
    if (closed)
        until_ns = sf_min(until_ns, others_turn_ns(&fleet->turns));
    else if (!launching)
        fleet->next_arrival_ns = until_ns;
    count_jobs(gpu);
    int64_t timer_ns = sf_dispatcher_timer_ns(dispatcher);
    int32_t slices = sf_dispatcher_slices_in_flight(dispatcher);
    if (gpu->open_jobs > 0 && !sf_dispatcher_wait(dispatcher, until_ns, error)) return false;
    int64_t now_ns = sf_dispatcher_now_ns(dispatcher);
    // Another GPU's arrival is no reason to ask this one's policy again.
    gpu->asleep = gpu->open_jobs == 0 || (!launching && now_ns < timer_ns &&
                                          sf_dispatcher_slices_in_flight(dispatcher) == slices);
    count_jobs(gpu);
    // GPUs do not affect each other between arrivals, so one keeps the turn until the next.
    if (gpu->asleep || now_ns >= fleet->next_arrival_ns) queue_turn(gpu);
    return true;
}

int64_t sf_fleet_cached_tokens(const sf_fleet_gpu *gpu, sf_arrival arrival) {
    arrival = as_own(gpu, arrival);
    return sf_dispatcher_cached_tokens(gpu->dispatcher, &arrival);
}

bool sf_fleet_finish(sf_fleet *fleet, const sf_warnings *warnings, sf_error *error) {
    bool ok = true;
    sf_error later;
    for (int32_t i = 0; i < fleet->started; i++)
        ok = sf_dispatcher_finish(fleet->gpus[i].dispatcher, warnings, ok ? error : &later) && ok;
    sf_heap_free(&fleet->turns);
    return ok;
}
