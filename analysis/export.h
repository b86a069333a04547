// A run as a timeline in the Trace Event format, which Perfetto opens.
#ifndef SF_ANALYSIS_EXPORT_H
#define SF_ANALYSIS_EXPORT_H

#include "database/detail.h"

#include <stdio.h>

// Writes what overlaps the window: the jobs by model, and as far as the run logged them, each
// stream's slices and kernels, each SM's blocks, and the policy's counters.
bool sf_export(FILE *file, sf_database *database, const sf_stored_run *run,
               const sf_time_range *window, sf_error *error);

#endif
