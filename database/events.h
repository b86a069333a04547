// What happens in a run, as the rows of a run database. Times count from the run's start.
#ifndef SF_DATABASE_EVENTS_H
#define SF_DATABASE_EVENTS_H

#include "base/error.h"

#include <stdint.h>

// A time or index that does not apply. It is stored as NULL.
#define SF_ABSENT (-1)

// Each level includes those before it.
typedef enum sf_log_level {
    SF_LOG_JOBS,
    SF_LOG_SLICES,
    SF_LOG_KERNELS,
    SF_LOG_BLOCKS
} sf_log_level;

// Jobs are always logged. Finer rows are kept for the slices dispatched in [from_ns, until_ns).
typedef struct sf_log_scope {
    sf_log_level level;
    int64_t from_ns, until_ns;
} sf_log_scope;

typedef enum sf_outcome {
    SF_OUTCOME_DONE,
    SF_OUTCOME_DROPPED,  // by the policy, or because its client left
    SF_OUTCOME_REJECTED, // on arrival, by a full queue
    SF_OUTCOME_FAILED,   // the run ended first
} sf_outcome;

static inline const char *sf_outcome_name(sf_outcome outcome) {
    static const char *const names[] = {"done", "dropped", "rejected", "failed"};
    return names[outcome];
}

typedef struct sf_job_row {
    int64_t job;
    int32_t model;
    sf_outcome outcome;
    int64_t steps;           // finished
    int64_t arrival_ns;      // as planned
    int64_t start_ns;        // of its first dispatch, or SF_ABSENT
    int64_t first_step_ns;   // when its first step finished, or SF_ABSENT
    int64_t finish_ns;       // when it got its outcome
    int64_t deadline_ns;     // a time, not a duration; or SF_ABSENT
    int64_t source_row;      // in the arrival trace, or SF_ABSENT
    int64_t replica_wait_ns; // of its wait to start, how long its model had no free replica
    // The batch that it ran in. A job that never started has SF_ABSENT, 0, 0 and 0.
    int64_t batch;                  // counts from 0 in order of their starts
    int32_t batch_jobs, batch_size; // the size is larger if the batch was padded
    int64_t sm_ns;                  // its share of the estimated SM time of the batch's slices
    // Of a token model's job, whose `steps` are its output tokens and which is in many batches.
    int64_t prompt_tokens, cached_tokens; // the latter were found in the prefix cache
    int64_t preemptions;
    int32_t gpu_index;
} sf_job_row;

// One step of a token model. Its jobs' times between tokens are `gaps` times `gap_ns`, and its
// stalls.
typedef struct sf_step_row {
    int64_t batch;
    int32_t model, jobs;
    int64_t start_ns, finish_ns;
    int64_t prefill_tokens, prefill_context, decodes, decode_context;
    int64_t kv_tokens;    // the room of the blocks that jobs held during it
    int64_t gaps, gap_ns; // its tokens whose job had one in the step before, and the time since
    int64_t sm_ns;
    int32_t gpu_index;
} sf_step_row;

// A token whose job had none in the step before, since it had been preempted.
typedef struct sf_stall_row {
    int64_t job;
    int32_t model;
    int64_t time_ns, gap_ns;
} sf_stall_row;

typedef struct sf_slice_row {
    int64_t job, step; // the job in its batch's first row
    int64_t batch;
    int32_t profile; // among its model's
    int32_t first_stage, stages, stream, priority;
    int32_t partition;   // from 1; 0 is the whole GPU
    int64_t dispatch_ns; // the policy chose it
    int64_t finish_ns;   // the dispatcher saw it complete
} sf_slice_row;

// A stage on the GPU: copies and memsets too, where the backend can time them.
typedef struct sf_kernel_row {
    int64_t job, step;
    int32_t stage;
    int64_t start_ns, end_ns;
} sf_kernel_row;

typedef struct sf_block_row {
    int64_t job, step;
    int32_t stage, sm;
    int64_t block, start_ns, end_ns;
} sf_block_row;

// A value that the policy logs.
typedef struct sf_counter_row {
    int64_t time_ns;
    double value;
    char name[40];
    int32_t gpu_index;
} sf_counter_row;

typedef enum sf_event_kind {
    SF_EVENT_JOB,
    SF_EVENT_SLICE,
    SF_EVENT_KERNEL,
    SF_EVENT_BLOCK,
    SF_EVENT_COUNTER,
    SF_EVENT_STEP, // these two are logged at every level
    SF_EVENT_STALL,
} sf_event_kind;

typedef struct sf_event {
    sf_event_kind kind;
    union {
        sf_job_row job;
        sf_slice_row slice;
        sf_kernel_row kernel;
        sf_block_row block;
        sf_counter_row counter;
        sf_step_row step;
        sf_stall_row stall;
    };
} sf_event;

// Takes a run's events, in no promised order, from the dispatcher's thread. False ends the run.
typedef struct sf_event_sink {
    bool (*put)(void *context, const sf_event *event, sf_error *error);
    void *context;
} sf_event_sink;

// The `put` of a run that is not logged.
static inline bool sf_discard_event(void *context, const sf_event *event, sf_error *error) {
    (void)context, (void)event, (void)error;
    return true;
}

#endif
