// Samples of a token model's steps, as in a `step_costs` file.
#ifndef SF_TRACES_STEP_SAMPLES_H
#define SF_TRACES_STEP_SAMPLES_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// One chunk of one prompt, beside some decoding jobs that all hold as many tokens.
typedef struct sf_step_sample {
    int64_t prefill_tokens, prefill_context; // the context is what that prompt already holds
    int64_t decodes, decode_context;         // the context is summed over those jobs
    int64_t duration_ns;
} sf_step_sample;

#endif
