// A token model: its batch is formed anew before every step, as in continuous batching.
#ifndef SF_WORKLOADS_TOKENS_H
#define SF_WORKLOADS_TOKENS_H

#include "base/settings.h"
#include "workloads/quantity.h"
#include "workloads/step_costs.h"
#include "workloads/token_engine.h"

// What one job asks of a token model.
typedef struct sf_job_tokens {
    int64_t prompt, output; // the output includes the first token
    // An id for each `prefix_block` of the prompt, as far as they go. They outlive the run.
    const int64_t *prefix_ids;
    int64_t prefix_id_count;
    int64_t given; // of the prompt, taken to be in the KV cache already; for measuring steps
} sf_job_tokens;

// The steps of some jobs that each have the GPU to themselves, with no prefix cache. Start from
// {0}.
typedef struct sf_lone_jobs {
    double jobs, steps, ns;
} sf_lone_jobs;

// A KV pool that no run fills.
#define SF_ENDLESS_KV_TOKENS (INT64_C(1) << 50)

// Its model has one replica, and its profiles are the shapes that steps are stretched from.
typedef struct sf_token_model {
    sf_step_costs costs;
    int64_t max_jobs, max_tokens; // in a step; there are at least as many tokens as jobs
    int64_t kv_tokens, kv_block;  // in the KV pool, and in one of its blocks
    int64_t max_context;          // the most tokens that a job may hold; 0 for no limit
    int64_t prefix_block;         // 0 if there is no prefix cache
    double mean_prompt, mean_output;
    bool exact; // policies are told each job's true output

    sf_quantity prompt, output;
    sf_quantity prefix_ids;  // a column of lists, if there is a prefix cache
    int64_t asked_kv_tokens; // 0 if the device sizes the pool
    int64_t kv_token_bytes;  // 0 if unknown
    int64_t least_tokens;    // that one of its jobs holds at its end
    sf_lone_jobs expected;
    bool has_own_shapes;         // its profiles are from files
    sf_settings recorded_shapes; // as keys: the names of those that a run database gave

    // It has sizes if its profiles are those of a real model, live or recorded.
    sf_engine_request request;
    const sf_token_engine *engine; // NULL unless it runs for real, and has been captured
} sf_token_model;

// A count of 0 in a log, as a failed request has, is taken for 1.
sf_job_tokens sf_tokens_draw(const sf_token_model *model, sf_request_row row, gsl_rng *stream);

// 0 for no limit.
static inline int64_t sf_longest_context(const sf_token_model *model) {
    return model->engine ? model->engine->max_context : model->max_context;
}

// The last token is never fed back, so it takes no room.
static inline bool sf_tokens_fit(const sf_token_model *model, int64_t prompt, int64_t output) {
    int64_t held = prompt + output - 1;
    int64_t longest = sf_longest_context(model);
    return held <= model->kv_tokens / model->kv_block * model->kv_block &&
           (longest == 0 || held <= longest);
}

void sf_lone_jobs_add(sf_lone_jobs *sums, const sf_token_model *model, sf_job_tokens job);

// Takes NULL too.
void sf_token_model_free(sf_token_model *model);

#endif
