// The GPU memory that a run's models took, as far as it was known.
#ifndef SF_ANALYSIS_MEMORY_H
#define SF_ANALYSIS_MEMORY_H

#include "database/runs.h"

#include <stdio.h>

// NAN where it is unknown.
typedef struct sf_model_memory {
    double weights_bytes, replica_bytes, total_bytes;
} sf_model_memory;

sf_model_memory sf_memory_of(const sf_stored_run *run, int32_t model);

// One line: the sum, and the models for which a part is unknown.
void sf_memory_print(FILE *out, const sf_stored_run *run);

// What is known to be needed on one GPU; 0 if nothing is.
double sf_memory_on(const sf_stored_run *run, int32_t gpu_index);

#endif
