// Reads a run's jobs, in order of arrival.
#ifndef SF_DATABASE_JOBS_H
#define SF_DATABASE_JOBS_H

#include "database/runs.h"

typedef bool sf_job_visitor(void *context, const sf_job_row *job, sf_error *error);

// Visits the jobs numbered `first_job` and up. Their `source_row` is not read. The jobs of a run
// from format 1 are in no batch.
bool sf_jobs_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                   sf_job_visitor *visit, void *context, sf_error *error);

// The same in half the time, with only each job's number, model, GPU, outcome, arrival and finish.
bool sf_outcomes_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                       sf_job_visitor *visit, void *context, sf_error *error);

typedef struct sf_job_span {
    int64_t first_arrival_ns, last_arrival_ns;
} sf_job_span;

// Of the jobs numbered `first_job` and up; zeroes if there are none. It reads only two rows.
bool sf_job_span_read(sf_database *database, int64_t run, int64_t first_job, sf_job_span *span,
                      sf_error *error);

#endif
