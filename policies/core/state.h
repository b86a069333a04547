// The dispatcher's own records, shared by its files: setup.c builds them, jobs.c takes a job from
// arrival to outcome and phases.c through its steps, dispatcher.c decides and waits, and host.c
// answers the policy.
#ifndef SF_POLICIES_CORE_STATE_H
#define SF_POLICIES_CORE_STATE_H

#include "policies/core/cutting.h"
#include "policies/core/dispatcher.h"
#include "policies/core/numbers.h"
#include "policies/core/queues.h"
#include "policies/load/spec_private.h"

#include <stdatomic.h>
#include <sys/queue.h>

// An overloaded run holds a million of these, so what only a started job needs is kept apart.
typedef struct job_record {
    sf_job view;
    sf_queued queued;
    TAILQ_ENTRY(job_record) link; // among its model's open jobs, or the spare records

    // Its next slice: a cut of a program, after `steps_in_phase` steps of its phase.
    int32_t program, cut, steps_in_phase;
    int32_t phase_count; // those left, the present one included; 0 in a model without `steps`
    sf_phase *phases;    // the last first

    int32_t replica; // or SF_ABSENT
    bool has_work;   // stages are left to dispatch
    bool held;       // gets no slices until those in flight have completed
    bool dropped;
    int64_t source_row;
    int64_t
        replica_wait_ns; // its model's `shortage_ns` at its first dispatch, less that at arrival
    int64_t word;
    void *payload;
} job_record;

TAILQ_HEAD(job_list, job_record);

typedef struct job_progress {
    int64_t start_ns, first_step_ns, served_until_ns, steps_finished;
    int32_t stream; // among its priority's, while it has slices in flight
} job_progress;

typedef struct model_record {
    sf_model_info view;
    struct job_list jobs;
    sf_numbers replicas;
    job_progress *progress; // by replica
    size_t progress_capacity;
    int64_t shortage_ns, counted_until_ns; // for how long, in all, no replica has been free
    int64_t depth;
    int32_t first_program;
} model_record;

typedef struct slice_record {
    sf_slice view;
    int32_t program, stream;
    int32_t place; // in `flying`
    bool ends_step, over_capacity, logged;
} slice_record;

struct sf_dispatcher {
    sf_dispatcher_config config;
    sf_dispatch_limits limits;
    sf_event_sink sink;
    sf_finish_hook hook;

    sf_policy policy;
    void *policy_state;
    bool policy_started, ranking;
    sf_host host;
    sf_device_info device_view;
    const sf_model_info **model_views;
    sf_slice peeked;
    int64_t wake_ns, idle_wakes;
    _Atomic int64_t *pulse; // may be NULL
    int64_t beats;
    sf_error host_error; // raised by a call from the policy, which has no way to return it

    sf_plan plan;
    sf_program *programs;
    sf_cutting *cuttings; // by program
    model_record *models;

    sf_job_queues queues;
    bool slots_closed; // during one decision: jobs without a slot are out of the running
    struct job_list spare_jobs;
    int64_t next_job;

    sf_numbers *streams; // by priority
    sf_numbers tickets;
    slice_record *slices; // by ticket
    int32_t *flying;      // the tickets in flight
    size_t slice_capacity, flying_capacity;
    int64_t slices_over_capacity;
};

static inline job_record *job_of(const sf_job *view) {
    return SF_OWNER(view, job_record, view);
}

static inline void beat(sf_dispatcher *dispatcher, bool policy_may_run) {
    if (dispatcher->pulse)
        atomic_store_explicit(dispatcher->pulse, policy_may_run ? ++dispatcher->beats : 0,
                              memory_order_relaxed);
}

// The job must hold a replica.
static inline job_progress *progress_of(const sf_dispatcher *dispatcher, const job_record *job) {
    return &dispatcher->models[job->view.model].progress[job->replica];
}

// Files the job in the queues as it now stands. sf_job_rerank asks the policy for its rank first.
void sf_job_requeue(sf_dispatcher *dispatcher, job_record *job);
void sf_job_rerank(sf_dispatcher *dispatcher, job_record *job);

// False if memory runs out.
bool sf_job_take_replica(sf_dispatcher *dispatcher, job_record *job);

// Gives a new job its steps and its first estimate.
bool sf_job_plan(const sf_dispatcher *dispatcher, job_record *job, const sf_arrival *arrival,
                 sf_error *error);

// The slice that one of the cuts of the job's program would be.
sf_slice sf_job_slice(const sf_dispatcher *dispatcher, const job_record *job, int32_t cut);

// Moves the job past that slice.
void sf_job_advance(sf_dispatcher *dispatcher, job_record *job, const sf_slice *slice);

// Leaves the job with nothing to dispatch.
void sf_job_end_work(sf_dispatcher *dispatcher, job_record *job);

// Logs the outcome and frees the job, even if it returns false.
bool sf_job_finish(sf_dispatcher *dispatcher, job_record *job, sf_outcome outcome, sf_error *error);

// Fills in the functions that a policy may call.
void sf_host_connect(sf_host *host);

#endif
