// A token model's jobs, and which of them take part in its next step. With jobs ranked by arrival,
// these are the rules of vLLM's V1 scheduler:
//
// - Every running job that has read its prompt decodes a token. If the KV pool has no room for
//   those, the worst-ranked running jobs are preempted: they lose their blocks, and are read again.
// - What is left of the budget of tokens goes to chunks of prompts, the best-ranked first.
// - A waiting job is admitted when all its prompt fits in the pool. None is admitted past one that
//   does not fit, or in a step that preempted a job.
#ifndef SF_POLICIES_CORE_SEQUENCES_H
#define SF_POLICIES_CORE_SEQUENCES_H

#include "database/events.h"
#include "policies/core/kv_layout.h"
#include "policies/core/kv_pool.h"
#include "policies/core/queues.h"
#include "workloads/tokens.h"

// What a real model's job has, from its first step.
typedef struct sf_job_text {
    sf_kv_range range;
    int32_t ids[]; // its prompt, and then its output
} sf_job_text;

// One job's tokens. Start from sf_sequence_of.
typedef struct sf_sequence {
    const sf_queued *queued; // its job's rank and number
    sf_job_tokens asked;
    int64_t computed;  // tokens that are in the KV cache, or will be after the step under way
    int64_t generated; // output tokens so far
    sf_kv_holding holding;
    bool running;      // it holds blocks
    bool decoding;     // it has read all its tokens but the newest
    int64_t chosen;    // the last step that it took part in, or -1
    int64_t chunk;     // its tokens in that step
    sf_job_text *text; // or NULL

    int64_t cached_tokens, preemptions, sm_ns;
    int64_t start_ns, first_token_ns, last_token_ns; // or SF_ABSENT
} sf_sequence;

// One token model's sequences. It must not move.
typedef struct sf_sequences {
    const sf_token_model *model;
    sf_kv_pool pool;
    sf_sequence **running; // in order of admission
    int32_t running_count;
    double prompt_token_ns, decode_ns; // a job's estimated time alone, for each token

    // The step that is being formed, or is under way.
    int64_t step;
    sf_step_work work;
    int64_t budget;
    bool admits;

    int64_t last_step_ns; // when the one before it ended
    int64_t steps_far_outside;

    // Of a real model.
    sf_kv_layout layout;
    sf_step_io io;
    int64_t read_tokens; // from the cache, by all its steps
} sf_sequences;

// NULL if memory runs out.
sf_sequences *sf_sequences_open(const sf_token_model *model);
void sf_sequences_close(sf_sequences *sequences);

sf_sequence sf_sequence_of(const sf_token_model *model, sf_job_tokens asked,
                           const sf_queued *queued);

// How much of a new job's prompt is in the prefix cache.
int64_t sf_sequences_cached_tokens(const sf_sequences *sequences, sf_job_tokens asked);

static inline int64_t sf_known_tokens(const sf_sequence *sequence) {
    return sequence->asked.prompt + sequence->generated;
}

// Whether it gets a token from the step under way, and whether that is its last.
static inline bool sf_sequence_emits(const sf_sequence *sequence) {
    return sequence->computed == sf_known_tokens(sequence);
}

static inline bool sf_sequence_ends(const sf_sequence *sequence) {
    return sf_sequence_emits(sequence) && sequence->generated + 1 == sequence->asked.output;
}

// The estimated time alone of its steps to come, past the one under way.
int64_t sf_sequence_later_ns(const sf_sequences *sequences, const sf_sequence *sequence);

// Gives up its blocks, if it is running.
void sf_sequence_stop(sf_sequences *sequences, sf_sequence *sequence);

// A step is formed by these calls, in this order.
void sf_step_begin(sf_sequences *sequences);

// Preempts one sequence and gives it, until the decoding ones have room; then gives NULL.
sf_sequence *sf_step_preempt(sf_sequences *sequences);

// Whether the sequence, which is not yet in the step, can be put into it.
bool sf_step_has_room(const sf_sequences *sequences, const sf_sequence *sequence);

// The best-ranked running sequence that has a prompt to read and is not yet in the step, or NULL.
sf_sequence *sf_step_next_reader(const sf_sequences *sequences);

// Adds its next token or chunk to the step. The decoding ones go first. False if memory runs out.
bool sf_step_add(sf_sequences *sequences, sf_sequence *sequence);

#endif
