// The inside of <sofrito/scheduler.h>. A job lives in a slot, which goes from the free list through
// `submitted` to the dispatcher's thread, and through `finished` back to the list.
#ifndef SF_SERVE_SCHEDULER_H
#define SF_SERVE_SCHEDULER_H

#include "base/channel.h"
#include "testbed/run/run.h"

#include <pthread.h>
#include <sofrito/scheduler.h>

typedef struct sf_slot {
    sf_gpu_payload payload;
    int32_t model, phase_count;
    sf_phase *phases;     // freed when the job is reported
    int64_t submitted_ns; // on sf_clock_ns
    bool reported;
    sf_completion completion;
    struct sf_slot *next_free;
} sf_slot;

struct sf_scheduler {
    sf_run_request request;
    sf_inputs inputs;
    sf_setup setup;
    sf_runtime *runtime;
    sf_run run; // it has no log if there is no database
    char *experiment;
    sf_warnings warnings;

    pthread_mutex_t lock; // over the next two, and putting into `submitted`
    sf_slot *free_slots;
    bool stopped;

    sf_slot *slots;
    sf_channel submitted, finished; // each ends with NULL
    bool all_collected;

    pthread_t thread;
    sem_t started;
    atomic_bool abandoned, failed;
    sf_error failure;
    sf_settings late_warnings; // keys only: the thread's, kept for sf_scheduler_close
};

// sf_scheduler_open, with `torch =` models running for real.
sf_scheduler *sf_scheduler_open_with(const sf_scheduler_config *config, sf_capturer capturer,
                                     sf_error *error);

// The dispatcher's thread, given the scheduler. It posts `started` once it has tried to start.
void *sf_scheduler_dispatch(void *context);

#endif
