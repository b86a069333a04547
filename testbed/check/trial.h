// One simulated run of a policy under watch, for sf_check_policy.
#ifndef SF_TESTBED_CHECK_TRIAL_H
#define SF_TESTBED_CHECK_TRIAL_H

#include "policies/core/play.h"

typedef struct sf_policy_trial {
    int64_t turns; // of the dispatcher's loop
    uint64_t rows_hash;
    int64_t decisions, deciding_ns; // slices and drops, and the host's time outside the simulator
    int64_t jobs, dropped_jobs;
    int64_t stale_job;                 // the first whose cached rank was out of date, or SF_ABSENT
    int64_t starved_job, overtaken_by; // the worst, or SF_ABSENT
    int32_t starved_model;
} sf_policy_trial;

// With `audit`, it asks for every rank again at every turn, which spoils the timing. `pulse` rises
// as the trial starts and at each turn, so that another process can tell a hook that does not
// return.
bool sf_try_policy(const sf_spec *spec, const sf_workload *workload, const sf_device *device,
                   bool audit, _Atomic int64_t *pulse, sf_policy_trial *trial, sf_error *error);

#endif
