// Each model's time alone: the mean latency of a job, launched whole on an idle simulated GPU.
#ifndef SF_TESTBED_RUN_ALONE_H
#define SF_TESTBED_RUN_ALONE_H

#include "workloads/workload.h"

// Fills one time for each model.
bool sf_simulate_alone(const sf_model *models, int32_t count, const sf_device *device,
                       int64_t *alone_ns, sf_error *error);

#endif
