// Reads the rows that are finer than jobs, within a window of time.
#ifndef SF_ANALYSIS_DETAIL_H
#define SF_ANALYSIS_DETAIL_H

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

// Visits the blocks that overlap the window. Only their job, SM and times are read.
bool sf_blocks_visit(sf_database *database, const sf_stored_run *run, const sf_time_range *window,
                     sf_block_visitor *visit, void *context, sf_error *error);

#endif
