// Reads the steps of token models.
#ifndef SF_DATABASE_STEPS_H
#define SF_DATABASE_STEPS_H

#include "database/runs.h"
#include "traces/step_samples.h"

typedef bool sf_step_visitor(void *context, const sf_step_row *step, sf_error *error);

// Visits the steps that end after the first job past the warm-up has arrived, in about the order of
// their times. A stall comes among them as a step with no jobs and one gap. Their starts, and the
// counts that their costs come from, are not read.
bool sf_token_steps_visit(sf_database *database, const sf_stored_run *run, sf_step_visitor *visit,
                          void *context, sf_error *error);

// Sums over a model's jobs. Only a job that started counts its prompt.
typedef struct sf_token_totals {
    int64_t prompt_tokens, cached_tokens, output_tokens, preemptions;
} sf_token_totals;

// Of the jobs past the warm-up.
bool sf_token_totals_read(sf_database *database, const sf_stored_run *run, int32_t model,
                          sf_token_totals *totals, sf_error *error);

// The steps of the latest finished run that has any of `model`, or else of the database's only
// token model, as samples of their costs.
bool sf_recorded_steps_read(const char *path, const char *model, sf_step_samples *samples,
                            sf_error *error);

#endif
