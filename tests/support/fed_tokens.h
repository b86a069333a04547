// Runs a real token model's jobs under the dispatcher, on the simulator, and has the caller compute
// each step. tests/python/test_token_engine.py mirrors these structs.
#ifndef SF_TESTS_SUPPORT_FED_TOKENS_H
#define SF_TESTS_SUPPORT_FED_TOKENS_H

#include "policies/core/backend.h"
#include "workloads/tokens.h"

typedef struct fed_job {
    int64_t arrival_ns, prompt, output, given;
} fed_job;

typedef struct fed_model {
    const sf_token_engine *(*open)(const sf_engine_request *request);
    // The engine's inputs are written. It makes the moves, and then fills in the outputs.
    void (*step)(int32_t size, int32_t rows, const sf_cache_move *moves, size_t move_count);
} fed_model;

typedef struct fed_counts {
    int64_t done, dropped, rejected, preemptions;
    int64_t mixed_steps; // with several decodes, and a prompt's second or later chunk
} fed_counts;

// The workload's one model has a `torch` key, which is not looked at. It adds to the counts.
__attribute__((visibility("default"))) bool feed_tokens(const char *workload, const char *policy,
                                                        const fed_model *model, const fed_job *jobs,
                                                        size_t job_count, fed_counts *counts,
                                                        sf_error *error);

#endif
