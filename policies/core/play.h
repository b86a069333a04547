// Runs the dispatcher's loop with a workload's arrivals as its source of jobs.
#ifndef SF_POLICIES_CORE_PLAY_H
#define SF_POLICIES_CORE_PLAY_H

#include "policies/core/loop.h"
#include "policies/core/router.h"
#include "policies/core/share.h"

// Shared with other threads, signal handlers and processes, so the dispatcher need print nothing.
typedef struct sf_play_control {
    atomic_bool stop;              // set it to end the run with SF_ERROR_INTERRUPTED
    _Atomic int64_t finished_jobs; // counts up
    _Atomic int64_t pulse;         // see sf_dispatcher_show_pulse
} sf_play_control;

// The jobs of a run.
typedef struct sf_traffic {
    sf_arrivals *arrivals; // if it is NULL, the fleet's one GPU plays `share`
    sf_router *router;     // NULL for a fleet of one
    sf_share *share;       // with `arrivals`, it gathers its GPU's jobs; may then be NULL
    bool closed;           // some of the arrivals are a closed loop
} sf_traffic;

// `control` may be NULL. Warnings come only after the last job.
bool sf_play_fleet(sf_fleet *fleet, const sf_traffic *traffic, sf_event_sink sink,
                   sf_play_control *control, const sf_warnings *warnings, sf_error *error);

// The same for a fleet of one.
bool sf_play(sf_dispatcher *dispatcher, sf_arrivals *arrivals, sf_event_sink sink,
             sf_play_control *control, const sf_warnings *warnings, sf_error *error);

#endif
