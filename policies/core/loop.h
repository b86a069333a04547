// The one loop that drives dispatchers: it submits the jobs that are due, lets a policy decide,
// and waits for the next completion or arrival. Runs differ only in their source of jobs.
#ifndef SF_POLICIES_CORE_LOOP_H
#define SF_POLICIES_CORE_LOOP_H

#include "policies/core/fleet.h"

#include <stdatomic.h>

// Every function is given `hook.context`.
typedef struct sf_job_source {
    sf_finish_hook hook;

    // Submits the jobs that are due by the fleet's clock. It is called before each decision.
    bool (*submit_due)(void *context, sf_error *error);

    // Called when the policy has nothing to launch, and may sleep. Gives the time by which
    // `submit_due` must be called again, or SF_NEVER if no job will come until another has
    // finished. The run ends when it gives SF_NEVER and no job is open.
    int64_t (*next_ns)(void *context);

    // Optional: the dispatcher's clock has started.
    bool (*begin)(void *context, sf_error *error);

    // Optional: the run is over. `failure` says why, or is NULL if all went well. It is called
    // before the backend is finished and the jobs that are left are failed, which may take seconds.
    void (*end)(void *context, const sf_error *failure);

    const atomic_bool *stop; // set it to end the run with SF_ERROR_INTERRUPTED; may be NULL
    bool closed;             // a job that ends may bring another, sooner than `next_ns` said
} sf_job_source;

// Starts the fleet, runs the source's jobs, and finishes the fleet.
bool sf_loop_run_fleet(sf_fleet *fleet, const sf_job_source *source, sf_event_sink sink,
                       const sf_warnings *warnings, sf_error *error);

// The same for a fleet of one, whose source may submit straight to the dispatcher.
bool sf_loop_run(sf_dispatcher *dispatcher, const sf_job_source *source, sf_event_sink sink,
                 const sf_warnings *warnings, sf_error *error);

// Jobs that are known in advance.
typedef struct sf_job_list {
    const sf_arrival *jobs; // in order of arrival
    size_t count;
    bool one_at_a_time;      // each arrives as the one before it ends, whatever its `arrival_ns`
    const atomic_bool *stop; // as in sf_job_source
} sf_job_list;

// sf_loop_run with a list as its source.
bool sf_loop_run_list(sf_dispatcher *dispatcher, sf_job_list list, sf_event_sink sink,
                      const sf_warnings *warnings, sf_error *error);

#endif
