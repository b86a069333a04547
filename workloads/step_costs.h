// How long a token model's step takes: a cost model, fitted to samples of steps.
//
// The layers that treat each token alike cost a piecewise linear function of the step's tokens.
// Attention adds terms for the context that prompts and decoding jobs read.
#ifndef SF_WORKLOADS_STEP_COSTS_H
#define SF_WORKLOADS_STEP_COSTS_H

#include "traces/step_samples.h"

// The work of one step. Start from {0}.
typedef struct sf_step_work {
    int64_t prefill_tokens, prefill_context;
    double prefill_pairs; // of a prompt's token and an earlier one that it attends to
    int64_t decodes, decode_context, longest_context;
} sf_step_work;

// `context` is the tokens that the job already holds.
static inline void sf_step_add_chunk(sf_step_work *work, int64_t tokens, int64_t context) {
    work->prefill_tokens += tokens;
    work->prefill_context += context;
    work->prefill_pairs += (double)tokens * ((double)context + (double)tokens / 2);
}

static inline void sf_step_add_decode(sf_step_work *work, int64_t context) {
    work->decodes++;
    work->decode_context += context;
    if (context > work->longest_context) work->longest_context = context;
}

static inline sf_step_work sf_step_work_of(const sf_step_sample *sample) {
    sf_step_work work = {.decodes = sample->decodes, .decode_context = sample->decode_context};
    if (sample->prefill_tokens > 0)
        sf_step_add_chunk(&work, sample->prefill_tokens, sample->prefill_context);
    return work;
}

enum { SF_MOST_KNOTS = 96 };

// More would slow the fit, and not improve it.
enum { SF_MOST_STEP_SAMPLES = 2000 };

typedef enum sf_attention_term {
    SF_TERM_PREFILL_PAIRS,
    SF_TERM_PREFILL_CONTEXT,
    SF_TERM_DECODES,
    SF_TERM_DECODE_CONTEXT,
    SF_TERM_MIXED_CONTEXT, // beside a prompt, engines decode with a slower attention kernel
    SF_ATTENTION_TERMS
} sf_attention_term;

typedef struct sf_step_costs {
    int32_t knot_count;
    double knot_tokens[SF_MOST_KNOTS], knot_ns[SF_MOST_KNOTS];
    double term_ns[SF_ATTENTION_TERMS]; // for each unit; none is negative

    // Of the samples.
    const char *recorded_on; // borrowed; NULL if they do not name their GPU
    uint64_t hash;
    const sf_step_sample *samples; // borrowed
    int64_t sample_count;
    double mean_error, worst_error; // as parts of their times
    int64_t most_tokens, most_prefill_context, most_decode_context;
} sf_step_costs;

// Too few samples, or samples that contradict each other, are an error that says what to measure.
bool sf_step_costs_fit(const sf_step_sample *samples, size_t count, sf_step_costs *costs,
                       sf_error *error);

// Adds a point to costs that have no samples, and are only a guess for policies to go by. A point
// with no more tokens than the last is left out.
void sf_step_costs_guess(sf_step_costs *costs, int64_t tokens, int64_t step_ns);

// How much of each term the step has.
void sf_attention_units(const sf_step_work *work, double units[SF_ATTENTION_TERMS]);

// At least 1.
int64_t sf_step_cost_ns(const sf_step_costs *costs, const sf_step_work *work);

// Whether the step has over twice the tokens or the context of any sample.
bool sf_step_is_far_outside(const sf_step_costs *costs, const sf_step_work *work);

#endif
