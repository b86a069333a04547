// A run database as a source of profiles.
#ifndef SF_DATABASE_RECORDED_H
#define SF_DATABASE_RECORDED_H

#include "base/settings.h"
#include "traces/readers/run_database.h"

// Reads a model's profile from the latest finished run that has it, preferring the runs that
// logged kernels. The keys need not name the model if the database has one, nor the profile if the
// model has one. Without `profile_batch`, it takes the smallest batch size. A stage's duration is
// the median of its rows in `kernels`, else the one that the run was given; its block trace is the
// last whole one in `blocks`.
sf_recorded_reader sf_recorded_profile_read;

// Gives the sizes, rising, that finished runs have profiles of the model for: none if it is
// unknown. The caller frees them, after a failure too.
bool sf_recorded_batch_sizes(const char *path, const char *model, int32_t **sizes, int32_t *count,
                             sf_error *error);

// Adds the names of the model's profiles in the latest finished run that has it, as keys.
bool sf_recorded_profile_names(const char *path, const char *model, sf_settings *names,
                               sf_error *error);

#endif
