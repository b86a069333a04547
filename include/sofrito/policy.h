// A scheduling policy: it decides whose slice goes next, and at which stream priority.
//
// A policy is one C file that includes this header and ends with SF_POLICY. Every hook is optional,
// and all run on the dispatcher's thread, which owns the queues. A policy is told the time and sees
// no backend, so it runs unchanged on the simulator and on a GPU. Keep what changes in `state`, not
// in globals, and read no clock: then the same seed gives the same run.
//
// Durations are estimates of time alone on the GPU, unless they are called observed. Structs that
// start with `size` grow at their end, so reach them through the pointers that you are given.
//
// Jobs run in batches, which are batches of one unless their model has a `max_batch`. Dispatching a
// job that is in no batch forms one from it and its model's next best waiting jobs. From then on
// that job stands for the batch: it alone is ranked, is given by sf_best and counts as in flight.
#ifndef SOFRITO_POLICY_H
#define SOFRITO_POLICY_H

#include <sofrito/option.h>

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Rises when this header grows. Sofrito loads policies built against its version or an older one.
#define SF_POLICY_VERSION 2

typedef struct sf_host sf_host;

// What blocks take of the SMs, summed over the GPU.
typedef struct sf_resources {
    int64_t blocks, threads, registers, shared_bytes;
} sf_resources;

typedef struct sf_device_info {
    uint32_t size;
    int32_t sms;
    int32_t top_priority; // stream priorities run from 0 up to this, the most urgent
    const char *name;
    sf_resources capacity;
    int32_t partition_count;            // they are numbered from 1, and 0 is the whole GPU
    const int32_t *partition_sms;       // by that number
    const char *const *partition_names; // likewise
} sf_device_info;

typedef struct sf_stage_info {
    uint32_t size;
    bool is_kernel; // else a copy or memset
    const char *name;
    int64_t duration_ns;
    int64_t bytes;                            // of a copy or memset
    int64_t blocks;                           // this and the rest are 0 but for a kernel
    int32_t threads, registers, shared_bytes; // per block, per thread, per block
    int32_t blocks_per_sm;                    // that an empty SM holds
    int64_t sm_ns; // its SM time: its duration, times the part of the GPU that its blocks fill
} sf_stage_info;

// One step of a model at one batch size.
typedef struct sf_profile_info {
    uint32_t size;
    int32_t batch_size;
    int64_t duration_ns, sm_ns; // of the whole batch
    int32_t stage_count;
    const sf_stage_info *const *stages;
} sf_profile_info;

typedef struct sf_model_info {
    uint32_t size;
    const char *name;
    int64_t priority;    // the workload's; higher is more important
    int64_t deadline_ns; // after arrival, or SF_NEVER
    int64_t replicas;
    double share;           // of the jobs; 0 if it has arrivals of its own
    int64_t alone_ns;       // the mean over its jobs
    int64_t open_jobs;      // arrived, with no outcome yet
    int64_t jobs_with_work; // those of them with stages left to dispatch
    void *state;            // the policy's own: `model_state_bytes`, zeroed at the start
    int64_t waiting_jobs;   // open jobs that have not started
    int64_t batches;        // under way, each on a replica
    int32_t partition;      // the workload's
    int32_t max_batch;      // its largest batch size
    int32_t profile_count;  // one for each batch size, the smallest first; or for each kind of step
    const sf_profile_info *const *profiles;
    // Its batch is formed anew for each step, from its running jobs and then its best waiting ones.
    // Its `profiles` are shapes, which are stretched to each step's time.
    bool is_token_model;
} sf_model_info;

// Valid from the job's arrival until its on_finish returns. Unless the workload has `estimate =
// exact`, nothing here tells how many steps it has until its last slice is dispatched.
typedef struct sf_job {
    uint32_t size;
    int32_t model; // indexes the host's `models`
    int64_t id;    // counts from 0 in order of arrival
    int64_t arrival_ns;
    int64_t deadline_ns;   // a time, or SF_NEVER
    int64_t remaining_ns;  // of the stages not yet dispatched; 0 after its last slice
    int64_t dispatched_ns; // of those dispatched
    int64_t service_ns;    // observed: how long it had slices in flight, to its last completion
    int64_t step;          // of its next slice
    int32_t slices_in_flight;
    int32_t stream_priority; // of its latest slice
    int64_t *word;           // the policy's own; 0 on arrival
    const sf_host *host;
    int64_t remaining_sm_ns; // like remaining_ns, it is that of the job's whole batch
    int32_t batch_jobs;      // left in its batch, itself included; 0 while it is in none
} sf_job;

// Valid until the hook that obtained it returns. on_dispatch and on_completion are called for every
// job of a batch, each with an equal share of `kernels`, `duration_ns`, `service_ns`, `demand` and
// `sm_ns`. So accounts by job are complete, and accounts by model add up to what the GPU did.
typedef struct sf_slice {
    uint32_t size;
    int32_t first_stage, stages;
    int32_t kernels; // among those stages
    int32_t stream_priority;
    const sf_job *job;
    int64_t step;
    int64_t duration_ns;
    int64_t dispatch_ns, finish_ns; // observed, or SF_NEVER until they happen
    int64_t service_ns;             // observed: what its completion added to the job's
    sf_resources demand;            // of all the blocks of its largest kernel
    int64_t sm_ns;
    int32_t batch_jobs; // that share it
    int32_t partition;
    const sf_profile_info *profile; // that it is cut from
} sf_slice;

// The dispatcher, as a policy sees it.
struct sf_host {
    uint32_t size;
    int32_t model_count;
    const sf_model_info *const *models;
    const sf_device_info *device;
    int64_t now_ns;
    int64_t open_jobs;
    int32_t models_with_work;
    int32_t jobs_in_flight, slices_in_flight;
    sf_resources demand; // of the slices in flight

    // Use the functions below.
    const sf_job *(*best)(const sf_host *host, int32_t model);
    const sf_slice *(*slice_in_flight)(const sf_host *host, int32_t index);
    const sf_slice *(*next_slice)(const sf_job *job);
    const sf_stage_info *(*coming_stage)(const sf_job *job, int64_t ahead);
    int32_t (*standing)(const sf_job *job);
    void (*rerank)(const sf_host *host, int32_t model);
    void (*wake_at)(const sf_host *host, int64_t time_ns);
    void (*log_counter)(const sf_host *host, const char *name, double value);
    const char *(*user_key)(const sf_host *host, int32_t model, const char *key);
    const sf_job *(*next_waiting)(const sf_host *host, int32_t model, const sf_job *after);
};

enum { SF_ANY_MODEL = -1 };

static inline const sf_model_info *sf_model_of(const sf_job *job) {
    return job->host->models[job->model];
}

// For `pick`: the eligible job of lowest rank, of one model or SF_ANY_MODEL. NULL if there is none.
static inline const sf_job *sf_best(const sf_host *host, int32_t model) {
    return host->best(host, model);
}

// In no particular order; NULL past the last.
static inline const sf_slice *sf_slice_in_flight(const sf_host *host, int32_t index) {
    return host->slice_in_flight(host, index);
}

// What dispatching the job would launch; NULL if it has nothing left. The next call overwrites it.
static inline const sf_slice *sf_next_slice(const sf_job *job) {
    return job->host->next_slice(job);
}

// The stages of its current step that are not yet dispatched, from 0; NULL past the last.
static inline const sf_stage_info *sf_coming_stage(const sf_job *job, int64_t ahead) {
    return job->host->coming_stage(job, ahead);
}

// How many jobs in flight rank before this one. It takes time in proportion to `slots`.
static inline int32_t sf_standing(const sf_job *job) {
    return job->host->standing(job);
}

// Calls `rank` again for each open job of one model or SF_ANY_MODEL. Not from `rank` itself.
static inline void sf_rerank(const sf_host *host, int32_t model) {
    host->rerank(host, model);
}

// Asks for on_wake, and a decision, at that time. It replaces an earlier request; SF_NEVER cancels.
static inline void sf_wake_at(const sf_host *host, int64_t time_ns) {
    host->wake_at(host, time_ns);
}

// Adds a row to the run database's counters. A name has 39 bytes at most. Not from `start`.
static inline void sf_log_counter(const sf_host *host, const char *name, double value) {
    host->log_counter(host, name, value);
}

// The model's `user.KEY` in the workload, or NULL.
static inline const char *sf_user_key(const sf_host *host, int32_t model, const char *key) {
    return host->user_key(host, model, key);
}

// A model's waiting jobs in order of arrival: the one that follows `after`, or with NULL the
// oldest. NULL past the last.
static inline const sf_job *sf_next_waiting(const sf_host *host, int32_t model,
                                            const sf_job *after) {
    return host->next_waiting(host, model, after);
}

// For a model without `steps`: the profile of the largest batch size that so many jobs fill, or of
// the smallest if they fill none.
static inline const sf_profile_info *sf_profile_for(const sf_model_info *model, int64_t jobs) {
    int32_t index = 0;
    while (index + 1 < model->profile_count && model->profiles[index + 1]->batch_size <= jobs &&
           model->profiles[index + 1]->batch_size > 1)
        index++;
    return model->profiles[index];
}

// The part of the GPU that a profile's kernels fill, averaged over its time.
static inline double sf_density(const sf_profile_info *profile) {
    return profile->duration_ns > 0 ? (double)profile->sm_ns / (double)profile->duration_ns : 0;
}

typedef enum sf_action {
    SF_WAIT,           // until the next arrival, completion or wake-up
    SF_DISPATCH,       // the job's next slice
    SF_DISPATCH_WHOLE, // its whole step if it is at the start of one and `grain` ends in +
    SF_DROP,           // the job ends as dropped, once its slices in flight have completed
} sf_action;

typedef struct sf_decision {
    sf_action action;
    int32_t stream_priority; // held to the device's range
    const sf_job *job;       // one that sf_best gave during this `pick`; NULL waits
} sf_decision;

enum { SF_MODEL_PARTITION = -1 };

// A decision, and what else `schedule` may choose.
typedef struct sf_order {
    uint32_t size;
    sf_action action;
    int32_t stream_priority;
    const sf_job *job;
    // For a job that is in no batch yet: the batch takes the largest of its model's sizes up to
    // this, and is padded if fewer jobs wait. It starts as 0, which stands for the waiting jobs.
    int32_t batch_size;
    // Where the slice runs, if the policy `chooses_partitions`. It starts as SF_MODEL_PARTITION.
    // As with priority, a change makes the batch drain first.
    int32_t partition;
} sf_order;

typedef struct sf_policy {
    uint32_t size, version;
    const char *name;
    uint32_t option_bytes;

    const char *summary;
    const char *extends;  // a built-in policy that supplies whatever this one leaves out
    const char *defaults; // for any option: "grain=job,slots=1"

    const sf_option *options; // fields of the state
    size_t state_bytes;       // zeroed, then filled from the options; with 0, `state` is NULL
    size_t model_state_bytes;

    // Before the first arrival. Returns NULL, or the reason why the policy cannot run.
    const char *(*start)(void *state, const sf_host *host);
    // After the last job, if `start` succeeded.
    void (*stop)(void *state);

    // The lowest rank goes next; ties go to the earlier arrival. Called when a job arrives and
    // after each of its dispatches and completions, and cached in between. Without it, all tie.
    int64_t (*rank)(void *state, const sf_job *job);

    // The stream priority of the job's next slice; 0 without it. Unused if there is a `pick`.
    // A job changes priority only with no slice in flight, so a change makes it drain first.
    int32_t (*priority)(void *state, const sf_job *job);

    // Decides in place of "dispatch the best job"; called only when some job is eligible. The
    // dispatcher may decline a dispatch, for want of a slot, at the gate or to let the job drain,
    // and ask again: so keep accounts in on_dispatch.
    sf_decision (*pick)(void *state, const sf_host *host);

    // Each is called before the job's rank is taken again.
    void (*on_arrival)(void *state, const sf_job *job);
    void (*on_dispatch)(void *state, const sf_slice *slice);
    void (*on_completion)(void *state, const sf_slice *slice);
    void (*on_finish)(void *state, const sf_job *job);
    void (*on_wake)(void *state, const sf_host *host);

    // Since version 2. Like `pick`, but it amends `order`, which holds what the other hooks decide.
    void (*schedule)(void *state, const sf_host *host, sf_order *order);
    bool chooses_partitions; // every slice is then built for every partition
} sf_policy;

// A ready-made `priority` hook: the model's own priority.
static inline int32_t sf_model_priority(void *state, const sf_job *job) {
    (void)state;
    int64_t wanted = sf_model_of(job)->priority, top = job->host->device->top_priority;
    return (int32_t)(wanted < 0 ? 0 : wanted > top ? top : wanted);
}

// Another: the jobs in flight are spread evenly over the priorities, the best at the top.
static inline int32_t sf_priority_by_rank(void *state, const sf_job *job) {
    (void)state;
    int32_t top = job->host->device->top_priority;
    int32_t jobs = job->host->jobs_in_flight + (job->slices_in_flight == 0);
    return top - (jobs > top ? sf_standing(job) * (top + 1) / jobs : sf_standing(job));
}

#ifndef SF_POLICY_SYMBOL
#define SF_POLICY_SYMBOL sf_exported_policy
#endif

// SF_POLICY(name, .summary = "...", .rank = rank), with any other members of sf_policy.
#define SF_POLICY(name_, ...)                                              \
    __attribute__((visibility("default")))                                 \
    const sf_policy SF_POLICY_SYMBOL = {.size = sizeof(sf_policy),         \
                                        .version = SF_POLICY_VERSION,      \
                                        .name = #name_,                    \
                                        .option_bytes = sizeof(sf_option), \
                                        __VA_ARGS__};

#endif
