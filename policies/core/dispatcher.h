// The dispatcher: it owns the queues, the replicas and the streams, asks the policy whose slice
// goes next, and logs what happens. One serves one run, from one thread.
#ifndef SF_POLICIES_CORE_DISPATCHER_H
#define SF_POLICIES_CORE_DISPATCHER_H

#include "policies/core/backend.h"
#include "policies/load/spec.h"
#include "workloads/arrivals.h"

typedef struct sf_dispatcher sf_dispatcher;

// The error of a policy that does one of these holds these words.
#define SF_STALLED "stalled: it leaves"
#define SF_WAKES_WITHOUT_END "wakes without end"

// All of it outlives the dispatcher.
typedef struct sf_dispatcher_config {
    const sf_model *models;
    int32_t model_count;
    const sf_device *device;
    const sf_spec *spec;
    sf_backend *backend;
    sf_log_scope scope;
    const sf_partition *partitions;
    int32_t partition_count;
} sf_dispatcher_config;

// Cuts the profiles, starts the policy and prepares the backend.
sf_dispatcher *sf_dispatcher_open(const sf_dispatcher_config *config, sf_error *error);

// Told of each job's outcome. It must not call the dispatcher.
typedef struct sf_finish_hook {
    void (*finished)(void *context, const sf_job_row *job, void *cookie);
    void *context;
    // Optional: a job's last slice is launched, and its slices in flight are estimated to end then.
    void (*ending)(void *context, int64_t due_ns, void *cookie);
    // Optional: a job has joined its first batch.
    void (*started)(void *context, void *cookie);
} sf_finish_hook;

// Lets another thread or process tell a policy that does not return: `pulse` changes with each
// arrival and each wait, and is 0 while the backend waits and once the run is finished.
void sf_dispatcher_show_pulse(sf_dispatcher *dispatcher, _Atomic int64_t *pulse);

// For a fleet, whose batches are numbered as one series, and whose jobs come with their numbers.
void sf_dispatcher_number_with(sf_dispatcher *dispatcher, sf_dispatcher *first);
void sf_dispatcher_number_next(sf_dispatcher *dispatcher, int64_t job);

// Starts the backend's clock. Then submit the jobs that are due, decide, wait, and repeat.
bool sf_dispatcher_start(sf_dispatcher *dispatcher, sf_event_sink sink, sf_finish_hook hook,
                         sf_error *error);

// Queues a job. Jobs are numbered from 0 as they come. `payload` goes to the backend, and
// `cookie` comes back to the hook; either may be NULL. SF_ERROR_INPUT refuses only this job. A job
// that can never fit in its model's KV pool is rejected, and the hook is told before this returns.
bool sf_dispatcher_submit(sf_dispatcher *dispatcher, const sf_arrival *arrival, void *payload,
                          void *cookie, sf_error *error);

// Whether a job of the model could take these steps. Any thread may ask.
bool sf_dispatcher_check_phases(const sf_dispatcher *dispatcher, int32_t model_index,
                                const sf_phase *phases, int32_t count, sf_error *error);

// Numbers a job that a full queue turns away, and logs it. Neither the policy nor the hook is told.
bool sf_dispatcher_reject(sf_dispatcher *dispatcher, const sf_arrival *arrival, sf_error *error);

// Drops each job that has stages left and whose cookie `is_unwanted`; the rest of its batch goes
// on. It looks at every open job.
bool sf_dispatcher_withdraw(sf_dispatcher *dispatcher, bool (*is_unwanted)(const void *cookie),
                            sf_error *error);

// Launches one slice or drops one job, if the policy wants to; `acted` says whether it did.
bool sf_dispatcher_decide(sf_dispatcher *dispatcher, bool *acted, sf_error *error);

// Takes in completions and wake-ups, waiting for one until `until_ns` at most: the next arrival,
// or 0 not to wait. With SF_NEVER, a policy that leaves work waiting on an idle GPU is an error.
bool sf_dispatcher_wait(sf_dispatcher *dispatcher, int64_t until_ns, sf_error *error);

// When the policy's next wake-up is due, or a wait for a full batch ends; SF_NEVER if neither.
int64_t sf_dispatcher_timer_ns(const sf_dispatcher *dispatcher);

// No wait will bring news before this time. Only a simulated backend can tell.
int64_t sf_dispatcher_next_ns(const sf_dispatcher *dispatcher);

// How much of the job's prompt is in its model's prefix cache; 0 unless that is a token model.
int64_t sf_dispatcher_cached_tokens(const sf_dispatcher *dispatcher, const sf_arrival *arrival);

// The time at which the last wait ended.
int64_t sf_dispatcher_now_ns(const sf_dispatcher *dispatcher);

// Whether the backend's clock is the wall's.
bool sf_dispatcher_is_live(const sf_dispatcher *dispatcher);

// Jobs that have no outcome yet.
int64_t sf_dispatcher_open_jobs(const sf_dispatcher *dispatcher);

int32_t sf_dispatcher_slices_in_flight(const sf_dispatcher *dispatcher);

// The part of a token model's steps so far that were far outside the samples of its costs.
double sf_dispatcher_part_far_outside(const sf_dispatcher *dispatcher, int32_t model);

// Asks for every open job's rank again. Gives a job whose cached rank is out of date, or SF_ABSENT.
// For checking a policy: it takes time in proportion to the jobs, and `rank` may have side effects.
int64_t sf_dispatcher_find_stale_rank(sf_dispatcher *dispatcher);

// Ends a started run: finishes the backend, then fails the jobs that are left.
bool sf_dispatcher_finish(sf_dispatcher *dispatcher, const sf_warnings *warnings, sf_error *error);

void sf_dispatcher_close(sf_dispatcher *dispatcher);

#endif
