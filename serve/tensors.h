// The tensors that one job of a served model takes and gives.
#ifndef SF_SERVE_TENSORS_H
#define SF_SERVE_TENSORS_H

#include "testbed/run/runtime.h"

#include <sofrito/tensor.h>

// No two have one name.
typedef struct sf_tensors {
    sf_tensor *items;
    size_t count, capacity;
} sf_tensors;

typedef struct sf_signature {
    sf_tensors inputs, outputs;
} sf_signature;

// A model's keys `input` and `output` describe its tensors, as in "image: 1x3x224x224 float16".
// One that runs for real has those of its capture, and the keys add only what that does not say.
// Free `signature` after a failure too.
bool sf_signature_of(const sf_model *model, const sf_runtime *runtime, sf_signature *signature,
                     const sf_warnings *warnings, sf_error *error);

void sf_signature_free(sf_signature *signature);

#endif
