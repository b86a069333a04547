#include "gpu_backend/cuda/streams.h"

#include "base/array.h"
#include "gpu_backend/options.h"

#include <stdlib.h>

// A slice launched while they are all in use signals through its lane's flag.
enum { EVENTS = 4096 };

typedef struct sf_flight {
    int32_t next; // on its lane, or -1
    uint32_t mark;
    CUevent event; // if set, it tells instead of the mark
    int64_t estimate_ns;
} flight;

// Their order does not matter: the driver gives a stream a free hardware queue as it gets work.
static bool create_streams(sf_lanes *lanes, const sf_plan *plan, const sf_cuda_card *card,
                           sf_error *error) {
    for (int32_t i = 0; i < lanes->count; i++) {
        sf_lane *lane = &lanes->items[i];
        *lane = (sf_lane){.words = &lanes->words[i], .oldest = -1, .newest = -1};
        lane->target.priority = sf_plan_group_of(plan, i)->priority;
        int priority =
            (int)sf_max(card->least_priority - lane->target.priority, card->greatest_priority);
        // A stream's first use sets it up.
        if (!SF_CU(error, cuStreamCreateWithPriority, &lane->target.stream, CU_STREAM_NON_BLOCKING,
                   priority) ||
            !sf_lane_mark(lane, error))
            return false;
    }
    return true;
}

static bool create_events(sf_lanes *lanes, sf_error *error) {
    lanes->events = calloc(EVENTS, sizeof *lanes->events);
    if (!lanes->events) return sf_no_memory(error);
    for (; lanes->event_count < EVENTS; lanes->idle_events = ++lanes->event_count)
        if (!SF_CU(error, cuEventCreate, &lanes->events[lanes->event_count],
                   CU_EVENT_DISABLE_TIMING))
            return false;
    return true;
}

bool sf_lanes_open(sf_lanes *lanes, const sf_plan *plan, const sf_cuda_card *card, int signal,
                   sf_error *error) {
    size_t count = (size_t)sf_plan_stream_count(plan);
    lanes->signal = signal;
    lanes->items = calloc(count, sizeof *lanes->items);
    lanes->busy = calloc(count, sizeof *lanes->busy);
    if (!lanes->items || !lanes->busy) return sf_no_memory(error);
    lanes->count = (int32_t)count;
    return (lanes->words = sf_cuda_pin(count * sizeof *lanes->words, error)) &&
           sf_cuda_allocate(&lanes->counters, count * sizeof(uint32_t), error) &&
           create_streams(lanes, plan, card, error) &&
           (signal != SF_SIGNAL_EVENT || create_events(lanes, error));
}

bool sf_lane_mark(sf_lane *lane, sf_error *error) {
    return SF_CU(error, cuStreamWriteValue32, lane->target.stream,
                 sf_cuda_address(&lane->words->reached), ++lane->mark, 0);
}

sf_own_signal sf_lanes_lend_mark(sf_lanes *lanes, sf_lane *lane) {
    return (sf_own_signal){sf_cuda_address(&lane->words->reached),
                           lanes->counters + (size_t)(lane - lanes->items) * sizeof(uint32_t),
                           ++lane->mark};
}

bool sf_lanes_watch(sf_lanes *lanes, sf_lane *lane, int32_t ticket, int64_t estimate_ns,
                    uint32_t mark, sf_error *error) {
    if (!SF_RESERVE(lanes->flights, lanes->flight_capacity, ticket + 1) ||
        !SF_RESERVE(lanes->completed, lanes->completed_capacity, lanes->flight_count + 1))
        return sf_no_memory(error);
    lanes->flights[ticket] = (flight){.next = -1, .mark = mark, .estimate_ns = estimate_ns};
    if (lane->oldest < 0) {
        lane->oldest = ticket;
        lanes->busy[lanes->busy_count++] = lane;
    } else {
        lanes->flights[lane->newest].next = ticket;
    }
    lane->newest = ticket;
    lanes->flight_count++;
    lanes->flight_ns += estimate_ns;
    return true;
}

static void pass_mark(void *words) {
    atomic_fetch_add(&((sf_lane_words *)words)->reached, 1);
}

bool sf_lanes_signal(sf_lanes *lanes, sf_lane *lane, int32_t ticket, int64_t estimate_ns,
                     sf_error *error) {
    if (!sf_lanes_watch(lanes, lane, ticket, estimate_ns, lane->mark + 1, error)) return false;
    if (lanes->idle_events > 0) {
        CUevent event = lanes->flights[ticket].event = lanes->events[--lanes->idle_events];
        lanes->events[lanes->idle_events] = NULL;
        return SF_CU(error, cuEventRecord, event, lane->target.stream);
    }
    if (lanes->signal != SF_SIGNAL_CALLBACK) return sf_lane_mark(lane, error);
    lane->mark++;
    return SF_CU(error, cuLaunchHostFunc, lane->target.stream, pass_mark, lane->words);
}

static CUresult state_of(const sf_lane *lane, const flight *one) {
    if (one->event) return sf_cuda.cuEventQuery(one->event);
    uint32_t reached = atomic_load_explicit(&lane->words->reached, memory_order_acquire);
    return (int32_t)(reached - one->mark) >= 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static bool poll_lane(sf_lanes *lanes, sf_lane *lane, int32_t *count, sf_error *error) {
    while (lane->oldest >= 0) {
        const flight *one = &lanes->flights[lane->oldest];
        CUresult state = state_of(lane, one);
        if (state == CUDA_ERROR_NOT_READY) break;
        if (!sf_cuda_check(state, "cuEventQuery", error)) return false;
        if (one->event) lanes->events[lanes->idle_events++] = one->event;
        lanes->completed[(*count)++] = lane->oldest;
        lanes->flight_count--;
        lanes->flight_ns -= one->estimate_ns;
        lane->oldest = one->next;
    }
    return true;
}

bool sf_lanes_poll(sf_lanes *lanes, int32_t *count, sf_error *error) {
    *count = 0;
    for (int32_t i = lanes->busy_count; i-- > 0;) {
        if (!poll_lane(lanes, lanes->busy[i], count, error)) return false;
        if (lanes->busy[i]->oldest < 0) lanes->busy[i] = lanes->busy[--lanes->busy_count];
    }
    return true;
}

bool sf_lanes_query(const sf_lanes *lanes, bool *idle, sf_error *error) {
    CUresult state = CUDA_SUCCESS;
    for (int32_t i = 0; state == CUDA_SUCCESS && i < lanes->count; i++)
        if (lanes->items[i].target.stream)
            state = sf_cuda.cuStreamQuery(lanes->items[i].target.stream);
    *idle = state == CUDA_SUCCESS;
    return state == CUDA_ERROR_NOT_READY || sf_cuda_check(state, "cuStreamQuery", error);
}

void sf_lanes_close(sf_lanes *lanes) {
    for (int32_t i = 0; i < lanes->busy_count; i++)
        for (int32_t at = lanes->busy[i]->oldest; at >= 0; at = lanes->flights[at].next)
            if (lanes->flights[at].event) sf_cuda.cuEventDestroy(lanes->flights[at].event);
    for (int32_t i = 0; i < lanes->idle_events; i++) sf_cuda.cuEventDestroy(lanes->events[i]);
    for (int32_t i = 0; i < lanes->count; i++)
        if (lanes->items[i].target.stream) sf_cuda.cuStreamDestroy(lanes->items[i].target.stream);
    sf_cuda_unpin(lanes->words);
    sf_cuda_free(lanes->counters);
    free(lanes->items);
    free(lanes->busy);
    free(lanes->flights);
    free(lanes->completed);
    free(lanes->events);
    *lanes = (sf_lanes){0};
}
