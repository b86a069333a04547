#include "gpu_backend/cuda/streams.h"

#include "base/array.h"
#include "gpu_backend/gpu.h"

#include <stdlib.h>

// A slice launched while they are all in use signals through its stream's flag.
enum { EVENTS = 4096 };

typedef struct sf_flight {
    int32_t next; // on its stream, or -1
    uint32_t mark;
    CUevent event; // if set, it tells instead of the mark
    int64_t estimate_ns;
} flight;

// Their order does not matter: the driver gives a stream a free hardware queue as it gets work.
static bool create_streams(sf_gpu_streams *streams, const sf_plan *plan, const sf_cuda_card *card,
                           sf_error *error) {
    for (int32_t i = 0; i < streams->count; i++) {
        const sf_stream_group *group = sf_plan_group_of(plan, i);
        sf_gpu_stream *stream = &streams->items[i];
        *stream = (sf_gpu_stream){{NULL, group->priority, group->partition},
                                  &streams->words[i],
                                  .oldest = -1,
                                  .newest = -1};
        int priority = (int)sf_max(card->least_priority - group->priority, card->greatest_priority);
        // A stream's first use sets it up.
        if (!sf_green_create_stream(sf_greens_at(&streams->greens, group->partition), priority,
                                    &stream->target.handle, error) ||
            !sf_gpu_stream_mark(stream, error))
            return false;
    }
    return true;
}

static bool create_events(sf_gpu_streams *streams, sf_error *error) {
    streams->events = calloc(EVENTS, sizeof *streams->events);
    if (!streams->events) return sf_no_memory(error);
    for (; streams->event_count < EVENTS; streams->idle_events = ++streams->event_count)
        if (!SF_CU(error, cuEventCreate, &streams->events[streams->event_count],
                   CU_EVENT_DISABLE_TIMING))
            return false;
    return true;
}

bool sf_gpu_streams_open(sf_gpu_streams *streams, const sf_plan *plan, const sf_cuda_card *card,
                         int signal, sf_error *error) {
    size_t count = (size_t)sf_plan_stream_count(plan);
    streams->signal = signal;
    streams->items = calloc(count, sizeof *streams->items);
    streams->busy = calloc(count, sizeof *streams->busy);
    if (!streams->items || !streams->busy) return sf_no_memory(error);
    streams->count = (int32_t)count;
    return (streams->words = sf_cuda_pin(count * sizeof *streams->words, error)) &&
           sf_cuda_allocate(&streams->counters, count * sizeof(uint32_t), error) &&
           sf_greens_open(&streams->greens, plan->partitions, plan->partition_count, error) &&
           create_streams(streams, plan, card, error) &&
           (signal != SF_SIGNAL_EVENT || create_events(streams, error));
}

bool sf_gpu_stream_mark(sf_gpu_stream *stream, sf_error *error) {
    return SF_CU(error, cuStreamWriteValue32, stream->target.handle,
                 sf_cuda_address(&stream->words->reached), ++stream->mark, 0);
}

bool sf_gpu_streams_flush(sf_gpu_streams *streams, sf_gpu_stream *stream, sf_error *error) {
    const flight *last = stream->oldest < 0 ? NULL : &streams->flights[stream->newest];
    bool waits_for_next_mark = last && !last->event && last->mark == stream->mark + 1;
    return !waits_for_next_mark || sf_gpu_stream_mark(stream, error);
}

sf_own_signal sf_gpu_streams_lend_mark(sf_gpu_streams *streams, sf_gpu_stream *stream) {
    return (sf_own_signal){sf_cuda_address(&stream->words->reached),
                           streams->counters + (size_t)(stream - streams->items) * sizeof(uint32_t),
                           ++stream->mark};
}

bool sf_gpu_streams_watch(sf_gpu_streams *streams, sf_gpu_stream *stream, int32_t ticket,
                          int64_t estimate_ns, uint32_t mark, sf_error *error) {
    if (!SF_RESERVE(streams->flights, streams->flight_capacity, ticket + 1) ||
        !SF_RESERVE(streams->completed, streams->completed_capacity, streams->flight_count + 1))
        return sf_no_memory(error);
    streams->flights[ticket] = (flight){.next = -1, .mark = mark, .estimate_ns = estimate_ns};
    if (stream->oldest < 0) {
        stream->oldest = ticket;
        streams->busy[streams->busy_count++] = stream;
    } else {
        streams->flights[stream->newest].next = ticket;
    }
    stream->newest = ticket;
    streams->flight_count++;
    streams->flight_ns += estimate_ns;
    return true;
}

static void pass_mark(void *words) {
    atomic_fetch_add(&((sf_gpu_stream_words *)words)->reached, 1);
}

bool sf_gpu_streams_signal(sf_gpu_streams *streams, sf_gpu_stream *stream, int32_t ticket,
                           int64_t estimate_ns, sf_error *error) {
    if (!sf_gpu_streams_watch(streams, stream, ticket, estimate_ns, stream->mark + 1, error))
        return false;
    if (streams->idle_events > 0) {
        CUevent event = streams->flights[ticket].event = streams->events[--streams->idle_events];
        streams->events[streams->idle_events] = NULL;
        return SF_CU(error, cuEventRecord, event, stream->target.handle);
    }
    if (streams->signal != SF_SIGNAL_CALLBACK) return sf_gpu_stream_mark(stream, error);
    stream->mark++;
    return SF_CU(error, cuLaunchHostFunc, stream->target.handle, pass_mark, stream->words);
}

static CUresult state_of(const sf_gpu_stream *stream, const flight *one) {
    if (one->event) return sf_cuda.cuEventQuery(one->event);
    uint32_t reached = atomic_load_explicit(&stream->words->reached, memory_order_acquire);
    return (int32_t)(reached - one->mark) >= 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static bool poll_stream(sf_gpu_streams *streams, sf_gpu_stream *stream, int32_t *count,
                        sf_error *error) {
    while (stream->oldest >= 0) {
        const flight *one = &streams->flights[stream->oldest];
        CUresult state = state_of(stream, one);
        if (state == CUDA_ERROR_NOT_READY) break;
        if (!sf_cuda_check(state, "cuEventQuery", error)) return false;
        if (one->event) streams->events[streams->idle_events++] = one->event;
        streams->completed[(*count)++] = stream->oldest;
        streams->flight_count--;
        streams->flight_ns -= one->estimate_ns;
        stream->oldest = one->next;
    }
    return true;
}

bool sf_gpu_streams_poll(sf_gpu_streams *streams, int32_t *count, sf_error *error) {
    *count = 0;
    for (int32_t i = streams->busy_count; i-- > 0;) {
        if (!poll_stream(streams, streams->busy[i], count, error)) return false;
        if (streams->busy[i]->oldest < 0) streams->busy[i] = streams->busy[--streams->busy_count];
    }
    return true;
}

bool sf_gpu_streams_query(const sf_gpu_streams *streams, bool *idle, sf_error *error) {
    CUresult state = CUDA_SUCCESS;
    for (int32_t i = 0; state == CUDA_SUCCESS && i < streams->count; i++)
        if (streams->items[i].target.handle)
            state = sf_cuda.cuStreamQuery(streams->items[i].target.handle);
    *idle = state == CUDA_SUCCESS;
    return state == CUDA_ERROR_NOT_READY || sf_cuda_check(state, "cuStreamQuery", error);
}

void sf_gpu_streams_close(sf_gpu_streams *streams) {
    for (int32_t i = 0; i < streams->busy_count; i++)
        for (int32_t at = streams->busy[i]->oldest; at >= 0; at = streams->flights[at].next)
            if (streams->flights[at].event) sf_cuda.cuEventDestroy(streams->flights[at].event);
    for (int32_t i = 0; i < streams->idle_events; i++) sf_cuda.cuEventDestroy(streams->events[i]);
    for (int32_t i = 0; i < streams->count; i++)
        if (streams->items[i].target.handle)
            sf_cuda.cuStreamDestroy(streams->items[i].target.handle);
    sf_greens_close(&streams->greens);
    sf_cuda_unpin(streams->words);
    sf_cuda_free(streams->counters);
    free(streams->items);
    free(streams->busy);
    free(streams->flights);
    free(streams->completed);
    free(streams->events);
    *streams = (sf_gpu_streams){0};
}
