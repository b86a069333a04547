// Reads a run's jobs, in order of arrival.
#ifndef SF_ANALYSIS_JOBS_H
#define SF_ANALYSIS_JOBS_H

#include "analysis/statistics.h"
#include "database/runs.h"

enum { SF_ALL_MODELS = -1 };

typedef bool sf_job_visitor(void *context, const sf_job_row *job, sf_error *error);

// Visits the jobs numbered `first_job` and up. Their `source_row` is not read.
bool sf_jobs_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                   sf_job_visitor *visit, void *context, sf_error *error);

typedef struct sf_job_span {
    int64_t first_arrival_ns, last_arrival_ns;
} sf_job_span;

// Of the jobs numbered `first_job` and up; zeroes if there are none. It reads only two rows.
bool sf_job_span_read(sf_database *database, int64_t run, int64_t first_job, sf_job_span *span,
                      sf_error *error);

// The value that the run had for the model's key, or NULL.
const char *sf_model_option(const sf_stored_run *run, int32_t model, const char *key);

// SF_ALL_MODELS if the run has no such model.
int32_t sf_model_index(const sf_stored_run *run, const char *name);

#endif
