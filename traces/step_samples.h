// Samples of a token model's steps, as in a `step_costs` file. docs/tokens.md describes it.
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

// Start from {0}, and free them after a failure too.
typedef struct sf_step_samples {
    sf_step_sample *items;
    size_t count, capacity;
    char *recorded_on; // the GPU's name, or NULL
} sf_step_samples;

// Refuses a step that cannot be.
bool sf_step_samples_add(sf_step_samples *samples, sf_step_sample sample, sf_error *error);

// Errors name the file and the line.
bool sf_step_samples_read(const char *path, sf_step_samples *samples, sf_error *error);

// Comments name their GPU and the engine, unless those are NULL. A failure leaves an earlier file
// as it was.
bool sf_step_samples_write(const sf_step_samples *samples, const char *engine, const char *path,
                           sf_error *error);

// Keeps no more than `most`, which is at least 2, spread evenly over the sizes of the steps.
void sf_step_samples_thin(sf_step_samples *samples, size_t most);

void sf_step_samples_free(sf_step_samples *samples);

#endif
