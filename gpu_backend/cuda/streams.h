// A run's CUDA streams, the slices in flight on them, and the signals that those are complete.
#ifndef SF_GPU_BACKEND_CUDA_STREAMS_H
#define SF_GPU_BACKEND_CUDA_STREAMS_H

#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/kernel_args.h"
#include "gpu_backend/cuda/slice.h"

#include <stdatomic.h>

// Pinned, and a cache line for each lane. Both words only count up, and wrap.
typedef struct sf_lane_words {
    _Alignas(64) _Atomic uint32_t reached; // the last mark that the stream has passed
    _Atomic uint32_t released;             // the last mark whose work may start
} sf_lane_words;

typedef struct sf_lane {
    sf_target target;
    sf_lane_words *words;
    uint32_t mark;          // the last one enqueued
    int32_t oldest, newest; // tickets in flight, or -1
} sf_lane;

// Start from {0}, and close it after a failure too.
typedef struct sf_lanes {
    int signal;
    sf_lane *items; // by the plan's stream
    int32_t count;
    sf_lane_words *words;
    CUdeviceptr counters; // by lane: see sf_own_signal
    sf_lane **busy;       // those with slices in flight
    int32_t busy_count;
    struct sf_flight *flights; // by ticket
    int32_t *completed;
    size_t flight_capacity, completed_capacity;
    int32_t flight_count;
    int64_t flight_ns; // the estimated time of all the slices in flight
    CUevent *events;   // those from `idle_events` on are in use
    int32_t event_count, idle_events;
} sf_lanes;

bool sf_lanes_open(sf_lanes *lanes, const sf_plan *plan, const sf_cuda_card *card, int signal,
                   sf_error *error);

// Has the lane pass a new mark once its work so far is done. What that work wrote to host memory
// is visible by then.
bool sf_lane_mark(sf_lane *lane, sf_error *error);

// A new mark, for the next kernel on the lane to write.
sf_own_signal sf_lanes_lend_mark(sf_lanes *lanes, sf_lane *lane);

// Puts a ticket in flight, until the lane's work so far is done.
bool sf_lanes_signal(sf_lanes *lanes, sf_lane *lane, int32_t ticket, int64_t estimate_ns,
                     sf_error *error);

// Puts a ticket in flight, until the lane passes `mark`.
bool sf_lanes_watch(sf_lanes *lanes, sf_lane *lane, int32_t ticket, int64_t estimate_ns,
                    uint32_t mark, sf_error *error);

// Looks once. The tickets that are complete go into `lanes->completed`.
bool sf_lanes_poll(sf_lanes *lanes, int32_t *count, sf_error *error);

// Asks the driver whether all work is done. It fails after a fault on the GPU.
bool sf_lanes_query(const sf_lanes *lanes, bool *idle, sf_error *error);

void sf_lanes_close(sf_lanes *lanes);

#endif
