// Schedules a program's own jobs, with the dispatcher and the policies of `sofrito run`.
// Link with libsofrito. Any thread submits jobs, one thread at a time collects their outcomes, and
// a thread of the scheduler's own dispatches: it spins while there are jobs, and else sleeps.
//
// A struct that starts with its `size` is accepted at the size that any release gave it. One from a
// later release is accepted too, while its new members are 0. The other structs never change.
#ifndef SOFRITO_SCHEDULER_H
#define SOFRITO_SCHEDULER_H

#include <sofrito/error.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct sf_scheduler sf_scheduler;

// Only `size` and `workload` are needed: a member that is 0 or NULL takes its default.
typedef struct sf_scheduler_config {
    uint32_t size;           // sizeof(sf_scheduler_config)
    int32_t queue_size;      // the most jobs submitted and not yet collected; 4096
    const char *workload;    // a file or a shipped example; its arrivals are not used
    const char *policy;      // a SPEC; srpt
    const char *backend;     // gpu, or sim, which keeps pace with the wall clock
    const char *const *keys; // KEY=VALUE as for `--set`, ending with NULL
    const char *database;    // where to log the run; nowhere
    const char *experiment;  // its name there; the next number
    const char *log;         // jobs, slices, kernels or blocks; jobs
    sf_warnings warnings;    // called only from sf_scheduler_open and sf_scheduler_close
} sf_scheduler_config;

// One job's size and count for a step that its model's `steps` names. -1 takes the typical one.
typedef struct sf_step_choice {
    const char *name;
    int64_t size, count;
} sf_step_choice;

// `inputs` and `outputs`, and the memory that they point to, stay valid until the job is collected.
typedef struct sf_submission {
    uint32_t size;                 // sizeof(sf_submission)
    int32_t model;                 // from sf_scheduler_model
    const void *const *inputs;     // on the GPU or pinned, one for each of the model's; or NULL
    void *const *outputs;          // likewise
    void *ready;                   // a recorded CUDA event that the job waits for, or NULL
    uint64_t tag;                  // comes back with the outcome
    const sf_step_choice *choices; // copied; steps without one are as in a typical job
    int32_t choice_count;
} sf_submission;

typedef enum sf_admission {
    SF_ADMITTED,
    SF_QUEUE_FULL,     // collect some outcomes, and try again
    SF_STOPPED,        // by sf_scheduler_stop, or by a failure
    SF_BAD_SUBMISSION, // its size, model or choices are wrong, or no profile is large enough
} sf_admission;

typedef enum sf_ending {
    SF_JOB_DONE,
    SF_JOB_DROPPED,   // by the policy
    SF_JOB_FAILED,    // see sf_scheduler_failure
    SF_JOB_CANCELLED, // by sf_scheduler_cancel
} sf_ending;

typedef struct sf_completion {
    uint64_t tag;
    sf_ending ending;
    int64_t job;        // its number in the run; -1 if the scheduler failed before it got one
    int64_t latency_ns; // from its submission until the dispatcher saw its outcome
} sf_completion;

// Prepares the models and starts the run. Returns NULL and fills `error` if it cannot.
sf_scheduler *sf_scheduler_open(const sf_scheduler_config *config, sf_error *error);

// -1 if the workload has no model of that name.
int32_t sf_scheduler_model(const sf_scheduler *scheduler, const char *name);

// Never waits. Each job that is admitted is collected exactly once.
sf_admission sf_scheduler_submit(sf_scheduler *scheduler, const sf_submission *submission);

// Cancels the jobs with this tag that have not started, and gives whether there were any. Each is
// still collected, as SF_JOB_CANCELLED, and its memory stays valid until then.
bool sf_scheduler_cancel(sf_scheduler *scheduler, uint64_t tag);

// Sleeps until a job has its outcome. Returns false once the scheduler has stopped and every job
// has been collected.
bool sf_scheduler_collect(sf_scheduler *scheduler, sf_completion *completion);

// Why the scheduler failed; NULL while it has not.
const sf_error *sf_scheduler_failure(const sf_scheduler *scheduler);

// Admits no more jobs. Those already admitted run to their end, or fail if `abandon`.
// It does not wait, and is safe to repeat.
void sf_scheduler_stop(sf_scheduler *scheduler, bool abandon);

// Stops the scheduler, waits for its jobs, ends the run and frees it. No other thread may be using
// it. Gives false if the run failed.
bool sf_scheduler_close(sf_scheduler *scheduler, sf_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
