// The steps that `record` measures of a token model, and the jobs that make each of them happen.
#ifndef SF_TESTBED_RUN_STEP_SAMPLES_H
#define SF_TESTBED_RUN_STEP_SAMPLES_H

#include "workloads/tokens.h"

// For a model that runs for real. The samples have no durations yet.
bool sf_step_samples_choose(const sf_token_model *model, sf_step_samples *samples, sf_error *error);

static inline int64_t sf_step_sample_jobs(const sf_step_sample *sample) {
    return sample->decodes + (sample->prefill_tokens > 0);
}

// One of them. If they arrive together at an idle model, they take that one step, and end.
sf_job_tokens sf_step_sample_job(const sf_step_sample *sample, int64_t index);

#endif
