// A model: a kind of job.
#ifndef SF_WORKLOADS_MODEL_H
#define SF_WORKLOADS_MODEL_H

#include "base/settings.h"
#include "devices/gpu_set.h"
#include "traces/profile.h"
#include "workloads/grain.h"
#include "workloads/process.h"
#include "workloads/steps.h"
#include "workloads/tokens.h"

#include <sofrito/option.h>

enum { SF_LARGEST_BATCH = 65536 };

// One batch runs while the next one's jobs gather. More replicas only make batches smaller.
enum { SF_BATCHED_REPLICAS = 2 };

typedef struct sf_model {
    char *name;
    sf_profile *profiles;       // it owns the array, and borrows what they hold
    const char **profile_names; // likewise; "" for a model that names no steps
    int32_t profile_count;
    sf_steps steps;
    sf_token_model *tokens; // NULL unless it is a token model
    int64_t max_batch;
    bool says_max_batch;    // its section gave one; that of 1 is then taken out
    int32_t *batch_sizes;   // by profile, rising; NULL if its jobs run one at a time
    int64_t batch_delay_ns; // how long its oldest job may wait for a full batch
    int32_t partition;      // of the workload's, from 1; 0 is the whole GPU
    sf_gpu_set on;          // the GPUs that hold it
    sf_process *arrivals;   // its own, or NULL if it takes part in the workload's
    double share;           // of the jobs of the workload's process, normalised
    double weight;          // the same, of those whose model is drawn
    char *match;            // patterns for its names in a trace, or NULL
    int64_t replicas;
    int64_t weights_bytes, replica_bytes; // 0 if unknown
    int64_t priority;
    int64_t deadline_ns; // after arrival, or SF_NEVER
    int64_t grain_ns;    // 0 leaves it to the policy
    int64_t depth;       // 0 leaves it to the policy
    sf_settings user;    // the `user.` keys, without that prefix
    char *torch, *input; // or NULL; a FILE.py in `torch` is a path from the current folder
    char *output;        // or NULL
    char *plugin;        // a path from the current folder, with a slash in it; or NULL
    bool supplied;       // it runs for real, so its profiles are empty until it is captured
} sf_model;

// How many jobs take one of the model's profiles together.
static inline int32_t sf_batch_size(const sf_model *model, int32_t profile) {
    return model->batch_sizes ? model->batch_sizes[profile] : 1;
}

// Its GPU memory. What is unknown counts as nothing.
static inline double sf_model_bytes(const sf_model *model) {
    const sf_token_model *tokens = model->tokens;
    return (double)model->weights_bytes + (double)model->replicas * (double)model->replica_bytes +
           (tokens ? (double)tokens->kv_tokens * (double)tokens->kv_token_bytes : 0);
}

#endif
