// Tries a policy on seeded workloads, each in a process of its own, and reports what goes wrong.
#ifndef SF_TESTBED_CHECK_CHECK_H
#define SF_TESTBED_CHECK_CHECK_H

#include "devices/device.h"

typedef enum sf_fault {
    SF_FAULT_CRASH,
    SF_FAULT_ENDLESS_LOOP,
    SF_FAULT_ENDLESS_WAKE_UPS,
    SF_FAULT_STALL,
    SF_FAULT_INVALID_CHOICE,
    SF_FAULT_STALE_RANK,
    SF_FAULT_NON_DETERMINISM,
    SF_FAULT_STARVATION, // only a warning: some policies starve jobs by design
    SF_FAULT_COUNT,
} sf_fault;

// The first sighting of a fault.
typedef struct sf_finding {
    bool found;
    int64_t seed;
    char workload[4096]; // its path
    char detail[1024];
} sf_finding;

typedef struct sf_policy_report {
    sf_finding findings[SF_FAULT_COUNT];
    int64_t runs, finished_runs;
    int64_t jobs, dropped_jobs, decisions;
    double ns_per_decision; // the policy's and the dispatcher's together; NAN if no run finished
} sf_policy_report;

typedef struct sf_check_request {
    const char *spec;
    const char *workload; // in place of the shipped ones; or NULL
    int64_t seeds;
} sf_check_request;

// A faulty policy is a result, not an error. Checking ends early at an endless loop.
bool sf_check_policy(const sf_check_request *request, const sf_device *device,
                     sf_policy_report *report, sf_error *error);

#endif
