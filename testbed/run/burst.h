// A few jobs that all arrive at once, run to their end and not logged.
#ifndef SF_TESTBED_RUN_BURST_H
#define SF_TESTBED_RUN_BURST_H

#include "policies/core/dispatcher.h"

// Gives the time from the backend's start until the last job has finished.
bool sf_time_burst(const sf_dispatcher_config *config, const sf_arrival *jobs, int32_t count,
                   int64_t *span_ns, sf_error *error);

#endif
