// Reads the steps of token models.
#ifndef SF_DATABASE_STEPS_H
#define SF_DATABASE_STEPS_H

#include "database/runs.h"
#include "traces/step_samples.h"

// The steps of the latest finished run that has any of `model`, or else of the database's only
// token model, as samples of their costs.
bool sf_recorded_steps_read(const char *path, const char *model, sf_step_samples *samples,
                            sf_error *error);

#endif
