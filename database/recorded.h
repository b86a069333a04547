// A run database as a source of profiles.
#ifndef SF_DATABASE_RECORDED_H
#define SF_DATABASE_RECORDED_H

#include "traces/profile.h"

// Whether these first bytes of a file, 72 or more, are a run database's.
bool sf_is_run_database(const void *head, size_t bytes);

// Reads a model's profile from the latest finished run that has it, preferring the runs that
// logged kernels. `model` may be NULL if the database has one model, and `profile_name` if the
// model has one profile. A `batch_size` of 0 takes the smallest. A stage's duration is the median
// of its rows in `kernels`, else the one that the run was given; its block trace is the last whole
// one in `blocks`.
bool sf_recorded_profile_read(const char *path, const char *model, const char *profile_name,
                              int32_t batch_size, sf_profile *profile, sf_error *error);

// Gives the sizes, rising, that finished runs have profiles of the model for: none if it is
// unknown. The caller frees them, after a failure too.
bool sf_recorded_batch_sizes(const char *path, const char *model, int32_t **sizes, int32_t *count,
                             sf_error *error);

#endif
