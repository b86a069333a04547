// A token model: its batch is formed anew before every step, as in continuous batching.
#ifndef SF_WORKLOADS_TOKENS_H
#define SF_WORKLOADS_TOKENS_H

#include "workloads/step_costs.h"

// What one job asks of a token model.
typedef struct sf_job_tokens {
    int64_t prompt, output; // the output includes the first token
    // An id for each `prefix_block` of the prompt, as far as they go. They outlive the run.
    const int64_t *prefix_ids;
    int64_t prefix_id_count;
} sf_job_tokens;

// Its model has one replica, and its profiles are the shapes that steps are stretched from.
typedef struct sf_token_model {
    sf_step_costs costs;
    int64_t max_jobs, max_tokens; // in a step; there are at least as many tokens as jobs
    int64_t kv_tokens, kv_block;  // in the KV pool, and in one of its blocks
    int64_t prefix_block;         // 0 if there is no prefix cache
    double mean_prompt, mean_output;
    bool exact; // policies are told each job's true output
} sf_token_model;

#endif
