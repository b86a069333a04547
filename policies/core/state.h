// The dispatcher's own records, shared by its files. Each file calls only those above it here:
//   position.c     a batch's way through its steps
//   eligibility.c  which jobs the policy may choose
//   batches.c      forms and dissolves batches
//   token_batches.c  the same for a token model, one step at a time
//   jobs.c         a job's way from its arrival to its outcome
//   slices.c       launches slices, and takes in their completions
//   dispatcher.c   decides and waits
// setup.c builds the records, and host.c answers the policy.
#ifndef SF_POLICIES_CORE_STATE_H
#define SF_POLICIES_CORE_STATE_H

#include "policies/core/cutting.h"
#include "policies/core/dispatcher.h"
#include "policies/core/numbers.h"
#include "policies/core/queues.h"
#include "policies/core/sequences.h"
#include "policies/load/spec_private.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

// An overloaded run holds a million of these, so what only a started job needs is in its batch.
typedef struct job_record {
    sf_job view;
    sf_queued queued;
    TAILQ_ENTRY(job_record) link; // among its model's waiting or started jobs, or the spare records

    struct batch_record *batch; // NULL while it waits, and between a token model's steps
    sf_sequence *sequence;      // NULL unless its model is a token model
    sf_phase *phases;           // the last first; NULL in a model without `steps`
    int8_t phase_count;
    bool started;
    bool has_work; // stages are left to dispatch
    bool dropped;
    int32_t row; // in its batch
    int64_t source_row;
    // Its model's `shortage_ns` at its first dispatch, less that at its arrival.
    int64_t replica_wait_ns;
    int64_t word;
    void *payload, *cookie;
} job_record;

TAILQ_HEAD(job_list, job_record);

// The next slice: a cut of a program, after `steps_in_phase` steps of the last of `phases`.
typedef struct sf_position {
    int32_t program, cut, steps_in_phase;
    int32_t phase_count;
    const sf_phase *phases;
    int64_t step;
    int64_t remaining_ns, remaining_sm_ns;
    int64_t unstretched_ns; // what the profile gives for remaining_ns; 0 if it is not stretched
} sf_position;

typedef struct batch_row {
    job_record *job; // NULL once it has its outcome
    int64_t sm_ns;   // its share so far
    // Of its job's steps after the batch; 0 if the job ends with it.
    int64_t later_ns, later_sm_ns;
} batch_row;

// There is one record for each replica, which its batches use in turn.
typedef struct batch_record {
    int64_t id, first_job;
    int32_t model, replica;
    sf_position position;
    job_record *leader; // the job that stands for it in the queues

    int32_t slices_in_flight;
    sf_heap_node in_slots;
    int32_t stream_group, stream; // while it has any; the stream counts within its group
    bool held;                    // it gets no slices until those in flight have completed
    bool launched;                // all its slices are
    bool ends_quietly;            // the last of them is quiet
    int64_t start_ns, first_step_ns, served_until_ns, steps_finished;

    int32_t row_count, open_jobs, jobs_with_work;
    void **payloads; // by row
    batch_row rows[];
} batch_record;

typedef struct model_record {
    sf_model_info view;
    struct job_list waiting, started; // the waiting in order of arrival
    sf_numbers replicas;
    batch_record **batches; // by replica
    size_t batch_count, batch_capacity;
    int64_t shortage_ns, counted_until_ns; // for how long, in all, no replica has been free
    int64_t depth, delay_ns;
    sf_heap_node in_delays;
    int32_t first_program;
    sf_sequences *sequences; // NULL unless it is a token model
    double token_density;
} model_record;

typedef struct slice_record {
    sf_slice view; // whole, and not one job's share
    batch_record *batch;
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
    const sf_profile_info **profile_views; // by program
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
    sf_heap delays;    // the models that wait for a full batch, by when they give up
    bool slots_closed; // during one decision: jobs without a slot are out of the running
    struct job_list spare_jobs;
    int64_t next_job, next_batch;
    sf_dispatcher *numberer; // the one of its fleet whose `next_batch` they all use

    int32_t priorities;  // each partition has a group of streams for each
    sf_numbers *streams; // by group
    sf_numbers tickets;
    slice_record *slices; // by ticket
    int32_t *flying;      // the tickets in flight
    size_t slice_capacity, flying_capacity;
    int64_t slices_over_capacity;
};

static inline job_record *job_of(const sf_job *view) {
    return SF_OWNER(view, job_record, view);
}

static inline void free_steps(job_record *job) {
    if (job->sequence) free(job->sequence->holding.named);
    if (job->sequence) free(job->sequence->text);
    free(job->sequence);
    free(job->phases);
    job->sequence = NULL;
    job->phases = NULL;
}

// A model's open jobs: the started, then the waiting.
static inline job_record *first_open_job(const sf_dispatcher *dispatcher, int32_t model) {
    const model_record *record = &dispatcher->models[model];
    return TAILQ_FIRST(TAILQ_EMPTY(&record->started) ? &record->waiting : &record->started);
}

static inline job_record *next_open_job(const sf_dispatcher *dispatcher, const job_record *job) {
    job_record *next = TAILQ_NEXT(job, link);
    return next || !job->started ? next : TAILQ_FIRST(&dispatcher->models[job->view.model].waiting);
}

static inline void beat(sf_dispatcher *dispatcher, bool policy_may_run) {
    if (dispatcher->pulse)
        atomic_store_explicit(dispatcher->pulse, policy_may_run ? ++dispatcher->beats : 0,
                              memory_order_relaxed);
}

// position.c

// Gives a new job its phases, once they are checked.
bool sf_position_plan(const sf_dispatcher *dispatcher, job_record *job, const sf_arrival *arrival,
                      sf_error *error);

// Where the job begins. `profile` counts only in a model without `steps`.
sf_position sf_position_start(const sf_dispatcher *dispatcher, const job_record *job,
                              int32_t profile);

// Has the step that starts at the position take this long, whatever its profile says.
void sf_position_stretch(sf_position *position, int64_t step_ns);

// The slice that one of the cuts of the position's program would be.
sf_slice sf_position_slice(const sf_dispatcher *dispatcher, const sf_position *position,
                           int32_t cut, const job_record *job);

// Moves past that slice. False if none is left.
bool sf_position_advance(const sf_dispatcher *dispatcher, sf_position *position,
                         const sf_slice *slice);

// eligibility.c

// Files the job in the queues as it now stands. sf_job_rerank asks the policy for its rank first.
void sf_job_requeue(sf_dispatcher *dispatcher, job_record *job);
void sf_job_rerank(sf_dispatcher *dispatcher, job_record *job);

// When the next model's wait for a full batch ends, or SF_NEVER.
int64_t sf_delays_next_ns(const sf_dispatcher *dispatcher);

// Makes eligible the models whose wait has ended.
void sf_delays_expire(sf_dispatcher *dispatcher);

// batches.c

// For how long, in all, the model has had no free replica. Call it before that can change.
int64_t sf_replica_shortage_ns(model_record *model, int64_t now_ns);

// Where the job's batch stands, or where one that it led would begin. `size` is as in sf_order.
sf_position sf_batch_position(const sf_dispatcher *dispatcher, const job_record *job, int32_t size);

// An empty batch of that model, on a free replica. NULL if memory runs out.
batch_record *sf_batch_open(sf_dispatcher *dispatcher, int32_t index);

// The first to join leads the batch.
batch_row *sf_batch_join(sf_dispatcher *dispatcher, batch_record *batch, job_record *job);

// A batch of a waiting job and its model's next best. NULL if memory runs out.
batch_record *sf_batch_form(sf_dispatcher *dispatcher, job_record *leader, sf_position position);

// The last job to leave a batch gives up its replica.
void sf_batch_leave(sf_dispatcher *dispatcher, job_record *job);

// Has the batch's quiet slices signal, since no slice follows them for now.
bool sf_batch_flush(sf_dispatcher *dispatcher, batch_record *batch, sf_error *error);

// token_batches.c

// For a job that is in no batch: sets what the policy is told of its remaining time.
void sf_token_job_estimate(const sf_dispatcher *dispatcher, job_record *job);

// The model's next step. NULL if memory runs out.
batch_record *sf_token_batch_form(sf_dispatcher *dispatcher, int32_t index);

// Its last slice has completed: gives its jobs their tokens, and logs the step.
bool sf_token_batch_end(sf_dispatcher *dispatcher, const batch_record *batch, sf_error *error);

// Of steps that the cost model has no samples near.
void sf_token_models_warn(const sf_dispatcher *dispatcher, const sf_warnings *warnings);

// jobs.c

// Leaves the job with nothing to dispatch.
void sf_job_end_work(sf_dispatcher *dispatcher, job_record *job);

// The job ends once its slices in flight have completed. The rest of its batch goes on.
bool sf_job_drop(sf_dispatcher *dispatcher, job_record *job, sf_error *error);

// Logs the outcome and frees the job, even if it returns false.
bool sf_job_finish(sf_dispatcher *dispatcher, job_record *job, sf_outcome outcome, sf_error *error);

// slices.c

// Whether the gate lets a slice with this demand go now.
bool sf_gate_admits(const sf_dispatcher *dispatcher, const sf_resources *demand);

// A batch with slices in flight stays in its group of streams.
bool sf_slice_launch(sf_dispatcher *dispatcher, batch_record *batch, int32_t cut,
                     int32_t stream_group, sf_error *error);

bool sf_slice_complete(sf_dispatcher *dispatcher, int32_t ticket, sf_error *error);

// host.c

// Fills in the functions that a policy may call.
void sf_host_connect(sf_host *host);

#endif
