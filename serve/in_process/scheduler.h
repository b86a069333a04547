// The inside of <sofrito/scheduler.h>: an engine on a thread of its own, whose one front end is the
// program's other threads. A job lives in a slot, which goes from the free list through `submitted`
// to the dispatcher's thread, and through `finished` back to the list.
#ifndef SF_SERVE_IN_PROCESS_SCHEDULER_H
#define SF_SERVE_IN_PROCESS_SCHEDULER_H

#include "base/channel.h"
#include "serve/doorbell.h"
#include "serve/engine.h"

#include <pthread.h>
#include <sofrito/scheduler.h>

typedef struct sf_slot {
    sf_served_job served;
    int32_t model, phase_count;
    sf_phase *phases;     // freed when the job is reported
    int64_t submitted_ns; // on sf_clock_ns
    sf_completion completion;
    // Until the job is reported: twice its tag, and one more while a thread is awaiting it.
    _Atomic uint64_t claim;
    struct sf_slot *next_free;
} sf_slot;

struct sf_scheduler {
    sf_front_end front_end;
    sf_run_request request;
    sf_engine engine;
    sf_warnings warnings;

    pthread_mutex_t lock; // over `free_slots`, putting into `submitted`, and setting `stopped`
    sf_slot *slots, *free_slots;
    int32_t slot_count;
    atomic_bool stopped, abandoned;
    sf_channel submitted;
    _Atomic int64_t submissions; // counts up after each put
    sf_channel finished;         // it ends with NULL
    bool all_collected;
    _Atomic int64_t spin_from_ns; // sf_scheduler_await gives up at once until then

    pthread_t thread;
    sem_t started;
    sf_doorbell doorbell;
    atomic_bool failed;
    sf_error failure;

    // The dispatcher's.
    int64_t noted, taken;      // of the submissions
    sf_slot *next;             // peeked at, and not yet taken
    sf_settings late_warnings; // keys only, kept for sf_scheduler_close
};

// Copies a caller's struct, which starts with its size, into this library's `own` of `own_size`.
// Members that the caller lacks become 0. False if it is smaller than the `first_size` of the first
// release, or sets members that this library lacks.
bool sf_copy_sized(void *own, size_t own_size, const void *given, size_t first_size);

// The size of a struct that ended with this member.
#define SF_SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

// sf_scheduler_open, with `torch =` models running for real.
sf_scheduler *sf_scheduler_open_with(const sf_scheduler_config *config, sf_capturer capturer,
                                     sf_error *error);

// sf_scheduler_submit, which also gives the slot of a job that is admitted.
sf_admission sf_scheduler_submit_to(sf_scheduler *scheduler, const sf_submission *submission,
                                    sf_slot **slot);

// Spins for one job's outcome, which spares the two wake-ups of passing it through the collecting
// thread. It gives false, and leaves the job to be collected, if the job had ended already or does
// not end within `patience_ns` of its submission. Tags must be unique, and from 1 to below 2^63.
bool sf_scheduler_await(sf_scheduler *scheduler, sf_slot *slot, uint64_t tag, int64_t patience_ns,
                        sf_completion *completion);

// The dispatcher's thread, given the scheduler. It posts `started` once it has tried to start.
void *sf_scheduler_dispatch(void *context);

#endif
