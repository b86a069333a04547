// A stored run's jobs, and the models that they belong to.
#ifndef SF_ANALYSIS_JOBS_H
#define SF_ANALYSIS_JOBS_H

#include "analysis/statistics.h"
#include "database/jobs.h"

enum { SF_ALL_MODELS = -1 };

// The value that the run had for the model's key, or NULL.
const char *sf_model_option(const sf_stored_run *run, int32_t model, const char *key);

// SF_ALL_MODELS if the run has no such model.
int32_t sf_model_index(const sf_stored_run *run, const char *name);

#endif
