// A token model that runs for real: what it is captured for, and what the dispatcher needs to feed
// it. python/sofrito/_library.py mirrors these structs.
#ifndef SF_WORKLOADS_TOKEN_ENGINE_H
#define SF_WORKLOADS_TOKEN_ENGINE_H

#include <stdint.h>

// Attention takes a prompt's chunk in pieces of at most this many tokens.
enum { SF_PIECE_TOKENS = 128 };

// A graph's shapes are fixed, so a step is padded to the first size that holds it.
typedef struct sf_step_size {
    int32_t tokens, jobs;
    int32_t pieces; // 0 if it takes only decodes
    char name[20];  // its profile's, such as "decode.8" or "prefill.256"
} sf_step_size;

enum { SF_MOST_STEP_SIZES = 80, SF_MOST_LIVE_STEP_TOKENS = 1 << 16 };

typedef struct sf_engine_request {
    int64_t kv_tokens, max_context; // 0 leaves them to the engine
    int64_t kv_block;
    int32_t size_count;
    sf_step_size sizes[SF_MOST_STEP_SIZES]; // by profile; the last holds any step
} sf_engine_request;

// Fills in the sizes, for limits of at most SF_MOST_LIVE_STEP_TOKENS.
void sf_step_sizes_choose(sf_engine_request *request, int64_t max_jobs, int64_t max_tokens);

// Takes the sizes from the names of recorded profiles, if all are named as sizes and the last holds
// any step. Otherwise there are none.
void sf_step_sizes_read(sf_engine_request *request, const char *const *names, int32_t count,
                        int64_t max_tokens);

// The index of the size that a step takes.
int32_t sf_step_size_for(const sf_engine_request *request, int64_t prefill_tokens, int64_t decodes);

typedef struct sf_token_engine {
    const char *description;
    int64_t kv_tokens, max_context, vocabulary;

    // The KV cache on the GPU has a plane for each layer's keys, and one for its values. In each,
    // jobs take the first `places` tokens, and as many as the largest step has are spare.
    void *cache;
    int64_t planes, plane_bytes, token_bytes;
    int64_t places; // at least kv_tokens

    // Pinned memory, large enough for any size. policies/core/step_inputs.h describes the inputs.
    int32_t *inputs;
    int64_t *outputs; // the token that follows each job's last one

    // Optional: is given each finished job's prompt and output, on the dispatcher's thread.
    void (*finished)(int64_t job, const int32_t *ids, int64_t prompt, int64_t output);
} sf_token_engine;

#endif
