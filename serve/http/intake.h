// The HTTP front end's part on the dispatcher's thread. It takes requests that are ready to run,
// and wakes each one's thread when its last job ends. It neither parses, allocates nor locks.
#ifndef SF_SERVE_HTTP_INTAKE_H
#define SF_SERVE_HTTP_INTAKE_H

#include "serve/doorbell.h"
#include "serve/front_end.h"

typedef struct sf_http_job {
    sf_served_job served; // its payload is the submitter's to fill in
    struct sf_http_submission *submission;
} sf_http_job;

// One request's jobs. They succeed or fail together: once one fails, the others are withdrawn.
typedef struct sf_http_submission {
    int32_t model;
    const sf_phase *phases;
    int32_t phase_count;
    sf_http_job *jobs;
    int32_t job_count;

    // Set when it has run: the outcome of the first job that was not done, if there is one.
    sf_outcome outcome;
    bool expired, hung_up;

    // The intake's own.
    struct sf_http_submission *next;
    int64_t submitted_ns;
    int32_t taken;
    _Atomic int32_t open;
    int wakes_submitter; // an eventfd
} sf_http_submission;

typedef struct sf_http_intake {
    sf_front_end front_end;
    _Atomic(sf_http_submission *) newest; // of those that have come since the last look
    sf_http_submission *noted;            // oldest first
    sf_doorbell doorbell;
    atomic_bool stopping; // no new job will run
    sf_error failure;     // why the engine ended, for a submission that has failed
} sf_http_intake;

// It must not move. Free it after a failure too.
bool sf_http_intake_init(sf_http_intake *intake, sf_error *error);

// From any thread but the dispatcher's: submits the jobs, and sleeps until all have ended. They are
// withdrawn if the peer of `socket` hangs up, or if one has not started after `timeout_ns`.
bool sf_http_intake_run(sf_http_intake *intake, sf_http_submission *submission, int socket,
                        int64_t timeout_ns, sf_error *error);

// Takes an intake that is all zeros too.
void sf_http_intake_free(sf_http_intake *intake);

#endif
