// Reads the rows that are finer than jobs.
#ifndef SF_DATABASE_DETAIL_H
#define SF_DATABASE_DETAIL_H

#include "database/runs.h"

typedef struct sf_time_range {
    int64_t from_ns, until_ns;
} sf_time_range;

#define SF_WHOLE_RUN ((sf_time_range){0, INT64_MAX})

static inline bool sf_window_is_whole(const sf_time_range *window) {
    return window->from_ns == 0 && window->until_ns == INT64_MAX;
}

// The time taken by the blocks of the first `jobs` jobs that have some after `from_ns`.
bool sf_block_window(sf_database *database, int64_t run, int64_t from_ns, int64_t jobs,
                     sf_time_range *window, sf_error *error);

typedef bool sf_block_visitor(void *context, int32_t model, const sf_block_row *block,
                              sf_error *error);

// Visits the blocks that overlap the window, of one GPU or, with SF_ABSENT, of all. Only their job,
// SM and times are read.
bool sf_blocks_visit(sf_database *database, const sf_stored_run *run, int32_t gpu_index,
                     const sf_time_range *window, sf_block_visitor *visit, void *context,
                     sf_error *error);

// A slice, as one of the jobs of its batch saw it.
typedef struct sf_job_slice {
    int64_t job;
    int32_t model;
    int64_t arrival_ns, finish_ns; // the job's
    int64_t dispatch_ns, seen_ns;  // the host launched the slice, and saw it complete
    int64_t start_ns, end_ns;      // of its stages; the two above if none was timed
} sf_job_slice;

typedef void sf_job_slice_visitor(void *context, const sf_job_slice *slice);

// Visits, in order, the slices of each job past the warm-up that was done within the log's window.
bool sf_job_slices_visit(sf_database *database, const sf_stored_run *run,
                         sf_job_slice_visitor *visit, void *context, sf_error *error);

#endif
