// A run's CUDA streams, the slices in flight on them, and the signals that those are complete.
#ifndef SF_GPU_BACKEND_CUDA_STREAMS_H
#define SF_GPU_BACKEND_CUDA_STREAMS_H

#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/kernel_args.h"
#include "gpu_backend/cuda/slice.h"

#include <stdatomic.h>

// Pinned, and a cache line for each stream. Both words only count up, and wrap.
typedef struct sf_gpu_stream_words {
    _Alignas(64) _Atomic uint32_t reached; // the last mark that the stream has passed
    _Atomic uint32_t released;             // the last mark whose work may start
} sf_gpu_stream_words;

typedef struct sf_gpu_stream {
    sf_target target;
    sf_gpu_stream_words *words;
    uint32_t mark;          // the last one enqueued
    int32_t oldest, newest; // tickets in flight, or -1
} sf_gpu_stream;

// Start from {0}, and close it after a failure too.
typedef struct sf_gpu_streams {
    int signal;
    sf_greens greens;     // the plan's partitions
    sf_gpu_stream *items; // by the plan's stream
    int32_t count;
    sf_gpu_stream_words *words;
    CUdeviceptr counters; // by stream: see sf_own_signal
    sf_gpu_stream **busy; // those with slices in flight
    int32_t busy_count;
    struct sf_flight *flights; // by ticket
    int32_t *completed;
    size_t flight_capacity, completed_capacity;
    int32_t flight_count;
    int64_t flight_ns; // the estimated time of all the slices in flight
    CUevent *events;   // those from `idle_events` on are in use
    int32_t event_count, idle_events;
} sf_gpu_streams;

bool sf_gpu_streams_open(sf_gpu_streams *streams, const sf_plan *plan, const sf_cuda_card *card,
                         int signal, sf_error *error);

// Has the stream pass a new mark once its work so far is done. What that work wrote to host memory
// is visible by then.
bool sf_gpu_stream_mark(sf_gpu_stream *stream, sf_error *error);

// Gives a mark to the slices in flight that would wait for a later slice's.
bool sf_gpu_streams_flush(sf_gpu_streams *streams, sf_gpu_stream *stream, sf_error *error);

// A new mark, for the next kernel on the stream to write.
sf_own_signal sf_gpu_streams_lend_mark(sf_gpu_streams *streams, sf_gpu_stream *stream);

// Puts a ticket in flight, until the stream's work so far is done.
bool sf_gpu_streams_signal(sf_gpu_streams *streams, sf_gpu_stream *stream, int32_t ticket,
                           int64_t estimate_ns, sf_error *error);

// Puts a ticket in flight, until the stream passes `mark`.
bool sf_gpu_streams_watch(sf_gpu_streams *streams, sf_gpu_stream *stream, int32_t ticket,
                          int64_t estimate_ns, uint32_t mark, sf_error *error);

// Looks once. The tickets that are complete go into `streams->completed`.
bool sf_gpu_streams_poll(sf_gpu_streams *streams, int32_t *count, sf_error *error);

// Asks the driver whether all work is done. It fails after a fault on the GPU.
bool sf_gpu_streams_query(const sf_gpu_streams *streams, bool *idle, sf_error *error);

void sf_gpu_streams_close(sf_gpu_streams *streams);

#endif
