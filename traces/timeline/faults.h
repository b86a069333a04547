// What profilers get wrong. Each function warns once of each fault that it finds.
#ifndef SF_TRACES_TIMELINE_FAULTS_H
#define SF_TRACES_TIMELINE_FAULTS_H

#include "traces/timeline/timeline.h"

// Gives a start to the stages that have none. The launches must be in order, and the stages still
// in the file's.
void sf_date_undated(sf_timeline *timeline, const sf_warnings *warnings);

// These need both in order.
bool sf_check_durations(const sf_timeline *timeline, const sf_warnings *warnings, sf_error *error);
bool sf_mark_missing_kernels(sf_timeline *timeline, const sf_warnings *warnings, sf_error *error);

#endif
