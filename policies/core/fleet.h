// GPUs on one clock, each with its own dispatcher. The loop gives each turn to the GPU that is
// furthest behind, and no GPU waits past the next arrival, so the router sees them all as they are
// at that instant. One GPU on its own is a fleet of one.
#ifndef SF_POLICIES_CORE_FLEET_H
#define SF_POLICIES_CORE_FLEET_H

#include "base/array.h"
#include "base/heap.h"
#include "policies/core/dispatcher.h"

// The caller fills the first four members, and zeroes the rest.
typedef struct sf_fleet_gpu {
    sf_dispatcher *dispatcher;
    int32_t index; // in the workload's fleet
    // From the workload's models to the dispatcher's, with SF_ABSENT for one that it lacks, and
    // back. Both are NULL if they are the same.
    const int32_t *own_models, *workload_models;

    struct sf_fleet *fleet;
    int64_t open_jobs;
    bool asleep; // nothing has happened on it since its policy last had nothing to launch
    sf_heap_node turn;
} sf_fleet_gpu;

// The caller fills the first two members, and zeroes the rest. It must not move once started.
typedef struct sf_fleet {
    sf_fleet_gpu *gpus;
    int32_t count;

    int32_t started;
    sf_event_sink sink;
    sf_finish_hook hook;
    sf_heap turns; // by the time of each GPU's next
    int64_t open_jobs;
    int64_t next_arrival_ns; // no job arrives before it
} sf_fleet;

// Events and finished jobs carry their GPU's index, and the workload's number for their model.
// Call sf_fleet_finish after a failure too.
bool sf_fleet_start(sf_fleet *fleet, sf_event_sink sink, sf_finish_hook hook, sf_error *error);

// The GPU whose turn it is.
static inline sf_fleet_gpu *sf_fleet_next(const sf_fleet *fleet) {
    return fleet->count == 1 ? fleet->gpus
                             : SF_OWNER(fleet->turns.entries->node, sf_fleet_gpu, turn);
}

// The time up to which every GPU has seen all that happens on it.
int64_t sf_fleet_now_ns(const sf_fleet *fleet);

int64_t sf_fleet_open_jobs(const sf_fleet *fleet);

// Gives a GPU a job that is due by sf_fleet_now_ns. Numbers rise, and need not be consecutive.
bool sf_fleet_submit(sf_fleet_gpu *gpu, int64_t number, sf_arrival arrival, sf_error *error);

// Ends the GPU's turn, as sf_dispatcher_wait does. If `closed`, a job that ends may bring another.
bool sf_fleet_wait(sf_fleet_gpu *gpu, int64_t until_ns, bool closed, sf_error *error);

// The tokens of the job's prompt that the GPU has in its prefix cache.
int64_t sf_fleet_cached_tokens(const sf_fleet_gpu *gpu, sf_arrival arrival);

// Finishes every dispatcher that was started.
bool sf_fleet_finish(sf_fleet *fleet, const sf_warnings *warnings, sf_error *error);

#endif
